//! The memory planner: gives each buffer an offset so that no live bytes are overwritten.
//!
//! Buffers are taken in some order and each goes to the lowest offset that is free during its
//! life. An output may cover the start of an input that dies in the same step, as far as its
//! kernel's lead allows. No order is best for every graph, so each of a few is tried.
//!
//! At build time, where there is no hurry, a seeded search then improves on the best of them.
//!
//! The time is linear in the number of buffers. Most lives are short, and such a buffer can only
//! meet its [`NEAR`] neighbours on either side and the long-lived ones. Of those the first
//! [`SHARING`] are placed exactly, and any more get room of their own.

use crate::plan::ALIGN;
use crate::workspace::stray;
use bytemuck::{Pod, Zeroable};
use core::ops::Range;

const NEAR: usize = 48;
const SHARING: usize = 64;
const UNPLACED: u32 = u32::MAX;

/// A block of scratch memory, and when it is live.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Buffer {
    pub size: u32,
    /// The times of its first and last use.
    pub first: u32,
    pub last: u32,
    pub offset: u32,
    /// How far before this buffer its heir must start, to overlap it.
    lead: u32,
    /// The output that may overlap it, if that is born as it dies.
    heir: u16,
    /// The number of buffers at its last use: later ones cannot meet it.
    horizon: u16,
}

impl Buffer {
    pub fn new(size: u32) -> Self {
        let size = size.next_multiple_of(ALIGN as u32);
        Self { size, first: u32::MAX, last: 0, offset: 0, lead: 0, heir: u16::MAX, horizon: 0 }
    }

    pub fn touch(&mut self, time: u32, buffer_count: u16) {
        (self.first, self.last) = (self.first.min(time), self.last.max(time));
        self.horizon = buffer_count;
    }

    pub fn bequeath(&mut self, heir: u32, lead: u32) {
        self.heir = heir as u16;
        self.lead = lead.checked_next_multiple_of(ALIGN as u32).unwrap_or(u32::MAX);
    }

    fn meets(&self, other: &Self) -> bool {
        self.first.max(other.first) <= self.last.min(other.last)
    }

    /// How far above this buffer, which is number `id`, `other` must start.
    fn reach(&self, id: usize, other: &Self) -> u32 {
        let inherits = usize::from(other.heir) == id && other.last == self.first;
        if inherits { other.lead.min(self.size) } else { self.size }
    }
}

#[cfg(feature = "host")]
impl Buffer {
    pub fn resize(&mut self, size: u32) {
        self.size = Self::new(size).size;
    }

    /// The most bytes that this buffer, which is number `id`, can share with `input`.
    pub fn overlap(&self, id: usize, input: &Self) -> u32 {
        input.size.min(self.size - self.reach(id, input))
    }

    /// Treats the steps at these times, which use this buffer, as one. They made the buffers below
    /// `horizon`, and what they allowed to overlap no longer may.
    pub fn merge_times(&mut self, times: core::ops::RangeInclusive<u32>, horizon: u16) {
        if times.contains(&self.last) {
            (self.last, self.heir) = (*times.start(), u16::MAX);
        }
        (self.first, self.horizon) = (self.first.min(*times.start()), self.horizon.max(horizon));
    }
}

/// Says how early a buffer is placed, from its number and size. Of two alike, the later goes first.
type Rank<'r> = &'r dyn Fn(usize, u32) -> u32;

const ORDERS: [Rank; 3] = [
    // Suits a chain of overlapping layers, where each output lies just below its input.
    &|_, _| 0,
    &|_, size| 32 - size.leading_zeros(),
    &|_, size| size,
];

/// The length of the `temporary` that [`place`] needs.
pub(crate) fn temporary_words(buffers: usize) -> usize {
    2 * buffers
}

/// Sets every offset, and returns the bytes that the buffers span, saturating.
pub(crate) fn place(buffers: &mut [Buffer], temporary: &mut [u64]) -> u32 {
    let (mut best, mut least) = (0, u32::MAX);
    for (index, rank) in ORDERS.into_iter().enumerate() {
        let span = place_in_order(buffers, temporary, rank);
        if span <= least {
            (best, least) = (index, span);
        }
    }
    if best + 1 < ORDERS.len() {
        place_in_order(buffers, temporary, ORDERS[best]);
    }
    least
}

/// As [`place`], then tries small changes to the order and keeps those that are no worse.
#[cfg(any(test, feature = "host"))]
pub(crate) fn place_patiently(buffers: &mut [Buffer], temporary: &mut [u64]) -> u32 {
    const PLACEMENTS: usize = 40_000;
    let plain = place(buffers, temporary);
    // Lower offsets first reproduces that placement, or betters it.
    let mut ranks: std::vec::Vec<u32> =
        buffers.iter().map(|b| plain.saturating_sub(b.offset)).collect();
    let (unsearched, mut seed) = ((plain, slack(buffers)), 1u64);
    let mut cost =
        |ranks: &[u32]| (place_in_order(buffers, temporary, &|id, _| ranks[id]), slack(buffers));
    let mut least = cost(&ranks);
    let mut random = |bound: usize| {
        seed = crate::hash::fnv1a(&[&seed.to_le_bytes()]);
        (seed >> 32) as usize % bound
    };
    for _ in 0..(PLACEMENTS / ranks.len().max(1)).min(ranks.len().pow(2)) {
        // Neighbours often have to move together.
        let (mut changed, first) = (ranks.clone(), random(ranks.len()));
        for rank in changed[first..].iter_mut().take(1 + random(4)) {
            *rank = random(plain as usize + 1) as u32;
        }
        let tried = cost(&changed);
        if tried <= least {
            (ranks, least) = (changed, tried);
        }
    }
    if least < unsearched { cost(&ranks).0 } else { place(buffers, temporary) }
}

/// The bytes of the outputs that overlap their inputs by other than their leads. A kernel may have
/// to move such an output after making it, so this decides between placements of one span.
#[cfg(any(test, feature = "host"))]
fn slack(buffers: &[Buffer]) -> u64 {
    let slack_of = |input: &Buffer| {
        let heir = buffers.get(usize::from(input.heir)).filter(|heir| heir.first == input.last)?;
        let gap = input.offset.checked_sub(heir.offset)?;
        (input.lead < gap && gap < heir.size).then_some(u64::from(heir.size))
    };
    buffers.iter().filter_map(slack_of).sum()
}

fn place_in_order(buffers: &mut [Buffer], temporary: &mut [u64], rank: Rank) -> u32 {
    let (queue, barred) = temporary.split_at_mut_checked(buffers.len()).unwrap_or_else(|| stray());
    // The first of its near neighbours that a buffer can meet.
    let mut earliest = 0;
    for (id, entry) in queue.iter_mut().enumerate() {
        let Some((before, [buffer, ..])) = buffers.split_at_mut_checked(id) else { break };
        let is_past =
            |at: usize, other: &Buffer| at + NEAR < id || usize::from(other.horizon) <= id;
        while before.get(earliest).is_some_and(|other| is_past(earliest, other)) {
            earliest += 1;
        }
        buffer.offset = UNPLACED;
        *entry = pack(rank(id, buffer.size), (id << 16 | earliest) as u32);
    }
    sort(queue);

    let (mut long_lived, mut span) = (0, 0u32);
    for position in (0..queue.len()).rev() {
        let entry = *nth(queue, position) as u32;
        let (id, earliest) = (entry as usize >> 16, usize::from(entry as u16));
        let horizon = usize::from(nth(buffers, id).horizon);
        let is_long = horizon > id + NEAR;
        if is_long && long_lived == SHARING {
            continue;
        }
        // The part of the queue that has been taken holds the long-lived buffers.
        let first_long = queue.len() - long_lived;
        let long = queue.get(first_long..).unwrap_or_default();
        let offset = lowest_free(buffers, id, earliest..horizon.max(id), long, barred);
        let buffer = nth(buffers, id);
        (buffer.offset, span) = (offset, span.max(offset.saturating_add(buffer.size)));
        if is_long {
            long_lived += 1;
            *nth(queue, first_long - 1) = id as u64;
        }
    }
    for buffer in buffers.iter_mut().filter(|buffer| buffer.offset == UNPLACED) {
        buffer.offset = span;
        span = span.saturating_add(buffer.size);
    }
    span
}

/// The lowest offset at which buffer `id` harms none of those that are placed and may meet it.
fn lowest_free(
    buffers: &mut [Buffer],
    id: usize,
    near: Range<usize>,
    long: &[u64],
    barred: &mut [u64],
) -> u32 {
    let (buffer, mut count) = (*nth(buffers, id), 0);
    for position in near.start..near.end + long.len() {
        let other_id = match long.get(position.wrapping_sub(near.end)) {
            None => position,
            Some(&other_id) if other_id < near.start as u64 => other_id as usize,
            Some(_) => continue,
        };
        let other = nth(buffers, other_id);
        if other.offset != UNPLACED && buffer.meets(other) {
            let start = (other.offset + 1).saturating_sub(buffer.reach(id, other));
            let end = other.offset.saturating_add(other.reach(other_id, &buffer));
            *nth(barred, count) = pack(start, end);
            count += 1;
        }
    }
    let barred = barred.get_mut(..count).unwrap_or_default();
    sort(barred);
    barred.iter().fold(0, |offset, &range| {
        if (range >> 32) as u32 <= offset { offset.max(range as u32) } else { offset }
    })
}

/// Indexing, in less flash.
#[inline(always)]
fn nth<T>(items: &mut [T], index: usize) -> &mut T {
    items.get_mut(index).unwrap_or_else(|| stray())
}

fn pack(high: u32, low: u32) -> u64 {
    u64::from(high) << 32 | u64::from(low)
}

/// Shell's sort: `core`'s costs kilobytes of flash and much stack.
fn sort(keys: &mut [u64]) {
    let mut gap = keys.len();
    while gap > 1 {
        gap = (gap / 3) | 1;
        for mut at in gap..keys.len() {
            while let Some([earlier, .., later]) = keys.get_mut(at.wrapping_sub(gap)..at + 1)
                && earlier > later
            {
                core::mem::swap(earlier, later);
                at -= gap;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use std::{vec, vec::Vec};

    /// A step that makes one buffer: its size, how far back its inputs are, and its lead if any.
    type Layer = (u32, Vec<usize>, Option<u32>);

    fn placed(layers: &[Layer]) -> (Vec<Buffer>, u32) {
        let mut buffers: Vec<Buffer> = Vec::new();
        for (id, (size, back, lead)) in layers.iter().enumerate() {
            buffers.push(Buffer::new(*size));
            let inputs: Vec<_> = back.iter().filter_map(|&back| id.checked_sub(back)).collect();
            for &used in inputs.iter().chain([&id]) {
                buffers[used].touch(id as u32, id as u16 + 1);
            }
            if let (Some(&input), Some(lead)) = (inputs.first(), lead) {
                buffers[input].bequeath(id as u32, *lead);
            }
        }
        let place = if layers.len() < 40 { place_patiently } else { place };
        let span = place(&mut buffers, &mut vec![0; temporary_words(layers.len())]);
        (buffers, span)
    }

    #[test]
    fn a_chain_of_overlapping_layers_needs_one_buffer_and_the_leads() {
        assert_eq!(placed(&vec![(8000, vec![1], Some(64)); 5]).1, 8000 + 4 * 64);
        assert_eq!(placed(&vec![(8000, vec![1], None); 5]).1, 2 * 8000);
    }

    fn layer() -> impl Strategy<Value = Layer> {
        let back = prop_oneof![3 => 1usize..4, 1 => 1usize..400];
        (1u32..200, prop::collection::vec(back, 1..4), prop::option::of(0u32..100))
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 60,
            rng_seed: RngSeed::Fixed(2),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        /// Plays the graph on a memory whose bytes name their writer.
        #[test]
        fn no_live_byte_is_overwritten(layers in prop::collection::vec(layer(), 1..600)) {
            let (buffers, span) = placed(&layers);
            let mut memory = vec![usize::MAX; span as usize];
            for (id, (size, back, lead)) in layers.iter().enumerate() {
                let output = buffers[id].offset..buffers[id].offset + size;
                for (position, input) in back.iter().filter_map(|&b| id.checked_sub(b)).enumerate() {
                    let at = buffers[input].offset..buffers[input].offset + layers[input].0;
                    prop_assert!(at.clone().all(|byte| memory[byte as usize] == input));
                    let is_first = position == 0 || buffers[input].heir == id as u16;
                    let leads = is_first && lead.is_some_and(|lead| output.start + lead <= at.start);
                    prop_assert!(leads || output.end <= at.start || at.end <= output.start);
                }
                memory[output.start as usize..output.end as usize].fill(id);
            }
        }
    }
}
