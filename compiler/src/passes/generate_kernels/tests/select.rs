//! The trades between cycles, flash and RAM. Each whole is 100,000 here, so 1,000 is one percent.

use super::super::options::{EntryOptions, LayerOptions, Way};
use super::super::select::select;
use crate::passes::Context;
use crate::{Optimize, Options};

const WHOLE: u64 = 100_000;
/// With the typical code and stack, each of these makes a whole.
const FILE_LEN: usize = WHOLE as usize - (16 << 10);
const PEAK: u64 = WHOLE - (1 << 10);

fn way(cycles: u64, [constant_bytes, code_bytes, live_bytes]: [u64; 3]) -> Way<'static> {
    let candidates = Vec::new();
    Way { candidates, may_overlap: false, cycles, constant_bytes, code_bytes, live_bytes }
}

/// Each layer has a slow way with the bytes `slow`, and one with the bytes `fast` that saves one of
/// `gains`. Returns whether each gets the fast way.
fn takes_fast<const N: usize>(
    optimize: Optimize,
    flash_bytes: usize,
    [slow, fast]: [[u64; 3]; 2],
    gains: [i64; N],
) -> [bool; N] {
    let cycles = WHOLE / N as u64;
    let layer = |gain| LayerOptions {
        ways: vec![way(cycles.strict_add_signed(gain), slow), way(cycles, fast)],
    };
    let entries = [EntryOptions { layers: gains.map(layer).into(), peak: PEAK }];
    let options = Options { optimize, ..Options::default() };
    let chosen = select(&entries, flash_bytes, &Context::new(&options, FILE_LEN));
    std::array::from_fn(|index| chosen[0][index].cycles == cycles)
}

#[test]
fn a_percent_of_flash_or_ram_has_its_price_in_cycles() {
    let trades = [
        [[500, 0, 0], [1500, 0, 0]],
        [[0, 500, 0], [0, 1500, 0]],
        [[0, 0, 500], [0, 0, 1500]],
        [[0, 0, PEAK], [0, 0, PEAK + 1000]],
    ];
    let prices = [
        (Optimize::Balanced, [150, 150, 100, 1100]),
        (Optimize::Speed, [10, 10, 0, 10]),
        (Optimize::Ram, [150, 150, 2000, 22_000]),
        (Optimize::Size, [10_000, 10_000, 100, 1100]),
    ];
    for (optimize, prices) in prices {
        for (trade, price) in trades.into_iter().zip(prices) {
            let found = [price - 1, price + 1].map(|gain| takes_fast(optimize, 0, trade, [gain]));
            assert_eq!(found, [[false], [true]], "{optimize}: {trade:?}");
        }
    }
}

#[test]
fn only_one_layer_pays_for_a_higher_peak() {
    let trade = [[0, 0, PEAK], [0, 0, PEAK + 1000]];
    assert_eq!(takes_fast(Optimize::Balanced, 0, trade, [500, 500]), [false, false]);
    assert_eq!(takes_fast(Optimize::Balanced, 0, trade, [2000, 500]), [true, true]);
}

#[test]
fn balanced_spends_its_flash_on_the_layers_that_gain_most() {
    let (limit, trade) = (FILE_LEN * 6 / 5, [[500, 0, 0], [1300, 0, 0]]);
    let with_room = |optimize, room| takes_fast(optimize, limit - room, trade, [200, 260]);
    let found = [1600, 1599, 799].map(|room| with_room(Optimize::Balanced, room));
    assert_eq!(found, [[true, true], [false, true], [false, false]]);
    assert_eq!(with_room(Optimize::Speed, 0), [true, true]);
    // A model that is past the limit already may still have ways that add nothing.
    assert_eq!(takes_fast(Optimize::Balanced, 2 * limit, [[500, 0, 0]; 2], [10]), [true]);
}
