//! Max unpooling: puts the results of a max pool back at the positions they came from.

use crate::movement::Failure;
use crate::window::Window;
use bytemuck::{Pod, Zeroable};

/// The shape of the max pool to undo. That pool's input is this layer's output.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Unpool {
    /// The pool's window.
    pub window: Window,
    /// Channels.
    pub depth: u32,
}

fn below(found: i32, count: u32) -> Result<usize, Failure> {
    if (found as u32) < count { Ok(found as usize) } else { Err(Failure::Index { found, count }) }
}

impl Unpool {
    /// Each index is an offset into the output image, as in TensorFlow.
    pub fn by_flat_index(
        &self,
        input: &[f32],
        indices: &[i32],
        output: &mut [f32],
    ) -> Result<(), Failure> {
        self.scatter(input, indices, output, |_, index| below(index, self.image_len()))
    }

    /// Each index is a row-major tap of its window, as in MediaPipe.
    pub fn by_window_index(
        &self,
        input: &[f32],
        indices: &[f32],
        output: &mut [f32],
    ) -> Result<(), Failure> {
        let Window { rows, columns, .. } = self.window;
        self.scatter(input, indices, output, |element, index| {
            let [depth, width, taps] =
                [self.depth, columns.output, columns.taps.into()].map(|len| len as usize);
            let divide = |a: usize, b: usize| (a / b.max(1), a % b.max(1));
            let tap = below(index as i32, u32::from(rows.taps) * u32::from(columns.taps))?;
            let (pixel, channel) = divide(element, depth);
            let ((row, column), (down, across)) = (divide(pixel, width), divide(tap, taps));
            let y = below(rows.position(row, down) as i32, rows.input)?;
            let x = below(columns.position(column, across) as i32, columns.input)?;
            Ok((y * columns.input as usize + x) * depth + channel)
        })
    }

    fn image_len(&self) -> u32 {
        self.window.rows.input * self.window.columns.input * self.depth
    }

    /// `place` gets an element's position in its image, and the element's index.
    fn scatter<T: Copy>(
        &self,
        input: &[f32],
        indices: &[T],
        output: &mut [f32],
        place: impl Fn(usize, T) -> Result<usize, Failure>,
    ) -> Result<(), Failure> {
        let pooled =
            (self.window.rows.output * self.window.columns.output * self.depth).max(1) as usize;
        output.fill(0.0);
        for (element, (&x, &index)) in input.iter().zip(indices).enumerate() {
            let image = element / pooled * self.image_len() as usize;
            *output.get_mut(image + place(element % pooled, index)?).ok_or(Failure::Layout)? = x;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::window::Axis;

    #[test]
    fn an_index_outside_its_window_or_image_is_an_error() {
        let axis = Axis { input: 2, output: 1, taps: 2, stride: 2, dilation: 1, padding: 0 };
        let unpool = Unpool { window: Window { batches: 1, rows: axis, columns: axis }, depth: 1 };
        let mut output = [9.0; 4];
        for found in [-1, 4, i32::MAX] {
            let error = Err(Failure::Index { found, count: 4 });
            assert_eq!(unpool.by_flat_index(&[1.0], &[found], &mut output), error);
            assert_eq!(unpool.by_window_index(&[1.0], &[found as f32], &mut output), error);
        }
        assert_eq!(unpool.by_window_index(&[1.0], &[2.0], &mut output), Ok(()));
        assert_eq!(output, [0.0, 0.0, 1.0, 0.0]);
    }
}
