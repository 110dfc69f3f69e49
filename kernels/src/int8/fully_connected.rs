//! A fully connected layer, one row of the input at a time. For many rows a
//! [pointwise convolution](super::conv::pointwise) is faster.

use super::matvec::Vector;
use super::{Needs, Parameters, Quantisation, Scales};
use crate::arch;
use crate::in_out::InOut;
use crate::isa::Isa;
use bytemuck::{Pod, Zeroable};

/// The values of a long row that are prepared at a time.
const PIECE: usize = 256;
/// The sums that are kept at a time, when a row is prepared whole.
const BLOCK: usize = 64;

/// The shape of a fully connected layer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct FullyConnected {
    /// The length of a row of the input.
    pub depth: u32,
    /// The length of a row of the output.
    pub units: u32,
    /// Its zero points and bounds.
    pub quantisation: Quantisation,
}

impl FullyConnected {
    /// What [`run`](Self::run) needs on `isa` for `rows` rows.
    pub fn needs(&self, isa: Isa, rows: usize) -> Needs {
        let (piece, block) = self.split();
        let growth = self.units.saturating_sub(self.depth) as usize;
        Needs {
            scratch_words: Vector::words(isa, piece) + block,
            // A row is read to its end before any of it is written.
            lead: growth.saturating_mul(rows.saturating_sub(1)),
        }
    }

    /// The values and the sums to hold at a time: all of one, whichever takes less scratch.
    fn split(&self) -> (usize, usize) {
        let (depth, units) = (self.depth as usize, self.units as usize);
        let (piece, block) = (depth.min(PIECE), units.min(BLOCK));
        if (depth - piece) / 2 > units - block { (piece, units) } else { (depth, block) }
    }

    /// Runs the layer. There is one multiplier, or one for each unit.
    #[inline(never)]
    pub fn run(
        &self,
        parameters: &Parameters<'_>,
        mut io: InOut<'_, i8>,
        scratch: &mut [u32],
    ) -> Option<()> {
        let (depth, units, of) = (self.depth as usize, self.units as usize, self.quantisation);
        let channels = if parameters.mantissas.len() == 1 { 1 } else { units };
        let scales = Scales::new(parameters, 0, channels, of.output_zero)?;
        let (piece, block) = self.split();
        let (sums, scratch) = scratch.split_at_mut_checked(block)?;
        let sums = bytemuck::cast_slice_mut::<u32, i32>(sums);
        let rows = io.input().len().checked_div(depth)?;
        (rows.checked_mul(units)? == io.output().len()).then_some(())?;
        for row in 0..rows {
            let mut start = 0;
            while start < depth {
                let end = depth.min(start + piece);
                let values = io.input().get(row * depth + start..row * depth + end)?;
                let vector = Vector::new(values, of.input_zero, scratch)?;
                let mut first = 0;
                while first < units {
                    let sums = sums.get_mut(..block.min(units - first))?;
                    if start == 0 {
                        let biases = parameters.biases.get(first..first + sums.len())?;
                        arch::sums::start(biases, sums);
                    }
                    let weights = parameters.weights.get(first.checked_mul(depth)?..)?;
                    vector.accumulate(weights.get(start..)?, depth, sums)?;
                    if end == depth {
                        let output = io.output().get_mut(row * units + first..)?;
                        arch::matvec::requantise(sums, &scales, first, output);
                    }
                    first += block;
                }
                start = end;
            }
        }
        of.clamp(io.output());
        Some(())
    }
}
