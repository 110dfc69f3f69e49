//! Chooses a way to run each layer.
//!
//! A way costs its share of the model's cycles, plus its shares of flash and of RAM times their
//! prices.

use super::options::{EntryOptions, LayerOptions, Way};
use crate::Optimize;
use crate::passes::Context;

/// Flash is measured as a share of the file and this much code.
const TYPICAL_CODE_BYTES: usize = 16 << 10;
/// RAM is measured as a share of the scratch and this much stack.
const TYPICAL_STACK_BYTES: u64 = 1 << 10;
/// How often and by how much the price of constants rises, to bring them within their limit. A
/// large rise would also drop ways that fit.
const PRICE_RISES: usize = 80;
const PRICE_RISE: f64 = 1.15;

/// The share of the cycles that a whole share of each is worth.
struct Prices {
    flash: f64,
    /// For bytes that a step has live above the entry's peak with the library's kernels.
    ram_above_peak: f64,
    /// For bytes that a step has live above what some other step needs anyway.
    ram: f64,
}

impl Prices {
    fn of(optimize: Optimize) -> Self {
        match optimize {
            Optimize::Balanced => Self { flash: 0.15, ram_above_peak: 1.0, ram: 0.1 },
            Optimize::Speed => Self { flash: 0.01, ram_above_peak: 0.01, ram: 0.0 },
            Optimize::Ram => Self { flash: 0.15, ram_above_peak: 20.0, ram: 2.0 },
            Optimize::Size => Self { flash: 10.0, ram_above_peak: 1.0, ram: 0.1 },
        }
    }
}

/// A way for each layer of each entry. `flash_bytes` is the image with the library's kernels.
pub(super) fn select<'w, 'a>(
    entries: &'w [EntryOptions<'a>],
    flash_bytes: usize,
    context: &Context,
) -> Vec<Vec<&'w Way<'a>>> {
    let layers = || entries.iter().flat_map(|entry| &entry.layers);
    let fastest = |layer: &LayerOptions| layer.ways.iter().map(|way| way.cycles).min();
    let all_cycles = layers().filter_map(fastest).sum::<u64>().max(1) as f64;
    let all_flash = (context.file_len + TYPICAL_CODE_BYTES) as f64;
    let library_constants: u64 = layers().map(|layer| layer.ways[0].constant_bytes).sum();
    let limit = match context.options.optimize {
        Optimize::Balanced => context.balanced_flash().max(flash_bytes) as u64,
        _ => u64::MAX,
    };

    let prices = Prices::of(context.options.optimize);
    // The limit is on the constants alone, so the price of code does not rise.
    let mut constants_price = prices.flash;
    for _ in 0..PRICE_RISES {
        let choose = |entry: &'w EntryOptions<'a>| {
            let least_live =
                |layer: &LayerOptions| layer.ways.iter().map(|way| way.live_bytes).min();
            let floor = entry.layers.iter().filter_map(least_live).max().unwrap_or(0);
            let all_ram = (entry.peak + TYPICAL_STACK_BYTES) as f64;
            let above = |way: &Way, bytes| way.live_bytes.saturating_sub(bytes) as f64 / all_ram;
            let cheapest = |peak: u64| {
                cheapest_ways(&entry.layers, |way| {
                    way.cycles as f64 / all_cycles
                        + constants_price * way.constant_bytes as f64 / all_flash
                        + prices.flash * way.code_bytes as f64 / all_flash
                        + prices.ram_above_peak * above(way, peak)
                        + prices.ram * above(way, floor)
                })
            };
            // If one layer has paid for a higher peak, the others need not pay for it again.
            let first = cheapest(entry.peak);
            match first.iter().map(|way| way.live_bytes).max() {
                Some(peak) if peak > entry.peak => cheapest(peak),
                _ => first,
            }
        };
        let chosen: Vec<_> = entries.iter().map(choose).collect();
        let constants: u64 = chosen.iter().flatten().map(|way| way.constant_bytes).sum();
        if (flash_bytes as u64 + constants).saturating_sub(library_constants) <= limit {
            return chosen;
        }
        constants_price *= PRICE_RISE;
    }
    entries.iter().map(|entry| entry.layers.iter().map(|layer| &layer.ways[0]).collect()).collect()
}

fn cheapest_ways<'w, 'a>(
    layers: &'w [LayerOptions<'a>],
    cost: impl Fn(&Way) -> f64,
) -> Vec<&'w Way<'a>> {
    let cheapest = |layer: &'w LayerOptions<'a>| {
        layer.ways.iter().min_by(|a, b| cost(a).total_cmp(&cost(b))).expect("it has the library's")
    };
    layers.iter().map(cheapest).collect()
}
