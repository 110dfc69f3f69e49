//! Layers that multiply matrices.

use super::{Arithmetic, WeightedLayer};
use bytemuck::{Pod, Zeroable};

/// A fully connected layer. Its weights are `[units, depth]`.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Dense {
    /// Inputs in a row.
    pub depth: u32,
    /// Outputs in a row.
    pub units: u32,
}

impl WeightedLayer for Dense {
    fn sample_inputs(&self) -> usize {
        self.depth as usize
    }

    fn sample_outputs(&self) -> usize {
        self.units as usize
    }

    fn run_sample<A: Arithmetic>(
        &self,
        arithmetic: &A,
        input: &[A::Input],
        weights: &[A::Weight],
        output: &mut [A::Output],
    ) -> Option<()> {
        for (unit, y) in output.iter_mut().enumerate() {
            let weights = weights.get(unit * input.len()..)?;
            let sum = arithmetic.add_dot(A::Sum::default(), input, weights);
            *y = arithmetic.finish(sum, unit);
        }
        Some(())
    }
}

/// The maximum number of batch axes.
pub const BATCH_AXES: usize = 6;

/// A batch axis of BATCH_MATMUL.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct BatchAxis {
    /// Its length in the output. Zero marks an unused axis.
    pub len: u32,
    /// The stride of the left and the right operand, in elements. Zero broadcasts.
    pub steps: [u32; 2],
}

/// BATCH_MATMUL. The right-hand matrices take the role of the weights.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct MatrixProduct {
    /// One row of the product.
    pub row: Dense,
    /// Rows of a left-hand matrix.
    pub rows: u32,
    /// Non-zero if a right-hand matrix is `[units, depth]`. Otherwise it is `[depth, units]`.
    pub transposed: u32,
    /// The batch axes, innermost first.
    pub batches: [BatchAxis; BATCH_AXES],
}

impl WeightedLayer for MatrixProduct {
    fn sample_inputs(&self) -> usize {
        self.row.sample_inputs()
    }

    fn sample_outputs(&self) -> usize {
        self.row.sample_outputs()
    }

    fn locate(&self, sample: usize) -> (usize, usize) {
        let rows = self.rows.max(1) as usize;
        let (mut matrix, mut left, mut right) =
            (sample / rows, sample % rows * self.sample_inputs(), 0);
        for BatchAxis { len, steps } in self.batches.iter().filter(|axis| axis.len > 0) {
            let index = matrix % *len as usize;
            matrix /= *len as usize;
            left += index * steps[0] as usize;
            right += index * steps[1] as usize;
        }
        (left, right)
    }

    fn run_sample<A: Arithmetic>(
        &self,
        arithmetic: &A,
        input: &[A::Input],
        weights: &[A::Weight],
        output: &mut [A::Output],
    ) -> Option<()> {
        if self.transposed != 0 {
            return self.row.run_sample(arithmetic, input, weights, output);
        }
        let units = output.len();
        for (unit, y) in output.iter_mut().enumerate() {
            let sum = add_strided_dot(arithmetic, A::Sum::default(), input, weights, unit, units)?;
            *y = arithmetic.finish(sum, unit);
        }
        Some(())
    }
}

/// Adds the products of `xs` with the weights at `first`, `first + step` and so on.
#[inline]
pub(super) fn add_strided_dot<A: Arithmetic>(
    arithmetic: &A,
    sum: A::Sum,
    xs: &[A::Input],
    weights: &[A::Weight],
    first: usize,
    step: usize,
) -> Option<A::Sum> {
    xs.iter().enumerate().try_fold(sum, |sum, (i, &x)| {
        Some(arithmetic.add_product(sum, x, *weights.get(first + i * step)?))
    })
}
