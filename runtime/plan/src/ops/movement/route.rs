//! Describes a strided copy in elements, then merges its loops and emits it.

use super::Indexed;
use crate::limits::Limit;
use crate::ops::prelude::*;
use goldcrest_kernels::movement::indices::{Overhang, Slide, window_offset};
use goldcrest_kernels::movement::strided::{self, Axis, Line};

pub const COPY: Kernel = Kernel::new("strided_copy", |io| {
    strided::copy(io.params()?, io.input(1)?, io.input(0)?, io.output(0)?)?;
    Ok(Flow::Next)
});

pub const COPY_WITHIN: Kernel = Kernel::new("strided_copy_within", |io| {
    strided::copy_within(io.params()?, io.input(0)?, io.output(0)?)?;
    Ok(Flow::Next)
});

/// Copies from an offset that run-time indices give. Indices out of range are an error.
pub const READ_WINDOW: Kernel = Kernel::new("read_window", |io| {
    let (mut line, starts) = Indexed::<Line>::read(io)?;
    line.from = line.from.wrapping_add(window_offset(io.input(3)?, starts, Overhang::Fails)?);
    strided::copy(&line, io.input(2)?, io.input(0)?, io.output(0)?)?;
    Ok(Flow::Next)
});

/// Copies to an offset that run-time indices give. Indices out of range are clamped.
pub const WRITE_WINDOW: Kernel = Kernel::new("write_window", |io| {
    let (mut line, starts) = Indexed::<Line>::read(io)?;
    line.to = line.to.wrapping_add(window_offset(io.input(3)?, starts, Overhang::Clamps)?);
    strided::copy(&line, io.input(2)?, io.input(0)?, io.output(0)?)?;
    Ok(Flow::Next)
});

/// The elements from one index of `axis` to the next.
pub fn stride(shape: &Shape, axis: usize) -> i32 {
    shape.around(axis)[2] as i32
}

/// The bytes of `elements`. Packed types move only in whole bytes.
pub fn bytes(dtype: DType, elements: i32) -> Result<i32> {
    let bits = i64::from(elements) * i64::from(dtype.bits());
    if dtype.bits() == 0 || bits % 8 != 0 {
        return Err(Problem::Unsupported("moving elements that are not whole bytes"));
    }
    Ok((bits >> 3) as i32)
}

/// A strided copy: its start offsets in the source and the target, and its nested loops, outermost
/// first.
///
/// The arithmetic wraps. It can overflow only for a loop of zero or one iterations, and the kernel
/// checks every access.
#[derive(Clone, Default)]
pub struct Route {
    from: i32,
    to: i32,
    axes: heapless::Vec<Axis, { 2 * MAX_RANK }>,
}

impl Route {
    /// Adds a loop inside those so far, with its strides in the source and the target.
    pub fn along(&mut self, len: u32, from: i32, to: i32) -> Result<()> {
        if len == 1 {
            return Ok(());
        }
        self.axes.push(Axis { len, from, to }).map_err(|_| Problem::Limit(Limit::Rank))
    }

    /// Adds a loop to a route whose target is written in order.
    pub fn read(&mut self, len: u32, from: i32) -> Result<()> {
        self.axes.iter_mut().for_each(|axis| axis.to = axis.to.wrapping_mul(len as i32));
        self.along(len, from, 1)
    }

    /// Adds a loop that [reads](Self::read) `len` indices of an axis of `shape`.
    pub fn read_range(
        &mut self,
        shape: &Shape,
        axis: usize,
        [start, step]: [i32; 2],
        len: u32,
    ) -> Result<()> {
        let stride = stride(shape, axis);
        self.skip(start.wrapping_mul(stride), 0);
        self.read(len, step.wrapping_mul(stride))
    }

    /// Moves the start.
    pub fn skip(&mut self, from: i32, to: i32) {
        (self.from, self.to) = (self.from.wrapping_add(from), self.to.wrapping_add(to));
    }

    /// Swaps the source and the target.
    pub fn invert(&mut self) {
        (self.from, self.to) = (self.to, self.from);
        self.axes.iter_mut().for_each(|axis| (axis.from, axis.to) = (axis.to, axis.from));
    }

    /// Whether it takes each of `count` elements to where it already is.
    fn is_identity(&self, count: u32) -> bool {
        let moved = self.axes.iter().fold(1u32, |moved, axis| moved.wrapping_mul(axis.len));
        self.from == self.to && moved == count && self.axes.iter().all(|axis| axis.from == axis.to)
    }

    /// The kernel's line and the table of its outer loops, or `None` if nothing moves.
    fn plan(&self, cx: &mut Lowering, dtype: DType) -> Result<Option<(Line, Operand)>> {
        self.with_loops(dtype, |line, outer| Ok((line, cx.table_of(outer)?)))
    }

    /// Copies now: from `source`, or within `target` if there is none.
    pub fn run(&self, dtype: DType, source: Option<&[u8]>, target: &mut [u8]) -> Result<()> {
        let copy = |line, outer: &[Axis]| {
            let copied = match source {
                Some(source) => strided::copy(&line, outer, source, target),
                None => strided::copy_within(&line, outer, target),
            };
            copied.map_err(|failure| Problem::Constant(failure.into()))
        };
        self.with_loops(dtype, copy).map(|_| ())
    }

    /// Merges the loops, and calls `then` with the kernel's line and its outer loops. `None` if
    /// nothing moves.
    #[inline(always)]
    fn with_loops<T>(
        &self,
        dtype: DType,
        then: impl FnOnce(Line, &[Axis]) -> Result<T>,
    ) -> Result<Option<T>> {
        if self.axes.iter().any(|axis| axis.len == 0) {
            return Ok(None);
        }
        // Merge from the innermost loop outwards, starting with the contiguous run. A loop merges
        // with the one inside it if its strides equal that loop's whole span.
        let mut merged = [Axis { len: 1, from: 1, to: 1 }; 2 * MAX_RANK + 1];
        let mut last = 0;
        for axis in self.axes.iter().rev() {
            let inner = merged.at_mut(last)?;
            let span = |stride: i32| stride.wrapping_mul(inner.len as i32);
            if (axis.from, axis.to) == (span(inner.from), span(inner.to)) {
                inner.len = inner.len.wrapping_mul(axis.len);
            } else {
                last += 1;
                *merged.at_mut(last)? = *axis;
            }
        }
        for axis in merged.at_mut(1..=last)? {
            (axis.from, axis.to) = (bytes(dtype, axis.from)?, bytes(dtype, axis.to)?);
        }
        let line = Line {
            from: bytes(dtype, self.from)? as u32,
            to: bytes(dtype, self.to)? as u32,
            run: bytes(dtype, merged[0].len as i32)? as u32,
            axis: merged[1],
        };
        then(line, merged.get(2..=last).unwrap_or_default()).map(Some)
    }

    /// Emits [`COPY`].
    pub fn copy(&self, cx: &mut Lowering, dtype: DType, from: Operand, to: Operand) -> Result<()> {
        let Some((line, outer)) = self.plan(cx, dtype)? else { return Ok(()) };
        cx.emit(COPY, &line, &[from, outer], &[to])
    }

    /// Emits [`COPY_WITHIN`].
    pub fn copy_within(&self, cx: &mut Lowering, tensor: &Tensor) -> Result<()> {
        let Some((line, outer)) = self.plan(cx, tensor.dtype)? else { return Ok(()) };
        cx.emit(COPY_WITHIN, &line, &[outer], &[tensor.data])
    }

    /// Emits [`READ_WINDOW`] or [`WRITE_WINDOW`]. It is inlined so that only the kernel's name is
    /// used, and neither kernel is linked from here.
    #[inline(always)]
    pub fn copy_window(
        &self,
        cx: &mut Lowering,
        kernel: Kernel,
        [from, to]: [&Tensor; 2],
        starts: &Tensor,
        slides: &[Slide],
    ) -> Result<()> {
        let Some((line, outer)) = self.plan(cx, from.dtype)? else { return Ok(()) };
        let inputs = [from.data, starts.data, outer, cx.table_of(slides)?];
        cx.emit(kernel, &Indexed::new(line, starts)?, &inputs, &[to.data])
    }

    /// Makes an output of what the route [reads](Self::read): an alias, if no byte moves.
    pub fn output(
        &self,
        cx: &mut Lowering,
        op: &Node,
        index: usize,
        input: &Tensor,
        shape: &[u32],
    ) -> Result<()> {
        if self.is_identity(input.count()) {
            return cx.alias(op, index, input.dtype, shape, input).map(|_| ());
        }
        let output = cx.output(op, index, input.dtype, shape)?;
        self.copy(cx, input.dtype, input.data, output.data)
    }
}
