//! Indices that arrive as data.

use super::{Failure, row};
use bytemuck::{Pod, Zeroable};

/// Signed little-endian integers of two, four or eight bytes.
#[derive(Clone, Copy)]
pub struct Indices<'a> {
    /// Their bytes.
    pub bytes: &'a [u8],
    /// The bytes of each.
    pub size: u32,
}

impl Indices<'_> {
    /// One of them, saturated.
    pub fn get(&self, position: usize) -> Result<i32, Failure> {
        match *row(self.bytes, position, self.size as usize)? {
            [a, b] => Ok(i16::from_le_bytes([a, b]).into()),
            [a, b, c, d] => Ok(i32::from_le_bytes([a, b, c, d])),
            [a, b, c, d, e, f, g, h] => {
                let wide = i64::from_le_bytes([a, b, c, d, e, f, g, h]);
                Ok(wide.clamp(i32::MIN.into(), i32::MAX.into()) as i32)
            }
            _ => Err(Failure::Layout),
        }
    }

    /// One of them, which must be below `count`.
    pub fn below(&self, position: usize, count: u32) -> Result<usize, Failure> {
        let found = self.get(position)?;
        if (found as u32) < count {
            Ok(found as usize)
        } else {
            Err(Failure::Index { found, count })
        }
    }

    /// The row-major position, among `dims`, of the coordinates that start at `first`.
    pub fn flatten(&self, first: usize, dims: &[u32]) -> Result<usize, Failure> {
        dims.iter().enumerate().try_fold(0usize, |flat, (axis, &dim)| {
            let index = self.below(first.wrapping_add(axis), dim)?;
            Ok(flat.wrapping_mul(dim as usize).wrapping_add(index))
        })
    }
}

/// An axis along which an index places a window.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Slide {
    /// Which of the indices it is.
    pub position: u32,
    /// What is added to a negative index.
    pub wrap: u32,
    /// The greatest index at which the window fits.
    pub last: u32,
    /// The bytes from one index to the next.
    pub stride: u32,
}

/// What becomes of a window that does not fit.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Overhang {
    /// It is an error.
    Fails,
    /// It moves to the nearest place where it does.
    Clamps,
}

/// The offset of the window that `starts` place.
pub fn window_offset(
    slides: &[Slide],
    starts: Indices,
    overhang: Overhang,
) -> Result<u32, Failure> {
    slides.iter().try_fold(0u32, |offset, slide| {
        let found = starts.get(slide.position as usize)?;
        let start = if found < 0 { found.wrapping_add_unsigned(slide.wrap) } else { found };
        let nearest = (start.max(0) as u32).min(slide.last);
        if overhang == Overhang::Fails && nearest != start as u32 {
            return Err(Failure::Index { found, count: slide.last.wrapping_add(1) });
        }
        Ok(offset.wrapping_add(nearest.wrapping_mul(slide.stride)))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wide_index_does_not_wrap_into_range() {
        let indices = Indices { bytes: bytemuck::cast_slice(&[1i64 << 32, -1, 2]), size: 8 };
        assert_eq!(indices.below(0, 3), Err(Failure::Index { found: i32::MAX, count: 3 }));
        assert_eq!(indices.below(1, 3), Err(Failure::Index { found: -1, count: 3 }));
        assert_eq!(indices.below(2, 3), Ok(2));
    }

    #[test]
    fn a_window_wraps_then_fails_or_clamps() {
        let offset = |start: i32, overhang| {
            let slide = Slide { position: 0, wrap: 5, last: 3, stride: 10 };
            window_offset(&[slide], Indices { bytes: &start.to_le_bytes(), size: 4 }, overhang)
        };
        assert_eq!(offset(-2, Overhang::Fails), Ok(30));
        assert_eq!(offset(4, Overhang::Fails), Err(Failure::Index { found: 4, count: 4 }));
        assert_eq!([4, i32::MIN].map(|start| offset(start, Overhang::Clamps)), [Ok(30), Ok(0)]);
    }
}
