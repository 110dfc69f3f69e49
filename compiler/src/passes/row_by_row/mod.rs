//! Makes a chain of int8 convolutions, pools and residual adds work a few rows at a time, so that
//! the images between them are never whole.
//!
//! It lowers the peak of RAM, and costs a few percent in time. So it rewrites only the chains that
//! set the peak, and only if the user asks for it or pruning has saved more time than it costs.
//!
//! | File | Job |
//! |---|---|
//! | `chain` | which steps can form a chain, what that saves, and the step that replaces them |
//! | `schedule` | the order in which a chain works through its rows |

mod chain;
mod schedule;
#[cfg(test)]
mod tests;

use std::ops::Range;

use goldcrest_kernels::isa::Isa;

use super::Context;
use crate::Optimize;
use crate::emit::{self, KernelIds};
use crate::program::{Entry, Lifetime, LiveBytes, Program};
use chain::Chain;

/// Longer chains save little more, and each layer adds rows that must be held.
const LONGEST_CHAIN: usize = 6;
/// The share of its multiplications that pruning must save a model, to make this the default.
const PRUNED_SHARE_THAT_PAYS: f32 = 0.25;

pub(super) fn run(program: &mut Program, context: &mut Context) -> bool {
    let is_paid_for = context.pruned_share >= PRUNED_SHARE_THAT_PAYS;
    let flash_limit = match (context.options.row_by_row, context.options.optimize) {
        (Some(true), _) | (None, Optimize::Ram) => usize::MAX,
        (None, Optimize::Balanced) if is_paid_for => context.balanced_flash(),
        _ => return false,
    };
    let mut rewritten = program.clone();
    let mut is_changed = false;
    for entry in &mut rewritten.entries {
        is_changed |= rewrite(entry, program.isa, program.keeps_inputs);
    }
    let is_kept =
        is_changed && emit::image(&rewritten, KernelIds::Listed).bytes.len() <= flash_limit;
    if is_kept {
        *program = rewritten;
    }
    is_kept
}

/// Some steps, and a way to run them.
struct Candidate {
    steps: Range<usize>,
    /// `None` for one step as it is.
    chain: Option<Chain>,
    /// The bytes that are live while they run.
    live_bytes: u64,
}

fn rewrite(entry: &mut Entry, isa: Isa, keeps_inputs: bool) -> bool {
    let candidates = candidates(entry, isa, keeps_inputs);
    let cover = cheapest_cover(&candidates, entry.steps.len());
    let old = std::mem::take(&mut entry.steps);
    for Candidate { steps, chain, .. } in &cover {
        let step = match chain {
            Some(chain) => chain.rewrite(&old[steps.clone()], entry),
            None => old[steps.start].clone(),
        };
        entry.steps.push(step);
    }
    entry.steps.len() < old.len()
}

/// Each step alone and each chain, in the order of their last steps.
fn candidates(entry: &Entry, isa: Isa, keeps_inputs: bool) -> Vec<Candidate> {
    let lifetimes = entry.lifetimes(keeps_inputs);
    let (live, shared) = (LiveBytes::new(entry, &lifetimes), entry.shared_bytes(&lifetimes));
    let mut candidates = Vec::new();
    for (last, &shared) in shared.iter().enumerate() {
        let live_from = |first| live.during(Lifetime::time_of(first), Lifetime::time_of(last));
        let live_bytes = live_from(last) - u64::from(shared);
        candidates.push(Candidate { steps: last..last + 1, chain: None, live_bytes });
        for first in ((last + 1).saturating_sub(LONGEST_CHAIN)..last).rev() {
            let steps = first..last + 1;
            if let Some(chain) = Chain::new(entry, steps.clone(), &lifetimes, isa) {
                let live_bytes = chain.live_bytes(live_from(first));
                candidates.push(Candidate { steps, chain: Some(chain), live_bytes });
            }
        }
    }
    candidates
}

/// The candidates that cover all the steps with the lowest peak, and then with the fewest steps in
/// chains.
fn cheapest_cover(candidates: &[Candidate], steps: usize) -> Vec<&Candidate> {
    // For each number of steps: the least cost of covering so many, and the candidate that ends it.
    let best = |extend: &dyn Fn(u64, &Candidate) -> u64| {
        let mut best: Vec<(u64, Option<&Candidate>)> = vec![(u64::MAX, None); steps + 1];
        best[0].0 = 0;
        for candidate in candidates {
            let Range { start, end } = candidate.steps;
            let total = extend(best[start].0, candidate);
            if total < best[end].0 || best[end].1.is_none() {
                best[end] = (total, Some(candidate));
            }
        }
        best
    };
    let peak = best(&|peak, candidate| peak.max(candidate.live_bytes))[steps].0;
    let fewest = best(&|count, candidate| match candidate.chain {
        _ if candidate.live_bytes > peak => u64::MAX,
        Some(_) => count.saturating_add(candidate.steps.len() as u64),
        None => count,
    });
    let backwards = std::iter::successors(fewest[steps].1, |last| fewest[last.steps.start].1);
    let mut cover: Vec<_> = backwards.collect();
    cover.reverse();
    cover
}
