//! Joins tensors along an axis, and splits them.

use super::route::{COPY, Route};
use super::{at_least, int, saturate, spliced};
use crate::ops::prelude::*;
use crate::tflite::fields::{
    concatenation_options, pack_options, split_options, split_v_options,
    stablehlo_concatenate_options, unpack_options,
};
use crate::tflite::{Field, shared_field};
use goldcrest_kernels::movement::indices::Indices;
use goldcrest_kernels::unary::round_to_i32;

operators! {
    /// Inputs are rescaled to the output's quantisation.
    CONCATENATION_U8: CONCATENATION(Input(0): U8)
        => |cx, op| lower_concatenation(cx, op, rescaled), [COPY, RESCALE], LiteRt;
    CONCATENATION: CONCATENATION()
        => |cx, op| lower_concatenation(cx, op, unchanged), [COPY], Tflm;
    STABLEHLO_CONCATENATE: STABLEHLO_CONCATENATE() => lower_stablehlo_concatenate, [COPY], Mathematics;
    PACK: PACK() => lower_pack, [COPY], Tflm;
    UNPACK: UNPACK() => lower_unpack, [COPY], Tflm;
    SPLIT: SPLIT() => lower_split, [COPY], Tflm;
    SPLIT_V: SPLIT_V() => lower_split_v, [COPY], Tflm;
}

/// The route that reads `len` indices of `axis`, from `start`.
fn part(whole: &Shape, axis: usize, start: u32, len: u32) -> Result<Route> {
    let [outer, dim, inner] = whole.around(axis);
    if start.saturating_add(len) > dim {
        return Err(UNEQUAL);
    }
    let mut route = Route::default();
    route.skip((start * inner) as i32, 0);
    route.read(outer, (dim * inner) as i32)?;
    route.read(len * inner, 1)?;
    Ok(route)
}

const UNEQUAL: Problem = Problem::Invalid("the parts do not add up to the axis");

/// Gives the bytes of an input as the output should hold them.
type Convert = fn(&mut Lowering, &Tensor, &Tensor) -> Result<Operand>;

/// Concatenates the inputs along `axis` of the output. If they are `stacked`, they lack that axis.
fn join(cx: &mut Lowering, op: &Node, axis: i32, stacked: bool, convert: Convert) -> Result<()> {
    let first = cx.input(op, 0)?;
    let axis = resolve_axis(axis, first.shape.len() + usize::from(stacked))?;
    let len_of = |input: &Tensor| if stacked { 1 } else { input.shape.around(axis)[1] };
    let mut total = 0u32;
    for index in 0..op.input_count() {
        let input = cx.input(op, index)?;
        input.expect_type(first.dtype)?;
        input.expect_shape(&if stacked {
            first.shape
        } else {
            first.shape.with(axis, len_of(&input))?
        })?;
        total = total.saturating_add(len_of(&input));
    }
    let shape = spliced(&first.shape, axis..axis + usize::from(!stacked), &[total])?;
    if op.input_count() == 1 && same_quantization(&first, &op.declared(Slot::Output(0))?) {
        return cx.alias(op, 0, first.dtype, &shape, &first).map(|_| ());
    }

    let (output, mut start) = (cx.output(op, 0, first.dtype, &shape)?, 0);
    for index in 0..op.input_count() {
        let input = cx.input(op, index)?;
        let (mut route, data) =
            (part(&shape, axis, start, len_of(&input))?, convert(cx, &input, &output)?);
        route.invert();
        route.copy(cx, output.dtype, data, output.data)?;
        start += len_of(&input);
    }
    Ok(())
}

fn same_quantization(a: &Tensor, b: &Tensor) -> bool {
    let of = |Tensor { quantization, .. }: &Tensor| {
        (quantization.scales.first().map_or(0, |scale| scale.to_bits()), quantization.zero_point(0))
    };
    of(a) == of(b)
}

/// The peers refuse eight-bit inputs that would need rescaling, and copy wider ones as they are.
fn unchanged(_: &mut Lowering, input: &Tensor, output: &Tensor) -> Result<Operand> {
    if matches!(input.dtype, DType::I8 | DType::U8) && !same_quantization(input, output) {
        return Err(Problem::Invalid("the inputs are not quantised as the output is"));
    }
    Ok(input.data)
}

/// `stored * scale + bias`, rounded, plus the zero point.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Rescale {
    scale: f32,
    bias: f32,
    zero_point: i32,
}

fn rescaled(cx: &mut Lowering, input: &Tensor, output: &Tensor) -> Result<Operand> {
    if same_quantization(input, output) {
        return Ok(input.data);
    }
    let (from, to) = (input.affine()?, output.affine()?);
    let scale = from.scale * (1.0 / to.scale);
    let params =
        Rescale { scale, bias: -from.zero_point as f32 * scale, zero_point: to.zero_point };
    let data = cx.scratch(input.data.len)?;
    cx.emit_overlapping(RESCALE, &params, &[input.data], &[data], 0)?;
    Ok(data)
}

const RESCALE: Kernel = Kernel::new("rescale_u8", |io| {
    let &Rescale { scale, bias, zero_point } = io.params()?;
    io.in_out::<u8, u8>()?.map(|_, stored| {
        round_to_i32(f32::from(stored) * scale + bias).saturating_add(zero_point).clamp(0, 255)
            as u8
    });
    Ok(Flow::Next)
});

fn lower_concatenation(cx: &mut Lowering, op: &Node, convert: Convert) -> Result<()> {
    let options = op.options(OptionsKind::Concatenation)?;
    // Neither TFLM nor LiteRT implements a fused activation here, and the converter never writes
    // one.
    options.within(concatenation_options::FUSED_ACTIVATION_FUNCTION, 0..=0)?;
    let are_scalars = cx.input(op, 0)?.shape.is_empty();
    join(cx, op, options.get(concatenation_options::AXIS), are_scalars, convert)
}

fn lower_stablehlo_concatenate(cx: &mut Lowering, op: &Node) -> Result<()> {
    let axis = op
        .options(OptionsKind::StablehloConcatenate)?
        .get(stablehlo_concatenate_options::DIMENSION);
    join(cx, op, saturate(axis), false, unchanged)
}

fn lower_pack(cx: &mut Lowering, op: &Node) -> Result<()> {
    let (options, count) = (op.options(OptionsKind::Pack)?, op.input_count() as i32);
    options.within(pack_options::VALUES_COUNT, count..=count)?;
    join(cx, op, options.get(pack_options::AXIS), true, |_, input, _| Ok(input.data))
}

/// The options of UNPACK, SPLIT or SPLIT_V. The field called `name` must equal the number of
/// outputs.
fn split_options<'g>(op: &Node<'g>, kind: OptionsKind, name: &'static str) -> Result<Options<'g>> {
    let (options, count) = (op.options(kind)?, op.output_count() as i32);
    const COUNT: Field<i32> = shared_field!(NUM_SPLITS in split_options, split_v_options);
    const { assert!(unpack_options::NUM.id == COUNT.id) };
    options.within(Field { name, ..COUNT }, count..=count)?;
    Ok(options)
}

fn lower_unpack(cx: &mut Lowering, op: &Node) -> Result<()> {
    let input = cx.input(op, 0)?;
    let axis =
        split_options(op, OptionsKind::Unpack, unpack_options::NUM.name)?.get(unpack_options::AXIS);
    let axis = resolve_axis(axis, input.shape.len())?;
    input.expect_dim(axis, op.output_count() as u32)?;
    let shape = spliced(&input.shape, axis..axis + 1, &[])?;
    (0..op.output_count()).try_for_each(|index| {
        part(&input.shape, axis, index as u32, 1)?.output(cx, op, index, &input, &shape)
    })
}

/// Splits `input` along `axis`, into outputs whose lengths `len_of` gives.
fn split(
    cx: &mut Lowering,
    op: &Node,
    input: &Tensor,
    axis: usize,
    len_of: &dyn Fn(&Lowering, usize) -> Result<u32>,
) -> Result<()> {
    let mut start = 0;
    for index in 0..op.output_count() {
        let len = len_of(cx, index)?;
        let route = part(&input.shape, axis, start, len)?;
        route.output(cx, op, index, input, &input.shape.with(axis, len)?)?;
        start += len;
    }
    if start == *input.shape.at(axis)? { Ok(()) } else { Err(UNEQUAL) }
}

fn lower_split(cx: &mut Lowering, op: &Node) -> Result<()> {
    split_options(op, OptionsKind::Split, split_options::NUM_SPLITS.name)?;
    let input = cx.input(op, 1)?;
    let axis = resolve_axis(int(cx, op, 0)?, input.shape.len())?;
    split(cx, op, &input, axis, &|_, _| {
        input.shape.at(axis)?.checked_div(op.output_count() as u32).ok_or(UNEQUAL)
    })
}

fn lower_split_v(cx: &mut Lowering, op: &Node) -> Result<()> {
    split_options(op, OptionsKind::SplitV, split_v_options::NUM_SPLITS.name)?;
    let (input, sizes) = (cx.input(op, 0)?, cx.input(op, 1)?);
    let axis = resolve_axis(int(cx, op, 2)?, input.shape.len())?;
    sizes.expect_type(DType::I32 | DType::I64)?;
    sizes.expect_count(op.output_count() as u32)?;
    // There may be more sizes than `Ints` holds.
    let size = |cx: &Lowering, index| {
        let bytes = cx.constant(sizes.data).ok_or(Problem::NotConstant(sizes.slot))?;
        Indices { bytes, size: sizes.dtype.size() }.get(index).map_err(|_| UNEQUAL)
    };
    // One size may be -1, for whatever the others leave.
    let (mut rest, mut is_claimed) = (*input.shape.at(axis)?, false);
    for index in 0..op.output_count() {
        match size(cx, index)? {
            -1 if !is_claimed => is_claimed = true,
            len => {
                rest = rest.checked_sub(at_least(0, len, "the size of a part")?).ok_or(UNEQUAL)?
            }
        }
    }
    split(cx, op, &input, axis, &|cx, index| Ok(size(cx, index)?.try_into().unwrap_or(rest)))
}
