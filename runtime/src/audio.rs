//! From audio samples to a model's input, and from its scores to events.
//!
//! ```
//! use goldcrest::{Quantization, audio::Detector};
//!
//! #[goldcrest::front_end("micro-wake-word")]
//! struct Features;
//!
//! # let (chunk, quantization) = ([0; 1024], Quantization { scale: 0.1, zero_point: -128 });
//! # let model = |_: &[i8; 120]| 0.0;
//! let (mut features, mut window) = (Features::new(), [0i8; 3 * Features::FEATURES]);
//! let mut detector = Detector::<5>::new(0.9, 100);
//! let mut pcm = &chunk[..];
//! while let Some(frame) = features.push(&mut pcm) {
//!     frame.append_to(&mut window, quantization);
//!     if let Some(score) = detector.update(model(&window)) {
//!         println!("heard it, with a score of {score}");
//!     }
//! }
//! ```

use crate::{Element, Quantization};
use core::ops::Deref;
use goldcrest_kernels::signal::detector::Trigger;
use goldcrest_kernels::slices::shift_down;

/// The features of one frame, from a [`front_end`](crate::front_end). It dereferences to the `N`
/// stored values.
#[derive(Clone, Copy, Debug)]
pub struct Frame<'a, const N: usize> {
    stored: &'a [i16; N],
    quantization: Quantization,
}

impl<'a, const N: usize> Frame<'a, N> {
    #[doc(hidden)]
    #[inline]
    pub fn of(stored: &'a [i16], quantization: Quantization) -> Option<Self> {
        Some(Self { stored: stored.first_chunk()?, quantization })
    }

    /// The real number that each feature stands for.
    pub fn reals(&self) -> impl Iterator<Item = f32> + use<'a, N> {
        let quantization = self.quantization;
        self.stored.iter().map(move |stored| stored.dequantize(quantization))
    }

    /// Drops the oldest frame from the start of `window`, and writes this one at its end.
    /// `quantization` is that of the model's input.
    pub fn append_to<T: Element, const LEN: usize>(
        &self,
        window: &mut [T; LEN],
        quantization: Quantization,
    ) {
        const { assert!(LEN >= N && LEN.is_multiple_of(N), "the window must hold whole frames") };
        let newest = shift_down(window, N).unwrap_or_default();
        for (element, real) in newest.iter_mut().zip(self.reals()) {
            *element = T::quantize(real, quantization);
        }
    }
}

impl<const N: usize> Deref for Frame<'_, N> {
    type Target = [i16; N];
    fn deref(&self) -> &[i16; N] {
        self.stored
    }
}

/// Turns the scores of one class into events, by microWakeWord's rule.
///
/// There is an event when the mean of the last `SMOOTH` scores is above the threshold. The detector
/// then forgets those scores, and waits for a number of scores below the threshold. So a long sound
/// gives only one event.
#[derive(Clone, Debug)]
#[repr(C)]
pub struct Detector<const SMOOTH: usize> {
    trigger: Trigger,
    recent: [f32; SMOOTH],
}

impl<const SMOOTH: usize> Detector<SMOOTH> {
    /// `refractory` is the number of scores below `threshold` that must come between two events.
    pub const fn new(threshold: f32, refractory: u32) -> Self {
        const { assert!(SMOOTH > 0, "a detector needs at least one score") };
        Self { trigger: Trigger::new(threshold, refractory), recent: [0.0; SMOOTH] }
    }

    /// Takes the next score. Returns the mean if there is an event. NaN counts as zero.
    pub fn update(&mut self, score: f32) -> Option<f32> {
        self.trigger.update(&mut self.recent, score)
    }

    /// Acts as if there had just been an event. Call it at start-up to ignore the scores of a front
    /// end that has not yet learnt the noise, as ESPHome does.
    pub fn start_refractory(&mut self) {
        self.trigger.start_refractory(&mut self.recent);
    }
}

/// For the attribute. Not a stable interface.
#[doc(hidden)]
pub mod __private {
    pub use goldcrest_kernels::signal::detector::Trigger;
    pub use goldcrest_kernels::signal::filter_bank::Filters;
    pub use goldcrest_kernels::signal::front_end::{FrontEnd, Method, set_full_scale};
}
