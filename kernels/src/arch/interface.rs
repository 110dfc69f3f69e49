//! Everything that a back end implements, with the contract of each function.
//!
//! A back end has a module of the same name for each module here. A function that is missing, or
//! has another signature, does not compile. `portable` implements all of them in plain Rust.
//!
//! "The tiling" is the back end's [`Tiling`](super::tiling::Tiling). Integer sums wrap on overflow.
//!
//! A function's `requires` list is the part of its contract that its arguments can show. A debug
//! build asserts it on every call, for every back end. A raw pointer has no length, so the driver
//! asserts that what it points to lies inside the operand. The drivers also assert the contracts
//! of the two traits.

/// Defines each function as a call to the one of the same name in the back end's `$module`. An
/// `unsafe` function must have a `requires` list.
macro_rules! declare {
    ($module:ident:) => {};
    (
        $module:ident: $(#[$doc:meta])*
        unsafe fn $name:ident($($argument:ident: $type:ty),* $(,)?)
        requires [$($condition:expr),+ $(,)?];
        $($rest:tt)*
    ) => {
        $(#[$doc])*
        #[inline(always)]
        pub unsafe fn $name($($argument: $type),*) {
            $(debug_assert!($condition);)+
            // SAFETY: the back end's function has the same contract.
            unsafe { crate::arch::native::$module::$name($($argument),*) }
        }
        declare!($module: $($rest)*);
    };
    (
        $module:ident: $(#[$doc:meta])*
        fn $name:ident$(<$generic:ident: $bound:path>)?($($argument:ident: $type:ty),* $(,)?)
        $(requires [$($condition:expr),+ $(,)?])? $(-> $result:ty)?;
        $($rest:tt)*
    ) => {
        $(#[$doc])*
        #[inline(always)]
        pub fn $name$(<$generic: $bound>)?($($argument: $type),*) $(-> $result)? {
            $($(debug_assert!($condition);)+)?
            crate::arch::native::$module::$name($($argument),*)
        }
        declare!($module: $($rest)*);
    };
}

/// The arithmetic that requantisation is built on.
pub mod scalar {
    declare! { scalar:
        /// Returns `addend + a * b / 2^32`, with halves rounded up.
        fn add_high_product(a: i32, b: i32, addend: i32) -> i32;

        /// Returns `a * b / 2^32`, rounded down.
        fn high_product(a: i32, b: i32) -> i32;

        /// Saturates a value that usually fits.
        fn saturate_i16(value: i32) -> i16;
    }
}

/// Copying and clamping bytes.
pub mod bytes {
    use crate::arch::preconditions::are_apart;
    use crate::int8::operands::Runs;

    declare! { bytes:
        /// Copies `count` runs of `len` bytes.
        ///
        /// # Safety
        /// The runs of `from` must be readable, and those of `to` writable. They must not overlap.
        unsafe fn copy_runs(from: Runs, to: Runs, count: usize, len: usize)
            requires [are_apart(from, to, count, len, 1)];

        /// Clamps each value to `min..=max`.
        fn clamp(values: &mut [i8], min: i8, max: i8);
    }
}

/// Convolution as a GEMM of a few pixels by all filters. Vector cores use [`strip`] instead.
pub mod conv {
    use crate::arch::tiling::Tiling;
    use crate::int8::operands::{Filters, Runs};

    pub use crate::arch::native::conv::Tile;

    /// The most pixels in a tile.
    pub const PIXELS: usize = Tiling::NATIVE.conv.pixels;

    /// What a back end's `Tile` implements. A pixel's *patch* is the input under its window: one row
    /// of the im2col matrix.
    pub trait ConvTile<'a>: Sized {
        /// Sets up for a layer with `pixels` output pixels. Returns `None` if the depth or the
        /// scratch is smaller than the tiling requires.
        fn new(filters: &Filters<'a>, pixels: usize, scratch: &'a mut [u32]) -> Option<Self>;

        /// How many pixels the tile takes at a time for this layer. At most [`PIXELS`].
        #[inline(always)]
        fn capacity(&self) -> usize {
            PIXELS
        }

        /// Memory for one patch of `words` words, if the tiling has `has_spare_patch`. The caller may
        /// gather a patch there after `multiply`, and pass it to the next `load`.
        #[inline(always)]
        fn spare_patch(&mut self, _words: usize) -> *mut u32 {
            core::ptr::null_mut()
        }

        /// Copies the patches of the next pixels. Each is `count` runs of `len` values. If there are
        /// fewer than [`PIXELS`], the caller repeats one of them.
        ///
        /// # Safety
        /// Every run must be readable, and `count * len` must be the filters' depth. `count` must
        /// be 1 unless `len` is a multiple of the tiling's `run_multiple`.
        unsafe fn load(&mut self, patches: &[Runs; PIXELS], count: usize, len: usize);

        /// Multiplies the loaded patches by every filter, requantises, and stores `pixels` pixels.
        /// With `RELU`, the caller clamps outputs below the zero point, so those need not be exact.
        ///
        /// # Safety
        /// [`load`](Self::load) must have been called, and `pixels` must be from 1 to the capacity.
        /// One byte for each filter must be writable at `output`, and again at every
        /// [`Filters::pixel_step`] for the other pixels.
        unsafe fn multiply<const RELU: bool>(&mut self, pixels: usize, output: *mut i8);
    }
}

/// Convolution as a GEMM of a *strip* of many patches by all filters. It replaces [`conv`] when the
/// tiling has `strip_pixels`.
pub mod strip {
    use crate::arch::preconditions::{are_apart, are_distinct_in_strip};
    use crate::int8::operands::{Filters, Runs};

    pub use crate::arch::native::strip::Gemm;

    /// The distance in a strip from one value of a patch to the next. With 1, the patches lie end to
    /// end. With more, the strip is transposed and holds `SPREAD` patches, and the back end chooses
    /// how the values are encoded.
    pub const SPREAD: usize = crate::arch::native::strip::SPREAD;

    declare! { strip:
        /// Copies `count` runs of `len` values into a strip, where a run's values are [`SPREAD`] apart.
        ///
        /// # Safety
        /// `count` and `len` must not be zero. The runs of `from` must be readable, and those of `to`
        /// writable. A run that is written must not overlap any other. In a transposed strip,
        /// at most [`SPREAD`] runs may have a step of 1.
        unsafe fn gather(from: Runs, to: Runs, count: usize, len: usize)
            requires [
                count > 0 && len > 0,
                are_distinct_in_strip(to, count, len),
                are_apart(from, to, count, len, SPREAD),
            ];

        /// Sets `len` adjacent bytes of a strip to `value`.
        ///
        /// # Safety
        /// The bytes must be writable, and `len` must not be zero.
        unsafe fn fill(to: *mut i8, value: i8, len: usize)
            requires [len > 0];
    }

    /// What a back end's `Gemm` implements.
    pub trait StripGemm<'a>: Sized {
        /// Sets up for a layer. Returns `None` if the scratch is smaller than the tiling requires.
        fn new(filters: &Filters<'a>, scratch: &'a mut [u32]) -> Option<Self>;

        /// Multiplies the patches by every filter, requantises, and stores `pixels` pixels. It
        /// stores them in order, the tiling's `pixels` at a time.
        ///
        /// # Safety
        /// `patches` must be a readable strip of `pixels` patches: at least one, and at most
        /// [`SPREAD`] if it is transposed. One byte for each filter must be writable at `output`,
        /// and again at every [`Filters::pixel_step`] for the other pixels.
        unsafe fn multiply(&mut self, patches: *const i8, pixels: usize, output: *mut i8);
    }
}

/// Depthwise convolution with any window.
pub mod depthwise {
    use crate::arch::preconditions::has_weights_at;
    use crate::arch::tiling::Tiling;
    use crate::int8::operands::{DepthwiseFilters, Runs, Tap};

    declare! { depthwise:
        /// Computes `pixels` adjacent output pixels. Each channel is its bias plus the sum over
        /// `taps` of `(x - input_zero) * weight`, requantised. A pixel's output may overwrite the
        /// input of a pixel that is at least the tiling's `pixels` earlier.
        ///
        /// # Safety
        /// There must be at least one pixel, and at least the tiling's `min_channels`. One byte for
        /// each channel must be readable at each tap, in the weights and in each pixel's run of
        /// `input`. The pixels must be writable at `output`.
        unsafe fn pixels(
            filters: &DepthwiseFilters<'_>,
            taps: &[Tap],
            input: Runs,
            pixels: usize,
            output: *mut i8,
        ) requires [
            pixels > 0,
            filters.scales.len() >= Tiling::NATIVE.depthwise.min_channels,
            has_weights_at(filters, taps),
        ];
    }
}

/// Depthwise 3x3 convolution in a staging buffer. Used when the tiling has `has_depthwise_3x3`.
pub mod depthwise_3x3 {
    use crate::arch::preconditions::{are_apart, has_nine_taps, is_band};
    use crate::int8::depthwise_3x3::Band;
    use crate::int8::operands::{DepthwiseFilters, Runs};

    declare! { depthwise_3x3:
        /// Filters `lanes` channels, starting at `first`, in place. The window whose first tap is at
        /// column `x` of a line stores its output at column `x + 2` of the same line.
        ///
        /// # Safety
        /// The filters must have nine taps and those channels, and `lanes` must be from 1 to 4. The
        /// band must not be empty, and its windows must lie inside `stage`.
        unsafe fn filter(
            filters: &DepthwiseFilters<'_>,
            first: usize,
            lanes: usize,
            band: &Band,
            stage: *mut i8,
        ) requires [
            matches!(lanes, 1..=4),
            first + lanes <= filters.scales.len(),
            has_nine_taps(filters, band),
            is_band(band),
        ];

        /// Copies `count` runs of four bytes.
        ///
        /// # Safety
        /// The runs of `from` must be readable, and those of `to` writable. They must not overlap.
        unsafe fn copy_quads(from: Runs, to: Runs, count: usize)
            requires [are_apart(from, to, count, 4, 1)];
    }
}

/// A matrix times a vector, added to 32-bit sums. The vector is first *prepared*: converted to the
/// back end's own format, once for all rows.
pub mod matvec {
    use crate::arch::preconditions::{MATVEC, is_product, is_product_i16};
    use crate::int8::operands::{Matrix, Scales};

    declare! { matvec:
        /// Prepares `values - zero_point` in `vector`, which has the tiling's `vector_words`.
        fn prepare(values: &[i8], zero_point: i8, vector: &mut [u32])
            requires [vector.len() == (MATVEC.vector_words)(values.len())];

        /// Prepares `values` in `vector`, which has the tiling's `vector_i16_words`.
        fn prepare_i16(values: &[i16], vector: &mut [u32])
            requires [vector.len() == (MATVEC.vector_i16_words)(values.len())];

        /// Adds the dot product of each row with a vector from [`prepare`] to the row's sum.
        ///
        /// # Safety
        /// `vector` must have the size for the matrix's depth. There must be one sum for each row.
        unsafe fn accumulate(matrix: Matrix<'_>, vector: &[u32], sums: &mut [i32])
            requires [is_product(matrix, vector, sums)];

        /// The same as [`accumulate`], for a vector from [`prepare_i16`].
        ///
        /// # Safety
        /// As for [`accumulate`].
        unsafe fn accumulate_i16(matrix: Matrix<'_>, vector: &[u32], sums: &mut [i32])
            requires [is_product_i16(matrix, vector, sums)];

        /// Requantises `sums` to int8. They include their biases, and belong to the channels that
        /// start at `first`. If `scales` has one channel, all sums use it.
        fn requantize(sums: &[i32], scales: &Scales<'_>, first: usize, output: &mut [i8])
            requires [
                output.len() >= sums.len(),
                scales.len() == 1 || first + sums.len() <= scales.len(),
            ];
    }
}

/// A small contiguous matrix times a prepared vector. It overwrites the sums. A recurrent cell makes
/// many such calls, so the cost of a call matters as much as the cost of a weight.
pub mod gemv {
    use crate::arch::preconditions::{is_contiguous, is_product, is_product_i16};
    use crate::int8::operands::Matrix;

    declare! { gemv:
        /// Sets each sum to the dot product of its row with a vector from `matvec::prepare`.
        ///
        /// # Safety
        /// As for `matvec::accumulate`, and the matrix's stride must equal its depth.
        unsafe fn multiply(matrix: Matrix<'_>, vector: &[u32], sums: &mut [i32])
            requires [is_product(matrix, vector, sums), is_contiguous(matrix)];

        /// The same as [`multiply`], for a vector from `matvec::prepare_i16`.
        ///
        /// # Safety
        /// As for [`multiply`].
        unsafe fn multiply_i16(matrix: Matrix<'_>, vector: &[u32], sums: &mut [i32])
            requires [is_product_i16(matrix, vector, sums), is_contiguous(matrix)];
    }
}

/// An LSTM's input weights times a few frames, in one pass over the weights.
pub mod batch {
    use crate::arch::preconditions::{MATVEC, is_contiguous, is_multiplier};
    use crate::int8::operands::{InputGate, Matrix};

    declare! { batch:
        /// Prepares each row of `frames`, minus `zero_point`, in `batch`, which has the tiling's
        /// `batch_words`.
        fn prepare(frames: Matrix<'_>, zero_point: i8, batch: &mut [u32])
            requires [
                frames.rows() == MATVEC.batch,
                batch.len() == (MATVEC.batch_words)(frames.depth()),
            ];

        /// Does `lstm::start` for one gate of each frame in `batch`. Frame `f` goes to `values`,
        /// starting at `f * step`. `sums` is scratch.
        ///
        /// # Safety
        /// `batch` must hold the tiling's `batch` frames, of the weights' depth, and have exactly
        /// the size for that. The weights must be contiguous, with at least two rows and a bias for
        /// each. If the tiling has `has_few_inputs_lstm`, the depth must be at least four. `sums`
        /// and `values` must have an element for each row of each frame.
        unsafe fn start_gate(
            gate: &InputGate<'_>,
            batch: &[u32],
            sums: &mut [i32],
            values: &mut [i16],
            step: usize,
        ) requires [
            batch.len() == (MATVEC.batch_words)(gate.weights.depth()),
            is_contiguous(gate.weights),
            gate.weights.rows() >= 2 && gate.biases.len() == gate.weights.rows(),
            gate.weights.depth() >= 4 || !MATVEC.has_few_inputs_lstm,
            sums.len() >= MATVEC.batch * gate.weights.rows(),
            step >= gate.weights.rows(),
            values.len() >= (MATVEC.batch - 1) * step + gate.weights.rows(),
            is_multiplier(gate.multiplier),
        ];
    }
}

/// Biases.
pub mod sums {
    use crate::arch::preconditions::is_product;
    use crate::int8::operands::Matrix;

    declare! { sums:
        /// Copies the biases to the sums. If there are fewer biases than sums, it stores zeros.
        fn start(biases: &[i32], sums: &mut [i32]);

        /// Sets each sum to its bias plus the dot product of its row with a prepared vector.
        ///
        /// # Safety
        /// As for `matvec::accumulate`, and there must be one bias for each sum.
        unsafe fn biased_products(
            biases: &[i32],
            matrix: Matrix<'_>,
            vector: &[u32],
            sums: &mut [i32],
        ) requires [is_product(matrix, vector, sums), biases.len() == sums.len()];

        /// Adds `factor` times the sum of each row's weights to that row's sum. This folds a zero
        /// point into the biases.
        fn add_totals(matrix: Matrix<'_>, factor: i32, sums: &mut [i32]);
    }
}

/// One output pixel of a pooling layer. The output may overlap the window if it starts no later.
pub mod pool {
    use crate::arch::preconditions::has_pixels;
    use crate::int8::operands::PoolWindow;

    declare! { pool:
        /// Stores the maximum of each channel.
        ///
        /// # Safety
        /// The window must be readable and not empty. One byte for each channel must be writable at
        /// `output`.
        unsafe fn max(window: &PoolWindow, output: *mut i8)
            requires [has_pixels(window)];

        /// Stores the mean of each channel, with halves rounded away from zero.
        ///
        /// # Safety
        /// As for [`max`].
        unsafe fn average(window: &PoolWindow, output: *mut i8)
            requires [has_pixels(window)];
    }
}

/// ADD of two int8 tensors of the same shape.
pub mod add {
    use crate::int8::Requantize;
    use crate::int8::add::Add;

    declare! { add:
        /// Stores [`Add::apply`] of each pair. The output may overlap an input if it starts no later.
        ///
        /// # Safety
        /// `len` values must be readable at `coarse` and `fine`, and writable at `output`.
        unsafe fn add(add: &Add, coarse: *const i8, fine: *const i8, output: *mut i8, len: usize)
            requires [
                Requantize::SHIFTS.contains(&(add.fine.shift as i32)),
                Requantize::SHIFTS.contains(&(add.output.shift as i32)),
            ];
    }
}

/// The gates of an integer LSTM. [`gates`](crate::recurrent::lstm::gates) defines the results. Each
/// element-wise function stops at the end of its shortest slice.
pub mod lstm {
    use crate::arch::preconditions::{
        has_usable_biases, is_below_half, is_contiguous, is_multiplier, is_product, is_product_i16,
    };
    use crate::fixed::Multiplier;
    use crate::int8::operands::RecurrentGate;
    use crate::recurrent::lstm::gates::{CELL_POWERS, CellUpdate, GateActivation, HiddenUpdate};
    use crate::unary::Integer;

    declare! { lstm:
        /// Rescales the input's sums to Q3.12, and stores them in `gate`.
        fn start(sums: &[i32], by: Multiplier, gate: &mut [i16])
            requires [is_multiplier(by)];

        /// Rescales the hidden state's sums, adds them to `gate`, and applies the activation.
        fn finish(sums: &[i32], by: Multiplier, activation: GateActivation, gate: &mut [i16])
            requires [is_multiplier(by)];

        /// Multiplies the gate's weights by a hidden state from `matvec::prepare`, and does
        /// [`finish`] with the result. `sums` is scratch.
        ///
        /// # Safety
        /// The weights must be contiguous, and have the depth of `hidden`. `sums` and `values` must
        /// have one element for each row. There must be no biases, or one for each row if the
        /// tiling has `wants_folded_bias`.
        unsafe fn finish_gate(
            gate: &RecurrentGate<'_>,
            hidden: &[u32],
            sums: &mut [i32],
            values: &mut [i16],
        ) requires [
            is_product(gate.weights, hidden, sums),
            is_contiguous(gate.weights),
            values.len() == sums.len(),
            has_usable_biases(gate),
            is_multiplier(gate.multiplier),
        ];

        /// The same as [`finish_gate`], for a hidden state from `matvec::prepare_i16`, with the
        /// rounding of [`Multiplier::apply_wide`].
        ///
        /// # Safety
        /// As for [`finish_gate`], with no biases. The depth must be at most 511.
        unsafe fn finish_gate_i16(
            gate: &RecurrentGate<'_>,
            hidden: &[u32],
            sums: &mut [i32],
            values: &mut [i16],
        ) requires [
            is_product_i16(gate.weights, hidden, sums),
            is_contiguous(gate.weights),
            values.len() == sums.len(),
            gate.biases.is_empty(),
            gate.weights.depth() <= 511,
            is_multiplier(gate.multiplier),
        ];

        /// Computes the new cell state from the input gate, the forget gate and the candidate.
        fn update_cell(constants: &CellUpdate, gates: [&[i16]; 3], cell: &mut [i16])
            requires [is_below_half(constants.admitted)];

        /// Computes the new hidden state from the output gate. `T` is `i8` or `i16`.
        fn update_hidden<T: Integer>(
            constants: &HiddenUpdate,
            output: &[i16],
            cell: &[i16],
            hidden: &mut [T],
        ) requires [is_below_half(constants.hidden), CELL_POWERS.contains(&constants.cell_power)];
    }
}

/// A float matrix times a vector.
pub mod float {
    declare! { float:
        /// Adds the dot product of each row of `weights` with `vector` to the row's sum. A back end
        /// may add the terms in any order.
        fn accumulate(weights: &[f32], vector: &[f32], sums: &mut [f32]);
    }
}

/// The audio front end. A function that takes pointers reads each input before it writes that
/// output, so the output may start at the input or before it. Each pointer must be aligned for its
/// type.
pub mod signal {
    use crate::arch::preconditions::is_radix_4_pass;
    use crate::signal::butterfly::Twiddle;
    use crate::signal::fft::Complex;

    declare! { signal:
        /// Multiplies each sample by its weight, shifts right by less than 32, and saturates.
        ///
        /// # Safety
        /// There must be a sample and an output for each weight.
        unsafe fn window(samples: *const i16, weights: &[i16], shift: u32, output: *mut i16)
            requires [shift < 32, samples.is_aligned(), output.is_aligned()];

        /// The bitwise OR of the samples' magnitudes.
        fn magnitude_bits(samples: &[i16]) -> u16;

        /// Shifts each sample left by less than 16, wrapping.
        ///
        /// # Safety
        /// There must be `len` samples and outputs.
        unsafe fn shift_left(samples: *const i16, shift: u32, output: *mut i16, len: usize)
            requires [shift < 16, samples.is_aligned(), output.is_aligned()];

        /// A radix-4 pass of the 16-bit FFT. `twiddles` has a run for each of the butterflies' last
        /// three inputs, as long as the span. It is empty for a span of one. The span and the number
        /// of bins are powers of two.
        fn radix_4(bins: &mut [u32], twiddles: &[Twiddle])
            requires [is_radix_4_pass(bins.len(), twiddles.len())];

        /// The same for the 32-bit FFT.
        fn radix_4_wide(bins: &mut [Complex<i32>], twiddles: &[Twiddle])
            requires [is_radix_4_pass(bins.len(), twiddles.len())];

        /// The last pass of the 16-bit FFT, over all bins but the first and the last. There is a
        /// twiddle factor for each bin up to the middle one.
        fn split(bins: &mut [u32], twiddles: &[Twiddle])
            requires [twiddles.len().is_power_of_two(), bins.len() + 1 == 2 * twiddles.len()];

        /// Writes the squared magnitude of each bin.
        ///
        /// # Safety
        /// There must be `len` bins and outputs.
        unsafe fn energy(bins: *const Complex<i16>, output: *mut u32, len: usize)
            requires [bins.is_aligned(), output.is_aligned()];

        /// The dot products of `values` with two rows of weights, which are as long.
        fn weigh(values: &[i32], weights: [&[i16]; 2]) -> [i64; 2];

        /// Writes [`scaled_log`](crate::signal::filter_bank::scaled_log) of each value. `shift` is
        /// less than 32.
        ///
        /// # Safety
        /// There must be `len` values and outputs.
        unsafe fn scaled_logs(values: *const u32, shift: u32, scale: u32, output: *mut i16, len: usize)
            requires [shift < 32, values.is_aligned(), output.is_aligned()];
    }
}
