//! The memory planner: gives each buffer an offset so that no live bytes are overwritten.
//!
//! Buffers are placed one at a time, each at the lowest offset that is free during its life. An
//! output may overlap an input whose last use is the same step, if it starts at least the kernel's
//! *lead* (a number of bytes) before that input. No order of placement is best for every graph, so
//! three are tried.
//!
//! The time is linear in the number of buffers. Most buffers are short-lived, and such a buffer can
//! conflict only with its `NEIGHBORS` on either side and with the long-lived buffers. The first
//! `MAX_SHARED_LONG_LIVED` long-lived buffers share memory as usual. Any more each get memory of
//! their own.

use crate::plan::ALIGN;
use bytemuck::{Pod, Zeroable};
use core::ops::Range;
use goldcrest_kernels::slices::sort_by_key;

/// A buffer is long-lived if more than this many buffers are created during its life.
const NEIGHBORS: usize = 48;
/// The most long-lived buffers that share memory with others.
const MAX_SHARED_LONG_LIVED: usize = 64;
const UNPLACED: u32 = u32::MAX;

/// A block of scratch memory, and when it is live.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Buffer {
    /// Its bytes, rounded up to the alignment.
    pub size: u32,
    /// The time of its first use.
    pub(crate) first: u32,
    /// The time of its last use.
    pub(crate) last: u32,
    /// Where it is in the scratch.
    pub offset: u32,
    /// How far before this buffer `overlapping_output` must start.
    lead: u32,
    /// The output that may overlap this buffer, provided that the step which writes the output is
    /// this buffer's last use.
    overlapping_output: u16,
    /// How many buffers existed at its last use. Later buffers are never live at the same time as
    /// it.
    buffers_at_last_use: u16,
}

impl Buffer {
    pub(crate) fn new(size: u32) -> Self {
        let size = size.next_multiple_of(ALIGN as u32);
        Self {
            size,
            first: u32::MAX,
            last: 0,
            offset: 0,
            lead: 0,
            overlapping_output: u16::MAX,
            buffers_at_last_use: 0,
        }
    }

    pub(crate) fn mark_live(&mut self, time: u32, buffer_count: u16) {
        (self.first, self.last) = (self.first.min(time), self.last.max(time));
        self.buffers_at_last_use = buffer_count;
    }

    pub(crate) fn allow_overlap(&mut self, output: u32, lead: u32) {
        self.overlapping_output = output as u16;
        self.lead = lead.checked_next_multiple_of(ALIGN as u32).unwrap_or(u32::MAX);
    }

    fn is_live_with(&self, other: &Self) -> bool {
        self.first.max(other.first) <= self.last.min(other.last)
    }

    /// The offsets at which this buffer would overwrite `other`, as a packed start and end.
    #[inline(never)]
    fn forbidden_offsets(&self, id: usize, other: &Self, other_id: usize) -> u64 {
        let start = (other.offset + 1).saturating_sub(self.min_distance(id, other));
        pack(start, other.offset.saturating_add(other.min_distance(other_id, self)))
    }

    /// How far above this buffer, which is number `id`, `other` must start.
    fn min_distance(&self, id: usize, other: &Self) -> u32 {
        let may_overlap = usize::from(other.overlapping_output) == id && other.last == self.first;
        if may_overlap { other.lead.min(self.size) } else { self.size }
    }
}

#[cfg(feature = "host")]
impl Buffer {
    /// The number of the output that may overlap this buffer, and how far before it that must start.
    pub fn overlap(&self) -> Option<(usize, u32)> {
        (self.overlapping_output != u16::MAX).then_some((self.overlapping_output.into(), self.lead))
    }
}

/// Gives a buffer's priority from its number and size. The highest is placed first, and among
/// equals the one created last.
type Priority<'r> = &'r dyn Fn(usize, u32) -> u32;

const ORDERS: [Priority; 3] = [
    // Suits a chain of overlapping layers, where each output lies just below its input.
    &|_, _| 0,
    &|_, size| 32 - size.leading_zeros(),
    &|_, size| size,
];

/// The length of the `temporary` that [`place`] needs.
pub(crate) fn temporary_words(buffers: usize) -> usize {
    2 * buffers
}

/// Sets every offset, and returns the bytes that the buffers span, saturating. `None` if
/// `temporary` is too short.
pub(crate) fn place(buffers: &mut [Buffer], temporary: &mut [u64]) -> Option<u32> {
    let (mut best, mut least) = (0, u32::MAX);
    for (index, priority) in ORDERS.into_iter().enumerate() {
        let span = place_in_order(buffers, temporary, priority)?;
        if span <= least {
            (best, least) = (index, span);
        }
    }
    if best + 1 < ORDERS.len() {
        place_in_order(buffers, temporary, *ORDERS.get(best)?)?;
    }
    Some(least)
}

fn place_in_order(
    buffers: &mut [Buffer],
    temporary: &mut [u64],
    priority: Priority,
) -> Option<u32> {
    let (queue, forbidden) = temporary.split_at_mut_checked(buffers.len())?;
    // The earliest neighbour that may be live at the same time as the current buffer.
    let mut earliest = 0;
    for (id, entry) in queue.iter_mut().enumerate() {
        let Some((before, [buffer, ..])) = buffers.split_at_mut_checked(id) else { break };
        let is_past = |at: usize, other: &Buffer| {
            at + NEIGHBORS < id || usize::from(other.buffers_at_last_use) <= id
        };
        while before.get(earliest).is_some_and(|other| is_past(earliest, other)) {
            earliest += 1;
        }
        buffer.offset = UNPLACED;
        *entry = pack(priority(id, buffer.size), (id << 16 | earliest) as u32);
    }
    sort(queue);

    let (mut long_lived, mut span) = (0, 0u32);
    for position in (0..queue.len()).rev() {
        let entry = *queue.get_mut(position)? as u32;
        let (id, earliest) = (entry as usize >> 16, usize::from(entry as u16));
        let buffers_at_last_use = usize::from(buffers.get_mut(id)?.buffers_at_last_use);
        let is_long = buffers_at_last_use > id + NEIGHBORS;
        if is_long && long_lived == MAX_SHARED_LONG_LIVED {
            continue;
        }
        // The used end of the queue is reused to list the long-lived buffers.
        let first_long = queue.len() - long_lived;
        let long = queue.get(first_long..).unwrap_or_default();
        let offset =
            lowest_free(buffers, id, earliest..buffers_at_last_use.max(id), long, forbidden)?;
        let buffer = buffers.get_mut(id)?;
        (buffer.offset, span) = (offset, span.max(offset.saturating_add(buffer.size)));
        if is_long {
            long_lived += 1;
            *queue.get_mut(first_long - 1)? = id as u64;
        }
    }
    for buffer in buffers.iter_mut().filter(|buffer| buffer.offset == UNPLACED) {
        buffer.offset = span;
        span = span.saturating_add(buffer.size);
    }
    Some(span)
}

/// The lowest offset at which buffer `id` overwrites no placed buffer that is live at the same
/// time.
fn lowest_free(
    buffers: &[Buffer],
    id: usize,
    near: Range<usize>,
    long: &[u64],
    forbidden: &mut [u64],
) -> Option<u32> {
    let (buffer, mut count) = (buffers.get(id)?, 0);
    let mut forbid = |other_id: usize, other: &Buffer| {
        *forbidden.get_mut(count)? = buffer.forbidden_offsets(id, other, other_id);
        count += 1;
        Some(())
    };
    let conflicts = |other: &Buffer| other.offset != UNPLACED && buffer.is_live_with(other);
    for (other, other_id) in buffers.get(near.clone())?.iter().zip(near.start..) {
        if conflicts(other) {
            forbid(other_id, other)?;
        }
    }
    for &other_id in long {
        let other = buffers.get(other_id as usize)?;
        if (other_id as usize) < near.start && conflicts(other) {
            forbid(other_id as usize, other)?;
        }
    }
    let forbidden = forbidden.get_mut(..count).unwrap_or_default();
    sort(forbidden);
    Some(forbidden.iter().fold(0, |offset, &range| {
        if (range >> 32) as u32 <= offset { offset.max(range as u32) } else { offset }
    }))
}

fn pack(high: u32, low: u32) -> u64 {
    u64::from(high) << 32 | u64::from(low)
}

#[inline(never)]
fn sort(keys: &mut [u64]) {
    sort_by_key(keys, |&key| key);
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use std::{vec, vec::Vec};

    /// A step that makes one buffer: its size, how far back its inputs are, and its lead if any.
    type TestStep = (u32, Vec<usize>, Option<u32>);

    fn placed(layers: &[TestStep]) -> (Vec<Buffer>, u32) {
        let mut buffers: Vec<Buffer> = Vec::new();
        for (id, (size, back, lead)) in layers.iter().enumerate() {
            buffers.push(Buffer::new(*size));
            let inputs: Vec<_> = back.iter().filter_map(|&back| id.checked_sub(back)).collect();
            for &used in inputs.iter().chain([&id]) {
                buffers[used].mark_live(id as u32, id as u16 + 1);
            }
            if let (Some(&input), Some(lead)) = (inputs.first(), lead) {
                buffers[input].allow_overlap(id as u32, *lead);
            }
        }
        let span = place(&mut buffers, &mut vec![0; temporary_words(layers.len())]).unwrap();
        (buffers, span)
    }

    #[test]
    fn a_chain_of_overlapping_layers_needs_one_buffer_and_the_leads() {
        assert_eq!(placed(&vec![(8000, vec![1], Some(64)); 5]).1, 8000 + 4 * 64);
        assert_eq!(placed(&vec![(8000, vec![1], None); 5]).1, 2 * 8000);
    }

    /// Groups of `len` steps. The first of each makes a large buffer, which the last reads.
    fn groups(count: usize, len: usize) -> Vec<TestStep> {
        let step = |at: usize| match at % len {
            0 => (8000, vec![], None),
            at => (8, if at == len - 1 { vec![at] } else { vec![] }, None),
        };
        (0..count * len).map(step).collect()
    }

    #[test]
    fn only_the_long_lived_buffers_past_the_limit_get_memory_of_their_own() {
        let large_buffers = |count, len| placed(&groups(count, len)).1 / 8000;
        assert_eq!(large_buffers(MAX_SHARED_LONG_LIVED + 2, NEIGHBORS), 1);
        assert_eq!(large_buffers(MAX_SHARED_LONG_LIVED, NEIGHBORS + 1), 1);
        assert_eq!(large_buffers(MAX_SHARED_LONG_LIVED + 2, NEIGHBORS + 1), 3);
    }

    #[test]
    fn a_buffer_is_safe_for_a_life_of_any_length() {
        for len in NEIGHBORS - 1..NEIGHBORS + 4 {
            // The size decides whether the long life is placed before the short ones or after.
            for size in [8, 64] {
                let mut layers = vec![(16, vec![], None); len];
                (layers[0].0, layers[len - 1]) = (size, (32, vec![len - 1], None));
                assert_eq!(placed(&layers).1, size + 32, "{len} steps");
            }
        }
    }

    #[test]
    fn a_span_past_four_gigabytes_saturates() {
        assert_eq!(placed(&vec![(3 << 29, vec![1, 2], None); 3]).1, u32::MAX);
    }

    #[cfg(feature = "host")]
    #[test]
    fn a_buffer_gives_its_overlap_with_an_aligned_lead() {
        let (buffers, _) = placed(&vec![(80, vec![1], Some(13)); 3]);
        let overlaps: Vec<_> = buffers.iter().map(Buffer::overlap).collect();
        assert_eq!(overlaps, [Some((1, 16)), Some((2, 16)), None]);
    }

    /// The offsets from trying each in turn against every placed buffer, for the highest `rank` first.
    fn first_fit(buffers: &[Buffer], rank: fn(u32) -> u32) -> Vec<u32> {
        let mut order: Vec<_> = (0..buffers.len()).collect();
        order.sort_by_key(|&id| rank(buffers[id].size));
        let mut offsets = vec![None; buffers.len()];
        for &id in order.iter().rev() {
            let is_safe = |offset: &u32| {
                offsets.iter().enumerate().all(|(other, &placed)| {
                    let Some(placed) = placed else { return true };
                    let mut pair = [(id, *offset), (other, placed)];
                    pair.sort();
                    let [(early, early_at), (late, late_at)] = pair;
                    let input = &buffers[early];
                    let is_handed_over = input.last == late as u32
                        && input.overlapping_output == late as u16
                        && late_at + input.lead <= early_at;
                    input.last < late as u32
                        || is_handed_over
                        || early_at + input.size <= late_at
                        || late_at + buffers[late].size <= early_at
                })
            };
            offsets[id] = (0..).step_by(ALIGN).find(is_safe);
        }
        offsets.into_iter().flatten().collect()
    }

    fn layer() -> impl Strategy<Value = TestStep> {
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

        #[test]
        fn the_best_of_three_orders_is_kept(layers in prop::collection::vec(layer(), 1..90)) {
            let (buffers, span) = placed(&layers);
            let span_of = |offsets: &Vec<u32>| {
                offsets.iter().zip(&buffers).map(|(offset, buffer)| offset + buffer.size).max()
            };
            let tried = [|_| 0, u32::ilog2, |size| size].map(|rank| first_fit(&buffers, rank));
            let offsets: Vec<_> = buffers.iter().map(|buffer| buffer.offset).collect();
            prop_assert!(tried.contains(&offsets));
            prop_assert_eq!([span_of(&offsets), tried.iter().flat_map(span_of).min()], [Some(span); 2]);
        }

        /// Simulates the graph on a memory in which each byte records the buffer that wrote it.
        #[test]
        fn no_live_byte_is_overwritten(layers in prop::collection::vec(layer(), 1..600)) {
            let (buffers, span) = placed(&layers);
            let mut memory = vec![usize::MAX; span as usize];
            for (id, (size, back, lead)) in layers.iter().enumerate() {
                let output = buffers[id].offset..buffers[id].offset + size;
                for (position, input) in back.iter().filter_map(|&b| id.checked_sub(b)).enumerate() {
                    let at = buffers[input].offset..buffers[input].offset + layers[input].0;
                    prop_assert!(at.clone().all(|byte| memory[byte as usize] == input));
                    let is_first = position == 0 || buffers[input].overlapping_output == id as u16;
                    let leads = is_first && lead.is_some_and(|lead| output.start + lead <= at.start);
                    prop_assert!(leads || output.end <= at.start || at.end <= output.start);
                }
                memory[output.start as usize..output.end as usize].fill(id);
            }
        }
    }
}
