//! The largest elements of each row.

use super::Number;
use crate::slices::{rows, rows_mut};
use crate::unary::Integer;
use core::mem::swap;

/// For each row of `width` elements, writes the `k` largest and their indices, in descending order.
/// Equal elements keep their order, and NaN comes last.
pub fn top_k<T: Number, I: Integer>(
    input: &[T],
    [width, k]: [usize; 2],
    values: &mut [T],
    positions: &mut [I],
) {
    if k > width {
        return;
    }
    let outputs = rows_mut(values, k).zip(rows_mut(positions, k));
    for (row, (values, mut heap)) in rows(input, width).zip(outputs) {
        let value = |position: I| row.get(position.into() as usize).copied().unwrap_or(T::ZERO);
        let is_number = |x: T| x.partial_cmp(&x).is_some();
        let is_better = |a: I, b: I| {
            let (x, y) = (value(a), value(b));
            let order = x.partial_cmp(&y).unwrap_or_else(|| is_number(x).cmp(&is_number(y)));
            order.then(b.into().cmp(&a.into())).is_gt()
        };
        // The indices form a heap of the best `k` so far, with the worst at the root.
        heap.iter_mut().zip(0..).for_each(|(entry, position)| *entry = I::saturate(position));
        (0..k).rev().for_each(|at| sift_down(heap, at, &is_better));
        for position in (k..width).map(|position| I::saturate(position as i32)) {
            if let Some(worst) = heap.first_mut().filter(|worst| is_better(position, **worst)) {
                *worst = position;
                sift_down(heap, 0, &is_better);
            }
        }
        for slot in values.iter_mut().rev() {
            let Some(last) = heap.split_off_last_mut() else { break };
            if let Some(worst) = heap.first_mut() {
                swap(worst, last);
            }
            *slot = value(*last);
            sift_down(heap, 0, &is_better);
        }
    }
}

/// Moves an entry down the heap until it is no better than its children.
fn sift_down<I: Copy>(heap: &mut [I], mut at: usize, is_better: &dyn Fn(I, I) -> bool) {
    while let Some(entry) = heap.get(at) {
        let children = heap.iter().enumerate().skip(2 * at + 1).take(2);
        let (worst, _) =
            children.fold((at, entry), |a, b| if is_better(*a.1, *b.1) { b } else { a });
        let Some([parent, .., child]) = heap.get_mut(at..worst + 1) else { return };
        swap(parent, child);
        at = worst;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::vec::Vec;

    #[test]
    fn it_is_the_head_of_a_stable_sort() {
        let row = Vec::from_iter(
            (0..40).map(|i| if i % 9 == 1 { f32::NAN } else { (i * 7 % 11) as f32 }),
        );
        let mut sorted = Vec::from_iter(0..40i32);
        sorted.sort_by_key(|&i| if row[i as usize].is_nan() { 1 } else { -row[i as usize] as i32 });
        for k in 1..=40 {
            let (mut values, mut positions) = (std::vec![0.0; k], std::vec![0; k]);
            top_k(&row, [40, k], &mut values, &mut positions);
            assert_eq!(positions, sorted[..k]);
            assert!(
                values.iter().zip(positions).all(|(x, i)| x.total_cmp(&row[i as usize]).is_eq())
            );
        }
    }
}
