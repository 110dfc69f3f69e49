//! Slices of a tensor, read or written. Their size is fixed at load. Their position may be an
//! input.

use super::route::{COPY, READ_WINDOW, Route, WRITE_WINDOW, bytes, stride};
use super::{at_least, counted_ints, ints, per_axis, runtime_route};
use crate::ops::prelude::*;
use crate::ops::runtime_operands::any_runtime;
use crate::tflite::fields::stablehlo_slice_options;
use goldcrest_kernels::movement::indices::Slide;

operators! {
    /// Where the size depends on operands that arrive at run time. List it before
    /// `SLICE`, if both are needed.
    SLICE_RUNTIME: SLICE() given |cx, op| has_runtime_size(cx, op, read_slice)
        => lower_runtime_slice, [RUNTIME_SLICE], Tflm;
    SLICE: SLICE() => lower_slice, [COPY, READ_WINDOW], Tflm;
    /// Where the size depends on operands that arrive at run time. List it before
    /// `STRIDED_SLICE`, if both are needed.
    STRIDED_SLICE_RUNTIME: STRIDED_SLICE() given |cx, op| has_runtime_size(cx, op, read_strided_slice)
        => lower_runtime_strided_slice, [RUNTIME_STRIDED_SLICE], LiteRt;
    STRIDED_SLICE: STRIDED_SLICE() => lower_strided_slice, [COPY, READ_WINDOW], Tflm;
    STABLEHLO_SLICE: STABLEHLO_SLICE() => lower_stablehlo_slice, [COPY], Mathematics;
    DYNAMIC_UPDATE_SLICE: DYNAMIC_UPDATE_SLICE() => lower_update, [WRITE_WINDOW], Tflm;
}

const OUTSIDE: Problem = Problem::Invalid("the slice reaches outside its input");

/// A window of `tensor`, described one axis at a time.
struct Window<'t> {
    tensor: &'t Tensor<'t>,
    /// The next axis of the tensor.
    axis: usize,
    route: Route,
    /// The axes on which the window is placed at run time.
    slides: heapless::Vec<Slide, MAX_RANK>,
    shape: Shape,
}

/// Where a window starts on an axis.
#[derive(Clone, Copy)]
enum Start {
    At(i32),
    /// The index at this position, at run time.
    Index(usize),
    /// As `Index`, but a negative one counts from the end.
    SignedIndex(usize),
}

impl<'t> Window<'t> {
    fn new(tensor: &'t Tensor<'t>) -> Self {
        let (route, slides, shape) = Default::default();
        Self { tensor, axis: 0, route, slides, shape }
    }

    /// The length of the next axis.
    fn dim(&self) -> Result<i32> {
        let (shape, axis) = (&self.tensor.shape, self.axis);
        shape.get(axis).map(|&dim| dim as i32).ok_or(Problem::index("axis", axis as i32, axis))
    }

    /// Takes `len` indices of the next axis, and gives the result no axis for them.
    fn take(&mut self, start: Start, step: i32, len: u32) -> Result<()> {
        let (dim, shape) = (self.dim()?, &self.tensor.shape);
        let first = if let Start::At(first) = start { first } else { 0 };
        let last = i64::from(first) + i64::from(step) * i64::from(len.saturating_sub(1));
        if len > 0 && !((0..dim).contains(&first) && (0..dim.into()).contains(&last)) {
            return Err(OUTSIDE);
        }
        if let (Start::Index(position) | Start::SignedIndex(position), 1..) = (start, len) {
            let slide = Slide {
                position: position as u32,
                wrap: if matches!(start, Start::SignedIndex(_)) { dim as u32 } else { 0 },
                last: (dim - 1 - last as i32) as u32,
                stride: bytes(self.tensor.dtype, stride(shape, self.axis))? as u32,
            };
            self.slides.push(slide).map_err(|_| OUTSIDE)?;
        }
        self.axis += 1;
        self.route.read_range(shape, self.axis - 1, [first, step], len)
    }

    /// Takes `len` indices of the next axis.
    fn keep(&mut self, start: Start, step: i32, len: u32) -> Result<()> {
        self.shape.push(len)?;
        self.take(start, step, len)
    }

    /// Takes whole axes until `left` remain.
    fn keep_until(&mut self, left: usize) -> Result<()> {
        while self.axis + left < self.tensor.shape.len() {
            self.keep(Start::At(0), 1, self.dim()? as u32)?;
        }
        Ok(())
    }

    /// Makes the window the operator's output. Its starts are the second input.
    fn output(&self, cx: &mut Lowering, op: &Node) -> Result<()> {
        if self.slides.is_empty() {
            return self.route.output(cx, op, 0, self.tensor, &self.shape);
        }
        let (starts, output) =
            (cx.input(op, 1)?, cx.output(op, 0, self.tensor.dtype, &self.shape)?);
        self.route.copy_window(cx, READ_WINDOW, [self.tensor, &output], &starts, &self.slides)
    }
}

/// The values of an input with `count` of them, if it is constant.
fn known_ints(cx: &mut Lowering, op: &Node, index: usize, count: usize) -> Result<Option<Ints>> {
    match counted_ints(cx, op, index, count) {
        Err(Problem::NotConstant(_)) => Ok(None),
        values => values.map(Some),
    }
}

/// Describes the window from the operands that are constant. `NotConstant` if its size needs more.
type ReadWindow = fn(&mut Lowering, &Node, &mut Window) -> Result<()>;

/// The ordinary rows can move a window at run time, and do it faster, but cannot size one.
fn has_runtime_size(cx: &mut Lowering, op: &Node, read: ReadWindow) -> bool {
    let needs_more = |cx: &mut Lowering, input| {
        matches!(read(cx, op, &mut Window::new(&input)), Err(Problem::NotConstant(_)))
    };
    any_runtime(cx, op, &[1, 2, 3]) && cx.input(op, 0).is_ok_and(|input| needs_more(cx, input))
}

/// Takes every axis. `begins` is `None` if they arrive at run time.
#[inline(always)]
fn slice(window: &mut Window, begins: Option<&[i32]>, sizes: &[i32]) -> Result<()> {
    for (axis, &size) in sizes.iter().enumerate() {
        let begin = begins.and_then(|begins| begins.get(axis).copied());
        // With -1, a start at run time must be zero: any other would change the output's shape.
        let size = if size == -1 { window.dim()?.saturating_sub(begin.unwrap_or(0)) } else { size };
        let start = begin.map_or(Start::Index(axis), Start::At);
        window.keep(start, 1, at_least(0, size, "the size of the slice")?)?;
    }
    Ok(())
}

#[inline(always)]
fn read_slice(cx: &mut Lowering, op: &Node, window: &mut Window) -> Result<()> {
    let rank = window.tensor.shape.len();
    let (begins, sizes) = (known_ints(cx, op, 1, rank)?, counted_ints(cx, op, 2, rank)?);
    slice(window, begins.as_deref(), &sizes)?;
    if begins.is_none() {
        let stored = op.declared(Slot::Output(0))?.shape;
        if (0..)
            .zip(&sizes)
            .any(|(axis, &size)| size == -1 && stored.get(axis) != window.shape.get(axis))
        {
            return Err(Problem::NotConstant(Slot::Input(1)));
        }
    }
    Ok(())
}

fn lower_slice(cx: &mut Lowering, op: &Node) -> Result<()> {
    let input = cx.input(op, 0)?;
    let mut window = Window::new(&input);
    read_slice(cx, op, &mut window)?;
    window.output(cx, op)
}

fn lower_runtime_slice(cx: &mut Lowering, op: &Node) -> Result<()> {
    let (rank, output) = (cx.input(op, 0)?.shape.len(), runtime_route::stored_output(cx, op)?);
    (1..=2).try_for_each(|operand| cx.input(op, operand)?.expect_count(rank as u32))?;
    output.expect_rank(rank)?;
    runtime_route::emit(cx, op, 2, (), &output)
}

const RUNTIME_SLICE: Kernel = Kernel::new("runtime_slice", |io| {
    runtime_route::run::<()>(io, |step| {
        let (input, [begins, sizes, _]) = (step.input, &step.operands);
        let mut window = Window::new(&input);
        slice(&mut window, Some(begins), sizes)?;
        step.expect_shape(&window.shape)?;
        step.copy(&window.route)
    })
});

/// Resolves an index of a strided slice. A negative one counts from the end, and the result is
/// clamped to at most one position outside the axis.
fn clamp_index(index: i32, dim: i32, step: i32) -> i32 {
    let index = if index < 0 { index + dim } else { index };
    if step > 0 { index.max(0).min(dim) } else { index.max(-1).min(dim - 1) }
}

/// The number of indices that `step` visits over `distance`.
fn steps_in(distance: i32, step: i32) -> u32 {
    if (distance < 0) == (step < 0) {
        distance.unsigned_abs().div_ceil(step.unsigned_abs())
    } else {
        0
    }
}

/// The options of STRIDED_SLICE.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Strided {
    /// The begin, end, ellipsis, new-axis and shrink masks.
    masks: [u32; 5],
    /// Non-zero if each end counts from its begin.
    end_is_offset: u32,
}

impl Strided {
    #[inline(always)]
    fn read(op: &Node) -> Result<Self> {
        use crate::tflite::fields::strided_slice_options::*;
        let options = op.options(OptionsKind::StridedSlice)?;
        let ids =
            [BEGIN_MASK.id, END_MASK.id, ELLIPSIS_MASK.id, NEW_AXIS_MASK.id, SHRINK_AXIS_MASK.id];
        Ok(Self {
            masks: ids.map(|id| options.get(BEGIN_MASK.at(id)) as u32),
            end_is_offset: options.get(OFFSET).into(),
        })
    }
}

/// Takes every axis. `begins` and `ends` are as long as `steps`, or `None` if they arrive at run time.
#[inline(always)]
fn strided_slice(
    window: &mut Window,
    [begins, ends]: [Option<&Ints>; 2],
    steps: &[i32],
    Strided { masks, end_is_offset }: Strided,
) -> Result<()> {
    let end_is_offset = end_is_offset != 0;
    let flags = |entry: usize| masks.map(|mask| mask >> entry & 1 != 0);
    let (unknown_begin, unknown_end) =
        (Problem::NotConstant(Slot::Input(1)), Problem::NotConstant(Slot::Input(2)));

    for (entry, &step) in steps.iter().enumerate() {
        let [from_edge, to_edge, is_ellipsis, is_new, shrinks] = flags(entry);
        if is_ellipsis {
            let later =
                (entry + 1..steps.len()).filter(|&e| matches!(flags(e), [.., false, false, _]));
            window.keep_until(later.count())?;
            continue;
        } else if is_new {
            window.shape.push(1)?;
            continue;
        } else if step == 0 {
            return Err(Problem::Value { of: "a stride of the slice", found: 0 });
        }

        let dim = window.dim()?;
        let [near, far] = if step > 0 { [0, dim] } else { [dim - 1, -1] };
        let start = match begins {
            _ if from_edge => Start::At(near),
            Some(begins) => Start::At(clamp_index(*begins.at(entry)?, dim, step)),
            None => Start::SignedIndex(entry),
        };
        if shrinks {
            window.take(start, 1, 1)?;
            continue;
        }
        let end = || ends.and_then(|ends| ends.get(entry).copied()).ok_or(unknown_end);
        let distance = match start {
            Start::At(first) if to_edge => far - first,
            Start::At(first) => {
                let end = end()?.saturating_add(if end_is_offset { first } else { 0 });
                clamp_index(end, dim, step) - first
            }
            _ if end_is_offset && !to_edge && step > 0 => end()?,
            _ => return Err(unknown_begin),
        };
        window.keep(start, step, steps_in(distance, step))?;
    }
    window.keep_until(0)
}

#[inline(always)]
fn read_strided_slice(cx: &mut Lowering, op: &Node, window: &mut Window) -> Result<()> {
    let steps = ints(cx, op, 3)?;
    let (begins, ends) = (known_ints(cx, op, 1, steps.len())?, known_ints(cx, op, 2, steps.len())?);
    strided_slice(window, [begins.as_ref(), ends.as_ref()], &steps, Strided::read(op)?)
}

fn lower_strided_slice(cx: &mut Lowering, op: &Node) -> Result<()> {
    let input = cx.input(op, 0)?;
    let mut window = Window::new(&input);
    read_strided_slice(cx, op, &mut window)?;
    window.output(cx, op)
}

fn lower_runtime_strided_slice(cx: &mut Lowering, op: &Node) -> Result<()> {
    let entries = cx.input(op, 3)?.count();
    (1..=2).try_for_each(|operand| cx.input(op, operand)?.expect_count(entries))?;
    let output = runtime_route::stored_output(cx, op)?;
    runtime_route::emit(cx, op, 3, Strided::read(op)?, &output)
}

const RUNTIME_STRIDED_SLICE: Kernel = Kernel::new("runtime_strided_slice", |io| {
    runtime_route::run(io, |step| {
        let (input, [begins, ends, steps]) = (step.input, &step.operands);
        let mut window = Window::new(&input);
        strided_slice(&mut window, [Some(begins), Some(ends)], steps, step.options)?;
        step.expect_shape(&window.shape)?;
        step.copy(&window.route)
    })
});

fn lower_stablehlo_slice(cx: &mut Lowering, op: &Node) -> Result<()> {
    let (input, options) = (cx.input(op, 0)?, op.options(OptionsKind::StablehloSlice)?);
    let values = |field| per_axis(&options, field, input.shape.len());
    let mut window = Window::new(&input);
    let starts = values(stablehlo_slice_options::START_INDICES)?;
    let limits = values(stablehlo_slice_options::LIMIT_INDICES)?;
    let steps = values(stablehlo_slice_options::STRIDES)?;
    for ((&start, &limit), &step) in starts.iter().zip(&limits).zip(&steps) {
        at_least(1, step, "a stride of the slice")?;
        if start < 0 || start > limit || limit > window.dim()? {
            return Err(OUTSIDE);
        }
        window.keep(Start::At(start), step, steps_in(limit - start, step))?;
    }
    window.route.output(cx, op, 0, &input, &window.shape)
}

fn lower_update(cx: &mut Lowering, op: &Node) -> Result<()> {
    let (input, update, starts) = (cx.input(op, 0)?, cx.input(op, 1)?, cx.input(op, 2)?);
    update.expect_type(input.dtype)?;
    update.expect_rank(input.shape.len())?;
    starts.expect_count(input.shape.len() as u32)?;
    let mut window = Window::new(&input);
    for (axis, &len) in update.shape.iter().enumerate() {
        window.take(Start::Index(axis), 1, len)?;
    }
    window.route.invert();
    let output = cx.output_from(op, 0, &input)?;
    window.route.copy_window(cx, WRITE_WINDOW, [&update, &output], &starts, &window.slides)
}
