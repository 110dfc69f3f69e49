//! The wording of errors, and the advice that goes with them.

use super::{CustomName, Fault, FileKind, LoadError, Problem, RunError, Site, Slot};
use crate::dtype::DType;
use crate::limits::Limit;
use crate::opcode::Opcode;
use core::error::Error;
use core::fmt::{Debug, Display, Formatter, Result};

impl Error for LoadError {}
impl Error for RunError {}
impl Error for Problem {}
impl Error for Fault {}

// `unwrap` links an error's `Debug`. A derived `Debug` would link the name of every operator, and
// `core`'s code for floats and for Unicode. So these print the `Display` message instead, without
// the operator's name.

impl Debug for LoadError {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        self.explain(f, <Site as Debug>::fmt)
    }
}

impl Debug for RunError {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        write!(f, "{:?}: {}", self.site, self.fault)
    }
}

/// In firmware it leaves out the operator's name, which `goldcrest check` lists by index.
impl Debug for Site {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        if cfg!(target_os = "none") {
            write!(f, "subgraph {}, operator {}", self.subgraph(), self.index())
        } else {
            Display::fmt(self, f)
        }
    }
}

impl Display for LoadError {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        self.explain(f, <Site as Display>::fmt)
    }
}

impl LoadError {
    fn explain(
        &self,
        f: &mut Formatter<'_>,
        write_site: fn(&Site, &mut Formatter<'_>) -> Result,
    ) -> Result {
        let name = self.custom_name();
        if let Some(site) = &self.site {
            write_site(site, f)?;
            if !name.is_empty() {
                write!(f, " {:?}", self.custom_name)?;
            }
            f.write_str(": ")?;
        }
        // No row takes these weights, so the usual advice about the operator list would mislead.
        if let Problem::UnsupportedType { slot, found: found @ (DType::I2 | DType::U4) } =
            self.problem
            && slot != Slot::Input(0)
            && self.site.and_then(|site| site.opcode).is_some_and(has_weights)
        {
            return write!(
                f,
                "{slot} is {found}: {found} weights are not supported; export the model with int8 \
                 weights, or int4 ones for a convolution or a fully connected layer"
            );
        }
        if self.problem != Problem::UnsupportedOperator || name.is_empty() {
            return Display::fmt(&self.problem, f);
        }
        f.write_str(match name {
            b"ethos-u" => {
                "the model was compiled by Vela for an Ethos-U accelerator; use the .tflite that \
                 went into Vela"
            }
            b"edgetpu-custom-op" => {
                "the model was compiled for an Edge TPU; use the .tflite that went into \
                 edgetpu_compiler"
            }
            b"TFLM_DECODE" => {
                "the model has compressed weights; add `ops::TFLM_DECODE` to the operator list"
            }
            _ if name.starts_with(b"Flex") => {
                "this Flex operator needs the whole TensorFlow runtime, or is missing from the \
                 operator list; convert without SELECT_TF_OPS, with a fixed batch size, and \
                 replace the layer that the converter then rejects"
            }
            _ => {
                "this custom operator is unknown; implement `goldcrest::custom::CustomOperator` \
                 for it and add it to the operator list"
            }
        })
    }
}

fn has_weights(opcode: Opcode) -> bool {
    use Opcode::*;
    matches!(opcode, FULLY_CONNECTED | CONV_2D | DEPTHWISE_CONV_2D | TRANSPOSE_CONV | BATCH_MATMUL)
}

impl Debug for CustomName {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        let cut = if self.bytes().len() == self.0.len() { "..." } else { "" };
        write!(f, "\"{}{cut}\"", self.bytes().escape_ascii())
    }
}

impl Display for RunError {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        match self.fault {
            // These belong to no operator.
            Fault::Interrupted | Fault::ScratchChanged => Display::fmt(&self.fault, f),
            _ => write!(f, "{}: {}", self.site, self.fault),
        }
    }
}

impl Display for Site {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        if self.subgraph != 0 {
            write!(f, "subgraph {}, ", self.subgraph)?;
        }
        write!(f, "operator {} ({})", self.index, self.name())
    }
}

impl Display for Slot {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        match self {
            Self::Input(i) => write!(f, "input {i}"),
            Self::Output(i) => write!(f, "output {i}"),
            Self::Intermediate(i) => write!(f, "intermediate {i}"),
        }
    }
}

impl Display for Problem {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        match *self {
            Self::NotTflite(kind) => write!(f, "not a .tflite model: {}", advice(kind)),
            Self::MisalignedModel => f.write_str(
                "the model must start at an address that is a multiple of 4; include it with \
                 `goldcrest::include_model!`, or align its buffer",
            ),
            Self::SchemaVersion { found } => write!(f, "the schema version is {found}, not 3"),
            Self::Corrupt { offset } => write!(
                f,
                "the file is truncated or corrupt: what is stored at byte {offset} is misaligned \
                 or leads past its end"
            ),
            Self::ArenaTooSmall { needed, found, exact: true } => {
                write!(f, "the arena has {found} bytes and the model needs {needed}")
            }
            Self::ArenaTooSmall { needed, found, exact: false } => write!(
                f,
                "the arena has {found} bytes, too few to finish planning; the model needs at least \
                 {needed}, and `goldcrest check` gives the exact size"
            ),
            Self::Limit(limit) => {
                write!(f, "the model is past the limit of {} {}", limit.max(), unit(limit))
            }
            Self::Index { of: "subgraph", count: 0, .. } => {
                f.write_str("the model has no subgraph")
            }
            Self::Index { of, found, count } => {
                write!(f, "{of} {found} is out of range: there are {count}")
            }
            Self::UnknownSignature => f.write_str("the model has no signature with that key"),
            Self::UnknownOpcode { found } => {
                write!(f, "built-in operator code {found} is not one that this release knows")
            }
            Self::UnsupportedOperator => {
                f.write_str("this operator is not supported, or is missing from the operator list")
            }
            Self::UnsupportedType { slot, found } => write!(
                f,
                "{slot} is {found}: the operator does not support that with its other tensors' \
                 types, or that form of it is missing from the operator list"
            ),
            Self::KernelLeftOut => f.write_str(
                "this layer needs a kernel that the firmware leaves out; add the model to \
                 `goldcrest::requirements`, or drop `exact_kernels` there",
            ),
            Self::DecoderLeftOut { is_sparse: true } => {
                f.write_str("the model has sparse weights; add `ops::DENSIFY` to the operator list")
            }
            Self::DecoderLeftOut { is_sparse: false } => f.write_str(
                "the model has compressed weights; add `ops::COMPRESSION_METADATA` to the operator \
                 list",
            ),
            Self::Missing(slot) => write!(f, "{slot} is required and is missing"),
            Self::NotWritten(slot) => write!(f, "{slot} is read before any operator writes it"),
            Self::AlreadyWritten(slot) => {
                write!(f, "{slot} is a constant, or has already been written")
            }
            Self::NotConstant(slot) => write!(
                f,
                "{slot} must be a constant, unless the output's shape is static and the operator \
                 list has this operator's `_RUNTIME` row before its others; {STATIC_SHAPES}"
            ),
            Self::DynamicShape(slot) => {
                write!(f, "the shape of {slot} depends on the data; {STATIC_SHAPES}")
            }
            Self::Type { slot, expected, found } => {
                write!(f, "{slot} is {found}, expected {expected}")
            }
            Self::Rank { slot, expected, found } => {
                write!(f, "{slot} has rank {found}, expected {expected}")
            }
            Self::Dimension { slot, axis, expected, found } => {
                write!(f, "axis {axis} of {slot} has length {found}, expected {expected}")
            }
            Self::Count { slot, expected, found } => {
                write!(f, "{slot} has {found} elements, expected {expected}")
            }
            Self::DataLength { slot, expected, found } => {
                write!(f, "the buffer of {slot} has {found} bytes and its shape needs {expected}")
            }
            Self::NotQuantized(slot) => write!(f, "{slot} has no quantisation parameters"),
            Self::Scale { slot, found } => {
                write!(f, "{slot} cannot have the scale {}", FourDigits(found))
            }
            Self::ScaleCount { slot, expected, found } => {
                write!(f, "{slot} has {found} scales, expected {expected}")
            }
            Self::ZeroPoint { slot, found } => {
                write!(f, "{slot} cannot have the zero point {found}")
            }
            Self::Value { of, found } => {
                write!(f, "{of} is {found}, which is invalid or not supported")
            }
            Self::Invalid(rule) => f.write_str(rule),
            Self::Unsupported(feature) => write!(f, "not supported: {feature}"),
            Self::Constant(fault) => write!(f, "on its constant inputs, {fault}"),
            Self::BrokenPlan => write!(f, "{}", Fault::BrokenPlan),
            Self::EmptyDynamicAxis(slot) => write!(
                f,
                "{slot} is empty, because a dynamic axis of the model's input is too short; give \
                 the input's shape with `Options::input_shapes`, `input_shape = [..]` in the \
                 attribute, or `--input-shape`"
            ),
            Self::FixedAxis { slot, axis, expected, found } => write!(
                f,
                "axis {axis} of {slot} is not dynamic: its length is {expected}, and cannot be \
                 set to {found}"
            ),
            Self::OperatorVersion { newest } => write!(
                f,
                "the model needs a version of this operator after {newest}, the newest that this \
                 release knows; update goldcrest, or export with an older converter"
            ),
            Self::BiasScale { slot, found } => write!(
                f,
                "the bias, {slot}, has the scale {}, which is not the input's scale times the \
                 weights'; quantise the model again",
                FourDigits(found)
            ),
        }
    }
}

/// A float to four digits. `core`'s own formatting of floats would cost 20 KB of flash.
struct FourDigits(f32);

impl Display for FourDigits {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        let (sign, mut digits, mut power) = (if self.0 < 0.0 { "-" } else { "" }, self.0.abs(), 3);
        if digits == 0.0 || !digits.is_finite() {
            let name = if digits == 0.0 {
                "0"
            } else if digits.is_nan() {
                "NaN"
            } else {
                "inf"
            };
            return write!(f, "{sign}{name}");
        }
        while digits < 999.95 {
            (digits, power) = (digits * 10.0, power - 1);
        }
        while digits >= 9999.5 {
            (digits, power) = (digits / 10.0, power + 1);
        }
        let digits = (digits + 0.5) as u32;
        write!(f, "{sign}{}.{:03}e{power}", digits / 1000, digits % 1000)
    }
}

const STATIC_SHAPES: &str = "every shape is fixed at load, so export the model with fixed shapes";

impl Display for Fault {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        match self {
            Self::Index { found, count } => {
                write!(f, "index {found} is out of range: there are {count}")
            }
            Self::DivisionByZero => f.write_str("an integer is divided by zero"),
            Self::Invalid(rule) => f.write_str(rule),
            Self::BrokenPlan => f.write_str(
                "a step does not match its plan: the arena was overwritten, or this is a fault in \
                 goldcrest",
            ),
            Self::Interrupted => f.write_str(
                "an input was written during a run, so that run was finished first; run again only \
                 if the input is a new one",
            ),
            Self::ScratchChanged => f.write_str(
                "the scratch changed between two steps of a run; reset the model or abandon the run",
            ),
        }
    }
}

fn unit(limit: Limit) -> &'static str {
    match limit {
        Limit::Rank => "axes in a tensor",
        Limit::Elements => "elements in a tensor",
        Limit::Bytes => "bytes of file or of RAM",
        Limit::Tensors => "tensors",
        Limit::Operators => "operators",
        Limit::Operands => "inputs or outputs of one operator",
        Limit::Subgraphs => "subgraphs or signatures",
        Limit::SubgraphDepth => "nested subgraphs",
    }
}

fn advice(kind: FileKind) -> &'static str {
    match kind {
        FileKind::Empty => "the file is empty",
        FileKind::TooShort => "the file is shorter than a header",
        FileKind::Zip => {
            "this is a zip archive, such as a Keras (.keras) or PyTorch file; convert it with \
             tf.lite.TFLiteConverter or litert-torch, or unpack it if it holds a .tflite"
        }
        FileKind::Hdf5 => {
            "this is a Keras HDF5 (.h5) file; convert it with tf.lite.TFLiteConverter"
        }
        FileKind::Protobuf => {
            "this looks like an ONNX model or a TensorFlow .pb; convert ONNX with onnx2tf, and a \
             SavedModel with tf.lite.TFLiteConverter"
        }
        FileKind::LfsPointer => "this is a Git LFS pointer; fetch the file with `git lfs pull`",
        FileKind::Gzip => "this is a gzip file; unpack it first",
        FileKind::Text => {
            "this is text, such as a web page or a C array; use the binary .tflite file itself"
        }
        FileKind::Unknown => "the file identifier is not TFL3",
    }
}

#[test]
fn floats_are_shown_to_four_digits() {
    let floats = [0.0, f32::NAN, f32::NEG_INFINITY, 1.0, -0.032_149_535, 9.9999, 1e-45, f32::MAX];
    let shown = floats.map(|x| std::format!("{}", FourDigits(x)));
    assert_eq!(
        shown,
        ["0", "NaN", "-inf", "1.000e0", "-3.215e-2", "1.000e1", "1.401e-45", "3.403e38"]
    );
}
