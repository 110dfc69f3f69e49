//! Judging an output.

use anyhow::{Result, bail, ensure};

use crate::tensor::{Element, Tensor};

/// An element may be off by `atol + rtol * |want|`.
#[derive(Clone, Copy, Default)]
pub struct Tolerance {
    pub atol: f64,
    pub rtol: f64,
}

impl Tolerance {
    fn accepts(self, got: Element, want: Element) -> bool {
        let (error, want) = match (got, want) {
            _ if got == want => return true,
            (Element::Integer(got), Element::Integer(want)) => ((got - want) as f64, want as f64),
            (Element::Float(got), Element::Float(want)) if want.is_finite() => (got - want, want),
            (Element::Float(got), Element::Float(want)) => return got.is_nan() && want.is_nan(),
            _ => return false,
        };
        error.abs() <= self.atol + self.rtol * want.abs()
    }
}

/// Fails, naming the first element that differs, unless `got` is `want` within `tolerance`.
pub fn compare(got: &Tensor, want: &Tensor, tolerance: Tolerance) -> Result<()> {
    // NumPy has no bfloat16, so a case stores its bits.
    if (got.dtype.as_str(), want.dtype.as_str()) == ("bfloat16", "uint16") {
        return compare(got, &Tensor { dtype: got.dtype.clone(), ..want.clone() }, tolerance);
    }
    ensure!(got.dtype == want.dtype, "its type is {}, not {}", got.dtype, want.dtype);
    ensure!(got.shape == want.shape, "its shape is {:?}, not {:?}", got.shape, want.shape);
    let (got, want) = (got.elements()?, want.elements()?);
    ensure!(got.len() == want.len(), "it has {} elements, not {}", got.len(), want.len());
    let mut wrong = (0..got.len()).filter(|&i| !tolerance.accepts(got[i], want[i]));
    if let Some(first) = wrong.next() {
        let (count, all) = (wrong.count() + 1, got.len());
        bail!("element {first} is {}, not {} ({count} of {all} differ)", got[first], want[first]);
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use Element::{Float, Integer};

    #[test]
    fn a_tolerance_does_not_excuse_infinity_or_nan() {
        let loose = Tolerance { atol: 0.5, rtol: 0.1 };
        assert!(loose.accepts(Float(11.5), Float(10.0)));
        assert!(!loose.accepts(Float(11.6), Float(10.0)));
        assert!(loose.accepts(Float(f64::NAN), Float(f64::NAN)));
        assert!(loose.accepts(Float(f64::INFINITY), Float(f64::INFINITY)));
        assert!(!loose.accepts(Float(1.0), Float(f64::INFINITY)));
        assert!(!loose.accepts(Float(f64::NAN), Float(1.0)));
    }

    #[test]
    fn wide_integers_are_compared_exactly() {
        assert!(!Tolerance::default().accepts(Integer(1 << 62), Integer((1 << 62) + 1)));
    }

    #[test]
    fn the_first_differing_element_is_named() {
        let int8 =
            |bytes: [u8; 3]| Tensor { dtype: "int8".into(), shape: vec![3], bytes: bytes.into() };
        let error = compare(&int8([1, 255, 0]), &int8([1, 2, 3]), Tolerance::default());
        assert_eq!(error.unwrap_err().to_string(), "element 1 is -1, not 2 (2 of 3 differ)");
    }
}
