//! A project's src/main.rs, which runs the model on one sample and prints its outputs.

use anyhow::{Result, ensure};
use goldcrest::DType;
use goldcrest_arrays::numbers;
use goldcrest_host::ModelOptions;
use goldcrest_host::files::Files;

use crate::tensor::TensorSpec;

/// `sample` has the stored bytes of each input, for one run or for several in a row. If it is empty,
/// the program runs once on zeros.
pub fn files(
    options: &ModelOptions,
    inputs: &[TensorSpec],
    outputs: &[TensorSpec],
    sample: &[Vec<u8>],
) -> Result<Files> {
    for TensorSpec { dtype, .. } in inputs.iter().chain(outputs) {
        let is_complex = matches!(dtype, DType::Complex64 | DType::Complex128);
        ensure!(!is_complex, "the model has an input or output of {dtype}, which has no Rust type");
    }
    let mut files = Files::new();
    let body = match (inputs, outputs) {
        ([input], [output]) if output.count() > 0 && element(input.dtype).is_some() => {
            typed(input, sample.first(), &mut files)
        }
        _ => untyped(inputs, sample, &mut files),
    };
    let text = format!(
        r#"#![no_std]
#![no_main]

mod board;

use core::fmt::Write;

/// The model is compiled with the firmware. Its arena is a `static` of exactly the right size.
#[goldcrest::model("model.tflite"{})]
struct Net;

#[board::entry]
fn main() -> ! {{
    let mut console = board::init();
{body}    board::exit()
}}
"#,
        options.attribute_arguments()
    );
    files.insert("src/main.rs".into(), text.into());
    Ok(files)
}

/// The Rust type of the inputs that the typed program is written for.
fn element(dtype: DType) -> Option<&'static str> {
    [(DType::I8, "i8"), (DType::U8, "u8"), (DType::I16, "i16"), (DType::F32, "f32")]
        .into_iter()
        .find_map(|(known, name)| (known == dtype).then_some(name))
}

/// For a model with one input and one output.
fn typed(input: &TensorSpec, sample: Option<&Vec<u8>>, files: &mut Files) -> String {
    let element = element(input.dtype).unwrap_or_default();
    if let Some(bytes) = sample {
        let values: Vec<_> = match input.dtype {
            DType::F32 => bytes.as_chunks().0.iter().map(|&bits| float_literal(bits)).collect(),
            dtype => numbers(dtype, bytes).map(|number| number.to_string()).collect(),
        };
        let rows: String =
            values.chunks(16).map(|row| format!("    {},\n", row.join(", "))).collect();
        let text = format!("// The stored values of one sample.\n&[\n{rows}]\n");
        files.insert("src/sample.rs".into(), text.into());
    }
    let count = input.count();
    let once = |fill| format!("net.input().{fill};\n    let output = net.run().unwrap();");
    let run = match sample {
        None => once("fill(Default::default())"),
        Some(bytes) if runs(input, bytes) == 1 => once("copy_from_slice(include!(\"sample.rs\"))"),
        Some(_) => format!(
            r#"for frames in include!("sample.rs").chunks({count}) {{
        net.input().copy_from_slice(frames);
        net.run().unwrap();
    }}
    let output = net.outputs().unwrap();"#
        ),
    };
    format!(
        r#"    let mut net = Net::take().unwrap();

    // Put your own data here: {count} elements of {element} a run. `quantize_from` takes real numbers.
    {run}

    let (class, score) = output.argmax();
    writeln!(console, "class {{class}}, with a score of {{score}}").unwrap();
    let start = &output[..output.len().min(16)];
    writeln!(console, "the stored outputs begin {{start:?}}").unwrap();
"#
    )
}

/// How many runs it takes to give `sample` to `input`.
fn runs(input: &TensorSpec, sample: &[u8]) -> usize {
    sample.len().checked_div(input.byte_len()).unwrap_or(1)
}

fn float_literal(bits: [u8; 4]) -> String {
    match f32::from_le_bytes(bits) {
        value if value.is_finite() => format!("{value:?}"),
        value => format!("f32::from_bits({:#x})", value.to_bits()),
    }
}

/// For any other model.
fn untyped(inputs: &[TensorSpec], sample: &[Vec<u8>], files: &mut Files) -> String {
    let (mut lines, mut most_runs) = (Vec::new(), 1);
    for (index, input) in inputs.iter().enumerate() {
        lines.push(format!("let input = net.input({index}).unwrap().bytes_mut();"));
        let Some(bytes) = sample.get(index) else {
            lines.push("input.fill(0);".into());
            continue;
        };
        files.insert(format!("src/sample_{index}.bin"), bytes.clone());
        let (all, len) = (format!("include_bytes!(\"sample_{index}.bin\")"), input.byte_len());
        let part = if bytes.len() > len { format!("&{all}[run * {len}..][..{len}]") } else { all };
        lines.push(format!("input.copy_from_slice({part});"));
        most_runs = most_runs.max(runs(input, bytes));
    }
    lines.push("net.run().unwrap();".into());
    let run = match most_runs {
        1 => lines.join("\n    "),
        _ => format!("for run in 0..{most_runs} {{\n        {}\n    }}", lines.join("\n        ")),
    };
    format!(
        r#"    // `Net` also has a typed method for each input, and a field for each output.
    let mut net = Net::take().unwrap().into_interpreter();

    // Put your own data here.
    {run}

    for index in 0..net.output_count() {{
        if let Ok((class, score)) = net.output(index).unwrap().argmax() {{
            writeln!(console, "output {{index}}: class {{class}}, score {{score}}").unwrap();
        }}
    }}
"#
    )
}
