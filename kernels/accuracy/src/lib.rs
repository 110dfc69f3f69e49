//! Measures the functions of `goldcrest_kernels::math` against `libm`'s `f64` ones.
//!
//! This is not part of xtask because trying every input needs a release build, which is quick only
//! for a crate with few dependencies.

use goldcrest_kernels::math;

const SIGN_BIT: u32 = 1 << 31;
/// The magnitudes are measured in bands of a quarter of an octave.
const BAND_BITS: u32 = 21;
const BANDS: u32 = SIGN_BIT >> BAND_BITS;

/// A function under test.
pub struct Function {
    /// Its name in `goldcrest_kernels::math`.
    pub name: &'static str,
    /// The error that its documentation promises, in ULP.
    pub bound: f64,
    ours: fn(f32) -> f32,
    exact: fn(f64) -> f64,
    /// `f(-x) / f(x)`, if that is constant.
    symmetry: Option<f32>,
}

/// Every `f32` function.
pub const FUNCTIONS: [Function; 8] = [
    Function::new("tanh", 1.0, math::tanh, libm::tanh, Some(-1.0)),
    Function::new("atanh", 1.0, math::atanh, libm::atanh, Some(-1.0)),
    Function::new("exp", 1.0, math::exp, libm::exp, None),
    Function::new("logistic", 2.5, math::logistic, |x| 1.0 / (1.0 + libm::exp(-x)), None),
    Function::new("sinh", 2.0, math::sinh, libm::sinh, Some(-1.0)),
    Function::new("cosh", 2.0, math::cosh, libm::cosh, Some(1.0)),
    Function::new("asinh", 2.0, math::asinh, libm::asinh, Some(-1.0)),
    Function::new(
        "acosh",
        2.5,
        math::acosh,
        |x| if x < 1.0 { f64::NAN } else { libm::acosh(x) },
        None,
    ),
];

/// The worst error among some inputs.
#[derive(Clone, Copy, Debug, Default)]
pub struct Worst {
    /// The error.
    pub ulp: f64,
    /// The input that has it.
    pub at: f32,
}

impl Worst {
    /// The worst of them all.
    pub fn of(all: impl IntoIterator<Item = Self>) -> Self {
        all.into_iter().reduce(|a, b| if b.ulp > a.ulp { b } else { a }).unwrap_or_default()
    }
}

impl Function {
    const fn new(
        name: &'static str,
        bound: f64,
        ours: fn(f32) -> f32,
        exact: fn(f64) -> f64,
        symmetry: Option<f32>,
    ) -> Self {
        Self { name, bound, ours, exact, symmetry }
    }

    /// The function with this name.
    pub fn named(name: &str) -> Option<&'static Self> {
        FUNCTIONS.iter().find(|function| function.name == name)
    }

    /// The worst error in each band of magnitudes, from zero to NaN, over every `f32`.
    pub fn survey(&self) -> impl Iterator<Item = Worst> {
        (0..BANDS).map(|band| {
            let magnitudes = band << BAND_BITS..(band + 1) << BAND_BITS;
            Worst::of(magnitudes.map(|bits| self.error(f32::from_bits(bits))))
        })
    }

    /// Its row in the table of docs/math.md.
    pub fn row(&self, worst: Worst) -> String {
        format!("| `{}` | {:.4} | {} | {} |\n", self.name, worst.ulp, worst.at, self.bound)
    }

    /// The worse of the errors at `x` and `-x`.
    #[inline]
    pub fn error(&self, x: f32) -> Worst {
        let exact = (self.exact)(x.into());
        let mirrored = match self.symmetry {
            Some(factor) => exact * f64::from(factor),
            None => (self.exact)((-x).into()),
        };
        let worst = |at, exact| Worst { ulp: ulp_error((self.ours)(at), exact), at };
        Worst::of([worst(x, exact), worst(-x, mirrored)])
    }
}

/// How far `ours` is from `exact`, in steps between the `f32` values around `exact`. A wrong sign,
/// NaN or infinity is infinitely far.
#[inline]
fn ulp_error(ours: f32, exact: f64) -> f64 {
    let nearest = exact as f32;
    if ours.is_nan() || exact.is_nan() {
        return if ours.is_nan() == exact.is_nan() { 0.0 } else { f64::INFINITY };
    }
    if nearest.is_infinite() || ours.is_sign_negative() != exact.is_sign_negative() {
        return if ours.to_bits() == nearest.to_bits() { 0.0 } else { f64::INFINITY };
    }
    let exponent = ((exact.abs().to_bits() >> 52) as i64 - 1023).max(-126);
    let steps_per_unit = f64::from_bits(((1023 + 23 - exponent) as u64) << 52);
    (f64::from(ours) - exact).abs() * steps_per_unit
}

/// The name, the worst error in LSB and its input, for `tanh_i16` and `atanh_i16`. The exact value
/// saturates as the result must.
pub fn fixed_point() -> [(&'static str, f64, i16); 2] {
    let worst = |name, ours: fn(i16) -> i16, exact: fn(f64) -> f64, least: f64| {
        let error = |x: i16| (f64::from(ours(x)) - exact(x.into()).clamp(least, 32767.0)).abs();
        let errors = (i16::MIN..=i16::MAX).map(|x| (name, error(x), x));
        errors.max_by(|a, b| a.1.total_cmp(&b.1)).unwrap_or_default()
    };
    [
        worst("tanh_i16", math::tanh_i16, |x| libm::tanh(x / 4096.0) * 32768.0, -32767.0),
        worst("atanh_i16", math::atanh_i16, |x| libm::atanh(x / 32768.0) * 4096.0, -32768.0),
    ]
}

#[cfg(test)]
mod tests {
    use super::*;

    const MANUAL: &str = include_str!("../../../docs/math.md");

    /// Both ends of every band, where the pieces meet, and a seeded sample from inside each.
    fn sample() -> impl Iterator<Item = f32> {
        let mut random = fastrand::Rng::with_seed(1);
        let inside: Vec<_> = (0..254).map(|_| random.u32(..1 << BAND_BITS)).collect();
        let offsets = [inside, vec![0, (1 << BAND_BITS) - 1]].concat();
        (0..BANDS)
            .flat_map(move |band| offsets.clone().into_iter().map(move |at| band << BAND_BITS | at))
            .map(f32::from_bits)
    }

    /// The function's first row in the manual, which is in the table of errors.
    fn published_row(name: &str) -> &'static str {
        let start = format!("| `{name}` |");
        MANUAL.split_inclusive('\n').find(|line| line.starts_with(&start)).unwrap()
    }

    /// The error that the function has now at the input that the manual gives as its worst.
    fn published_worst(function: &Function) -> Worst {
        let at = published_row(function.name).split(" | ").nth(2).unwrap();
        function.error(at.parse().unwrap())
    }

    #[test]
    fn the_worst_inputs_have_their_published_errors() {
        for function in &FUNCTIONS {
            let worst = published_worst(function);
            assert_eq!(function.row(worst), published_row(function.name));
            assert!(worst.ulp <= function.bound, "{}: {worst:?}", function.name);
        }
    }

    #[test]
    fn no_input_of_a_sample_is_worse_than_the_published_worst() {
        for function in &FUNCTIONS {
            let worst = Worst::of(sample().map(|x| function.error(x)));
            assert!(worst.ulp <= published_worst(function).ulp, "{}: {worst:?}", function.name);
        }
    }

    #[test]
    fn the_fixed_point_errors_are_those_published() {
        for (name, error, at) in fixed_point() {
            assert!(error < 1.0, "{name}: {error}");
            let cells = format!("| {error:.4} LSB | {at} |");
            assert!(published_row(name).contains(&cells), "{name}: {cells}");
        }
    }

    #[test]
    fn the_measure_sees_each_kind_of_error() {
        assert_eq!(ulp_error(1.0f32.next_up(), 1.0), 1.0);
        assert_eq!(ulp_error(f32::from_bits(3), 0.0), 3.0);
        for (ours, exact) in [(0.0, -0.0), (f32::NAN, 1.0), (1.0, f64::NAN), (f32::MAX, 1e39)] {
            assert_eq!(ulp_error(ours, exact), f64::INFINITY);
        }
    }
}
