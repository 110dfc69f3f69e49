//! A float matrix times a vector.

/// Rows that share each load of the vector, and whose sums an FPU can work on at once.
const ROWS: usize = 4;

/// Adds the product of each row of `weights` with `vector` to its sum. A back end may add the terms
/// in any order.
pub fn accumulate(weights: &[f32], vector: &[f32], sums: &mut [f32]) {
    let depth = vector.len().max(1);
    let mut rows = weights.chunks_exact(depth);
    for sums in sums.chunks_mut(ROWS) {
        // A short block takes its first row again.
        let Some(first) = rows.next() else { return };
        let block = [
            first,
            rows.next().unwrap_or(first),
            rows.next().unwrap_or(first),
            rows.next().unwrap_or(first),
        ];
        sums.iter_mut().zip(products(block, vector)).for_each(|(sum, product)| *sum += product);
    }
}

#[inline(always)]
fn products(rows: [&[f32]; ROWS], vector: &[f32]) -> [f32; ROWS] {
    let (quads, rest) = vector.as_chunks::<4>();
    let rows = rows.map(|row| row[..vector.len()].as_chunks::<4>());
    let mut sums = [0.0; ROWS];
    for (index, quad) in quads.iter().enumerate() {
        for (sum, (row, _)) in sums.iter_mut().zip(rows) {
            *sum = row[index].iter().zip(quad).fold(*sum, |sum, (w, x)| sum + w * x);
        }
    }
    for (index, x) in rest.iter().enumerate() {
        sums.iter_mut().zip(rows).for_each(|(sum, (_, row))| *sum += row[index] * x);
    }
    sums
}
