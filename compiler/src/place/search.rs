//! Looks for the order of items that gives the smallest scratch.

use fastrand::Rng;

use super::first_fit::FirstFit;
use super::{Item, Offsets};

/// The orders to start from, as a rank for each item.
const ORDERS: [fn(&Item) -> u64; 5] = [
    // Last first. This suits a chain of overlapping layers: each output lies just below its input.
    |_| 0,
    |item| (32 - item.size.leading_zeros()).into(),
    |item| item.size.into(),
    |item| (item.lifetime.last - item.lifetime.first) as u64,
    |item| (item.lifetime.last - item.lifetime.first + 1) as u64 * u64::from(item.size),
];

/// Lower is better. The fields are compared in this order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Cost {
    span: u32,
    /// The bytes of the outputs that overlap their inputs by other than their leads. A kernel may
    /// have to move such an output after it has made it, which takes time.
    moved_bytes: u64,
}

fn cost(items: &[Item], offsets: &[u32]) -> Cost {
    let placed = || items.iter().zip(offsets);
    let moved = |(input, &offset): (&Item, &u32)| {
        let (output, lead) = input.overlap?;
        let (gap, size) = (offset.checked_sub(offsets[output])?, items[output].size);
        (lead < gap && gap < size).then_some(u64::from(size))
    };
    Cost {
        span: placed().map(|(item, offset)| offset.saturating_add(item.size)).max().unwrap_or(0),
        moved_bytes: placed().filter_map(moved).sum(),
    }
}

/// Tries each of the orders, then makes small changes to the best and keeps those that are no worse.
pub(super) fn search(first_fit: FirstFit, work: usize) -> Offsets {
    let items = first_fit.items;
    let attempt = |ranks: &[u64]| {
        let offsets = first_fit.place(ranks);
        (cost(items, &offsets), offsets)
    };
    let starts = ORDERS.map(|rank| attempt(&items.iter().map(rank).collect::<Vec<_>>()));
    let (mut least, mut best) =
        starts.into_iter().min_by_key(|start| start.0).expect("five orders");

    // Taking the lowest offsets first gives that placement again, or a better one.
    let top = u64::from(least.span);
    let mut ranks: Vec<_> = best.iter().map(|&offset| top - u64::from(offset)).collect();
    let rng = &mut Rng::with_seed(0);
    for _ in 0..(work / first_fit.work.max(1)).min(4 * items.len().pow(2)) {
        // Neighbours often have to move together.
        let (mut changed, first) = (ranks.clone(), rng.u32(..items.len() as u32) as usize);
        for rank in changed[first..].iter_mut().take(rng.u8(1..=4).into()) {
            *rank = rng.u64(..=top);
        }
        let (cost, offsets) = attempt(&changed);
        if cost <= least {
            (ranks, least, best) = (changed, cost, offsets);
        }
    }
    best
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::program::Lifetime;

    #[test]
    fn an_output_is_moved_only_if_it_overlaps_its_input_by_other_than_the_lead() {
        let output = Item { size: 64, lifetime: Lifetime { first: 0, last: 0 }, overlap: None };
        let items = [Item { overlap: Some((1, 16)), ..output }, output];
        let moved = [16, 24, 56, 64].map(|gap| cost(&items, &[8 + gap, 8]).moved_bytes);
        assert_eq!(moved, [0, 64, 64, 0]);
    }
}
