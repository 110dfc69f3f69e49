//! The two-dimensional Fourier transform of a real image: first of each row, then of each column.

use super::fft::{Complex, Fft};
use crate::slices::rows_mut;
use bytemuck::{Pod, Zeroable};

/// The sizes of a transform. The image is cropped, or padded with zeros, to the transform's size.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Rfft2d {
    /// The rows and columns of the image.
    pub image: [u32; 2],
    /// The rows and columns of the transform: powers of two.
    pub lengths: [u32; 2],
}

impl Rfft2d {
    /// The bins of one row.
    pub fn row_bins(&self) -> u32 {
        self.lengths[1] / 2 + 1
    }

    /// The lengths of the cosine tables, for the columns and for the rows. Zero if none is needed.
    pub fn table_lens(&self) -> [usize; 2] {
        // A complex transform uses the table of a real one that is twice as long.
        [2 * self.lengths[0], self.lengths[1]]
            .map(|samples| if samples < 4 { 0 } else { samples as usize / 4 + 1 })
    }

    /// Transforms each image. `column` is scratch for one column of bins, unless there is one row.
    /// Returns `None` if a slice has the wrong length.
    pub fn run(
        &self,
        [column_cosines, row_cosines]: [&[f32]; 2],
        images: &[f32],
        spectra: &mut [Complex<f32>],
        column: &mut [Complex<f32>],
    ) -> Option<()> {
        let [height, width] = self.image.map(|len| len as usize);
        let (rows, row_bins) = (self.lengths[0] as usize, self.row_bins() as usize);
        for (index, spectrum) in rows_mut(spectra, rows * row_bins).enumerate() {
            for (row, bins) in rows_mut(spectrum, row_bins).enumerate() {
                if row < height {
                    let samples = images.get((index * height + row) * width..)?.get(..width)?;
                    transform_row(row_cosines, samples, bins)?;
                } else {
                    bins.fill([0.0; 2]);
                }
            }
            if rows > 1 {
                let fft = Fft::new(column_cosines)?;
                for bin in 0..row_bins {
                    fft.forward_complex(|row| spectrum.get(row * row_bins + bin).copied(), column)?;
                    for (bins, value) in rows_mut(spectrum, row_bins).zip(&*column) {
                        *bins.get_mut(bin)? = *value;
                    }
                }
            }
        }
        Some(())
    }
}

fn transform_row(cosines: &[f32], samples: &[f32], bins: &mut [Complex<f32>]) -> Option<()> {
    let sample = |index: usize| samples.get(index).copied().unwrap_or(0.0);
    match bins {
        // `Fft` needs four samples or more.
        [only] => *only = [sample(0), 0.0],
        [sum, difference] => {
            (*sum, *difference) = ([sample(0) + sample(1), 0.0], [sample(0) - sample(1), 0.0]);
        }
        _ => Fft::new(cosines)?.forward(samples, bins)?,
    }
    Some(())
}
