//! Pooling for every type except int8.

use super::convolution::image_taps;
use crate::fixed::{Clamp, FloatClamp};
use crate::unary::Integer;
use crate::window::Window;
use bytemuck::{Pod, Zeroable};

/// The shape of a pool.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Pool {
    /// The window. Every position of it has at least one tap inside the input.
    pub window: Window,
    /// Channels.
    pub depth: u32,
}

impl Pool {
    /// Reduces each channel of each window, beginning with `start`. `finish` also gets the number
    /// of taps.
    #[inline]
    fn run<T: Copy, S: Copy>(
        &self,
        (input, output): (&[T], &mut [T]),
        (start, add): (S, impl Fn(S, T) -> S),
        finish: impl Fn(S, i32) -> T,
    ) -> Option<()> {
        let (Window { rows, columns, .. }, depth) = (self.window, self.depth as usize);
        let pixels = (rows.output * columns.output).max(1) as usize;
        for (index, output) in output.chunks_mut(depth.max(1)).enumerate() {
            let image =
                input.get(index / pixels * (rows.input * columns.input) as usize * depth..)?;
            let taps = image_taps(&rows, &columns, index % pixels);
            let count = taps.clone().count().max(1) as i32;
            for (channel, y) in output.iter_mut().enumerate() {
                let add_tap =
                    |sum, (pixel, _)| Some(add(sum, *image.get(pixel * depth + channel)?));
                *y = finish(taps.clone().try_fold(start, add_tap)?, count);
            }
        }
        Some(())
    }

    /// The mean of each window.
    pub fn average(&self, clamp: FloatClamp, input: &[f32], output: &mut [f32]) -> Option<()> {
        let finish = |sum, count| clamp.apply(sum / count as f32);
        self.run((input, output), (0.0, |sum, x| sum + x), finish)
    }

    /// The maximum of each window. It ignores NaN, as TFLM and LiteRT do.
    pub fn maximum(&self, clamp: FloatClamp, input: &[f32], output: &mut [f32]) -> Option<()> {
        let greater = |most: f32, x| if x > most { x } else { most };
        self.run((input, output), (f32::MIN, greater), |most, _| clamp.apply(most))
    }

    /// The root of the mean square of each window.
    pub fn root_mean_square(
        &self,
        clamp: FloatClamp,
        input: &[f32],
        output: &mut [f32],
    ) -> Option<()> {
        let finish = |sum, count| clamp.apply(libm::sqrtf(sum / count as f32));
        self.run((input, output), (0.0, |sum, x| sum + x * x), finish)
    }

    /// The mean of each window, with halves away from zero. Its sum must fit an `i32`.
    pub fn integer_average<T: Integer>(
        &self,
        clamp: Clamp,
        input: &[T],
        output: &mut [T],
    ) -> Option<()> {
        let finish = |sum: i32, count: i32| {
            let mean = sum.wrapping_add(sum.signum() * (count / 2)) / count.max(1);
            T::saturate(clamp.apply(mean))
        };
        self.run((input, output), (0, |sum: i32, x: T| sum.wrapping_add(x.into())), finish)
    }

    /// The maximum of each window.
    pub fn integer_maximum<T: Integer>(
        &self,
        clamp: Clamp,
        input: &[T],
        output: &mut [T],
    ) -> Option<()> {
        let finish = |most, _| T::saturate(clamp.apply(most));
        self.run((input, output), (i32::MIN, |most: i32, x: T| most.max(x.into())), finish)
    }
}
