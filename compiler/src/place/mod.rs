//! Gives each buffer an offset, so that no live bytes are overwritten and the scratch is small.
//!
//! Buffers are taken in some order, and each goes to the lowest offset that is free during its
//! lifetime. No order is best for every model, so a few are tried, and a seeded search then
//! improves the best. The loader on a device does the same with fewer orders, no search, and a
//! limit on the long-lived buffers that share memory.

mod first_fit;
mod search;
mod sweep;
#[cfg(test)]
mod tests;

use crate::program::{Entry, Lifetime, Program};
use first_fit::FirstFit;

/// The work that the search may do for a whole model, in buffers and pairs of buffers visited.
const SEARCH_WORK: usize = 400_000;

/// A buffer to place.
#[derive(Clone, Copy, Debug)]
struct Item {
    size: u32,
    lifetime: Lifetime,
    /// The output that may overlap this input, and how far before it that must start.
    overlap: Option<(usize, u32)>,
}

/// An offset for each item.
type Offsets = Vec<u32>;

pub(crate) fn place(program: &mut Program) {
    let work = SEARCH_WORK / program.entries.len();
    for entry in &mut program.entries {
        let items = items(entry, program.keeps_inputs);
        let placed = entry.buffers.iter_mut().zip(&items).zip(offsets(&items, work));
        for ((buffer, item), offset) in placed {
            (buffer.size, buffer.offset) = (item.size, offset);
        }
    }
}

fn offsets(items: &[Item], work: usize) -> Offsets {
    match FirstFit::new(items) {
        Some(first_fit) => search::search(first_fit, work),
        None => sweep::sweep(items),
    }
}

/// An item for each buffer. That of an unused buffer is empty.
fn items(entry: &Entry, keeps_inputs: bool) -> Vec<Item> {
    let lifetimes = entry.lifetimes(keeps_inputs);
    let items = entry.buffers.iter().zip(&lifetimes).map(|(buffer, lifetime)| Item {
        size: if lifetime.is_some() { buffer.size } else { 0 },
        lifetime: lifetime.unwrap_or(Lifetime { first: 0, last: 0 }),
        overlap: None,
    });
    let mut items: Vec<_> = items.collect();
    for index in 0..entry.steps.len() {
        if let Some((input, output, lead)) = entry.overlap(index, &lifetimes) {
            items[input].overlap = Some((output, lead));
        }
    }
    items
}

/// The indices of the items that have bytes, by the time of their first use.
fn by_first_use(items: &[Item]) -> Vec<usize> {
    let mut order: Vec<_> = (0..items.len()).filter(|&id| items[id].size > 0).collect();
    order.sort_by_key(|&id| items[id].lifetime.first);
    order
}
