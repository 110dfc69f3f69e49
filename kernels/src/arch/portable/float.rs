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

/// Written out in full, because a firmware that is linked for size unrolls no loop.
#[inline(always)]
fn products([a, b, c, d]: [&[f32]; ROWS], vector: &[f32]) -> [f32; ROWS] {
    fn quads(values: &[f32]) -> impl Iterator<Item = [f32; 4]> {
        values.as_chunks().0.iter().copied()
    }
    let add = |sum: f32, w: [f32; 4], x: [f32; 4]| {
        sum + w[0] * x[0] + w[1] * x[1] + w[2] * x[2] + w[3] * x[3]
    };
    let mut s = [0.0; ROWS];
    for ((((x, a), b), c), d) in
        quads(vector).zip(quads(a)).zip(quads(b)).zip(quads(c)).zip(quads(d))
    {
        s = [add(s[0], a, x), add(s[1], b, x), add(s[2], c, x), add(s[3], d, x)];
    }
    for (at, x) in vector.iter().enumerate().skip(vector.len() & !3) {
        s = [s[0] + a[at] * x, s[1] + b[at] * x, s[2] + c[at] * x, s[3] + d[at] * x];
    }
    s
}
