//! Edits a real saved state, and restores it. docs/state.md has the format.

use goldcrest_fuzz::tally;
use goldcrest_plan::hash::fnv1a;
use goldcrest_robustness::Choices;

use crate::model::{Model, run, save};

const LENGTH_OFFSET: usize = 8;
const HEADER_LEN: usize = 20;
const PIECE_HEADER_LEN: usize = 12;
const CHECKSUM_LEN: usize = 8;

/// Values that break an index or a count in a state.
const EDGES: [u32; 6] = [0, 1, 0x7fff, 0x7fff_ffff, 0x8000_0000, u32::MAX];

pub fn restore_edited(rng: &mut Choices, model: &mut Model, runs: bool) {
    let net = rng.choice(&mut model.instances).expect("it has an instance");
    let edited = edited(rng, &model.saved);
    net.reset();
    if !runs {
        tally::add(if net.restore_state(&edited).is_ok() { "restored" } else { "refused" });
        return;
    }
    net.restore_state(&model.saved).expect("the state is the model's own");
    let before = save(net);
    if let Err(error) = net.restore_state(&edited) {
        assert!(save(net) == before, "the state has changed, although {error}");
        tally::add("refused");
        return;
    }
    tally::add("restored");
    tally::add("run from a restored state");
    // Some state is only read back in the run after the one that moves it.
    if run(net).is_some() {
        run(net);
    }
}

/// Mostly with the right length and checksum, so that the pieces are read.
fn edited(rng: &mut Choices, saved: &[u8]) -> Box<[u8]> {
    let mut bytes = saved[..saved.len() - CHECKSUM_LEN].to_vec();
    let (is_length_wrong, is_checksum_wrong) = (rng.one_in(16), rng.one_in(16));
    for _ in 0..rng.u8(1..=4) {
        edit(rng, &mut bytes);
    }
    let len = (bytes.len() + CHECKSUM_LEN) as u32;
    if let Some(field) = bytes.get_mut(LENGTH_OFFSET..LENGTH_OFFSET + 4) {
        field
            .copy_from_slice(&if is_length_wrong { rng.u32(..2 * len) } else { len }.to_le_bytes());
    }
    let checksum = fnv1a(&[&bytes]) ^ u64::from(is_checksum_wrong);
    bytes.extend(checksum.to_le_bytes());
    if rng.one_in(16) {
        bytes.resize(rng.usize(..2 * bytes.len()), 0xff);
    }
    bytes.into()
}

fn edit(rng: &mut Choices, bytes: &mut Vec<u8>) -> Option<()> {
    let (kind, piece) = (rng.u8(..12), piece(rng, bytes));
    if kind == 0 {
        *rng.choice(bytes)? = rng.u8(..);
        return Some(());
    }
    let piece = piece?;
    let data = piece.start + PIECE_HEADER_LEN..piece.end;
    match kind {
        1 => bytes.truncate(rng.usize(piece)),
        2 => _ = bytes.drain(piece),
        3 => bytes.extend_from_within(piece),
        4 => bytes[rng.usize(piece.start..data.start)] = rng.u8(..),
        5 => {
            let len = rng.usize(..data.len() + 9);
            bytes[data.start - 4..data.start].copy_from_slice(&(len as u32).to_le_bytes());
            bytes.splice(data, std::iter::repeat_n(rng.u8(..), len));
        }
        6 => bytes[data].fill(rng.u8(..)),
        7 | 8 => *rng.choice(&mut bytes[data])? = rng.u8(..),
        // An operator keeps its counters at one end of its piece.
        _ => {
            let words = bytes[data].as_chunks_mut::<4>().0;
            let last = words.len().checked_sub(1)?;
            let from_end = rng.size(..=last as u32) as usize;
            let index = if rng.bool() { last - from_end } else { from_end };
            words[index] = rng.one_of(&EDGES).wrapping_add(rng.size(..256)).to_le_bytes();
        }
    }
    Some(())
}

/// The bytes of one of the pieces that are still whole.
fn piece(rng: &mut Choices, bytes: &[u8]) -> Option<std::ops::Range<usize>> {
    let at = |start: usize| {
        let len = bytes.get(start + 8..)?.first_chunk().map(|&len| u32::from_le_bytes(len))?;
        Some(start..start + PIECE_HEADER_LEN + len as usize)
            .filter(|piece| piece.end <= bytes.len())
    };
    let pieces = std::iter::successors(at(HEADER_LEN), |piece| at(piece.end));
    pieces.clone().nth(rng.usize(..pieces.count().max(1)))
}
