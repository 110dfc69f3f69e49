//! Holds the placers to a plain statement of which overlaps are safe.

use fastrand::Rng;

use super::*;

fn span(items: &[Item], offsets: &[u32]) -> u32 {
    items.iter().zip(offsets).map(|(item, offset)| offset + item.size).max().unwrap()
}

fn chain(lead: Option<u32>) -> Vec<Item> {
    let item = |id| Item {
        size: 8000,
        lifetime: Lifetime { first: id, last: id + 1 },
        overlap: lead.filter(|_| id < 4).map(|lead| (id + 1, lead)),
    };
    (0..5).map(item).collect()
}

#[test]
fn a_chain_of_overlapping_layers_needs_one_buffer_and_the_leads() {
    for (lead, least) in [(Some(64), 8000 + 4 * 64), (None, 2 * 8000)] {
        let items = chain(lead);
        assert_eq!(span(&items, &offsets(&items, 1000)), least);
    }
}

/// Step `id` writes item `id`.
fn random_items(seed: u64, most: usize) -> Vec<Item> {
    let rng = &mut Rng::with_seed(seed);
    let count = rng.usize(1..=most);
    let item = |id: usize| {
        let longest = if rng.u8(..4) == 0 { count } else { 4 };
        let last = id + rng.usize(..longest);
        let may_overlap = id < last && last < count && rng.bool();
        Item {
            size: 8 * rng.u32(1..30),
            lifetime: Lifetime { first: id, last },
            overlap: may_overlap.then(|| (last, 8 * rng.u32(..12))),
        }
    };
    (0..count).map(item).collect()
}

/// Whether two items, each with its offset, keep each other's bytes intact.
fn is_safe(items: &[Item], one: (usize, u32), other: (usize, u32)) -> bool {
    let ((a, a_at), (b, b_at)) = (one.min(other), one.max(other));
    items[a].lifetime.last < b
        || a_at + items[a].size <= b_at
        || b_at + items[b].size <= a_at
        || items[a].overlap.is_some_and(|(output, lead)| output == b && b_at + lead <= a_at)
}

/// Gives each item in turn the lowest safe offset, by trying them all.
fn lowest_offsets(items: &[Item], order: impl IntoIterator<Item = usize>) -> Offsets {
    let mut placed = Vec::new();
    for id in order {
        let fits = |&at: &u32| placed.iter().all(|&other| is_safe(items, (id, at), other));
        placed.push((id, (0..).step_by(8).find(fits).unwrap()));
    }
    placed.sort();
    placed.into_iter().map(|item| item.1).collect()
}

#[test]
fn buffers_that_are_live_together_overlap_only_as_their_leads_allow() {
    for seed in 0..60 {
        let items = random_items(seed, 149);
        for offsets in [offsets(&items, 5000), sweep::sweep(&items)] {
            for (a, b) in (0..items.len()).flat_map(|b| (0..b).map(move |a| (a, b))) {
                assert!(is_safe(&items, (a, offsets[a]), (b, offsets[b])), "seed {seed}: {a}, {b}");
            }
        }
    }
}

#[test]
fn the_sweep_takes_the_lowest_free_offset() {
    for seed in 0..40 {
        let mut items = random_items(seed, 30);
        items.iter_mut().for_each(|item| item.overlap = None);
        assert_eq!(sweep::sweep(&items), lowest_offsets(&items, 0..items.len()), "seed {seed}");
    }
}

#[test]
fn with_no_search_the_best_of_five_orders_is_kept() {
    let ranks: [fn(u32, u32) -> u32; 5] = [
        |_, _| 0,
        |size, _| size.ilog2(),
        |size, _| size,
        |_, steps| steps,
        |size, steps| size * steps,
    ];
    for seed in 0..100 {
        let items = random_items(seed, 16);
        let spans = ranks.map(|rank| {
            let mut order: Vec<_> = (0..items.len()).collect();
            order.sort_by_key(|&id| {
                rank(items[id].size, (id..=items[id].lifetime.last).count() as u32)
            });
            span(&items, &lowest_offsets(&items, order.into_iter().rev()))
        });
        assert_eq!(Some(span(&items, &offsets(&items, 0))), spans.into_iter().min(), "seed {seed}");
    }
}

/// The bytes of the outputs that share memory with their inputs, but not at their leads.
fn moved_bytes(items: &[Item], offsets: &[u32]) -> u32 {
    let moved = |(input, &at): (&Item, &u32)| {
        let (output, lead) = input.overlap?;
        let (start, size) = (offsets[output], items[output].size);
        (start + lead < at && at < start + size).then_some(size)
    };
    items.iter().zip(offsets).filter_map(moved).sum()
}

#[test]
fn the_search_finds_the_best_order_of_a_few_items() {
    let mut missed_by_orders = 0;
    for seed in 0..200 {
        let items = random_items(seed, 5);
        let cost = |offsets: Offsets| (span(&items, &offsets), moved_bytes(&items, &offsets));
        // Each number below the factorial stands for one order.
        let order = |mut number: usize| {
            let mut rest: Vec<_> = (0..items.len()).collect();
            (1..=items.len()).rev().map(move |left| {
                let chosen = rest.remove(number % left);
                number /= left;
                chosen
            })
        };
        let first_fit = FirstFit::new(&items).unwrap();
        let ranks =
            (0..(1..=items.len()).product()).map(|n| order(n).map(|id| id as u64).collect());
        let best = ranks.map(|ranks: Vec<_>| cost(first_fit.place(&ranks))).min().unwrap();
        let [ordered, searched] = [0, SEARCH_WORK].map(|work| cost(offsets(&items, work)));
        assert_eq!(searched, best, "seed {seed}");
        missed_by_orders += u32::from(ordered > best);
    }
    assert!(missed_by_orders >= 5, "only {missed_by_orders} cases need the search");
}

#[test]
fn the_work_of_a_placement_is_its_items_and_the_pairs_that_are_live_together() {
    let mut items = chain(None);
    assert_eq!(FirstFit::new(&items).unwrap().work, 5 + 4);
    // An empty item is live with no other.
    items[2].size = 0;
    assert_eq!(FirstFit::new(&items).unwrap().work, 5 + 2);
}

#[test]
fn a_short_search_often_improves_on_the_best_order() {
    let improves = |&seed: &u64| {
        let items = random_items(seed, 80);
        let work = 30 * FirstFit::new(&items).unwrap().work;
        span(&items, &offsets(&items, work)) < span(&items, &offsets(&items, 0))
    };
    let improved = (0..30).filter(improves).count();
    assert!(improved >= 6, "only {improved} were improved");
}

#[test]
fn a_program_gets_the_search() {
    let mut improved = 0;
    for seed in 0..20 {
        let file = goldcrest_robustness::network(seed).write();
        let mut program =
            crate::load(&file, &crate::Options::new(crate::Isa::Dsp)).unwrap().program;
        let items = items(&program.entries[0], false);
        let [ordered, searched] = [0, SEARCH_WORK].map(|work| offsets(&items, work));
        place(&mut program);
        assert!(
            program.entries[0].buffers.iter().map(|b| b.offset).eq(searched.clone()),
            "seed {seed}"
        );
        improved += u32::from(span(&items, &searched) < span(&items, &ordered));
    }
    assert!(improved > 0);
}
