//! Saving and restoring recurrent state. `docs/state.md` gives the format.

use crate::Interpreter;
use core::fmt;
use goldcrest_kernels::slices::copy;
use goldcrest_plan::hash::fnv1a;
use goldcrest_plan::plan::{StateRecord, find_state_record, state_records};

const MAGIC: [u8; 4] = *b"GCST";
const VERSION: u32 = 1;
/// The magic, the version, the length of the whole and the model's fingerprint.
const HEADER_LEN: usize = 4 + 4 + 4 + 8;
/// A piece's key and length.
const PIECE_HEADER_LEN: usize = 8 + 4;
const CHECKSUM_LEN: usize = 8;

/// Why a state cannot be saved or restored. The interpreter's own state is left as it was.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum StateError {
    /// The buffer has `found` bytes, and the state takes `needed`.
    BufferTooSmall { needed: usize, found: usize },
    /// A run has begun and not finished, so the state is part old and part new.
    RunUnderWay,
    /// The bytes are not a saved state.
    NotAState,
    /// A later release saved the state, in a format that this one does not know.
    Version { found: u32 },
    /// The bytes have been cut short or changed.
    Corrupt,
    /// The state belongs to another model file.
    OtherModel,
}

impl core::error::Error for StateError {}

impl fmt::Display for StateError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::BufferTooSmall { needed, found } => {
                write!(f, "the buffer has {found} bytes and the state takes {needed}")
            }
            Self::RunUnderWay => f.write_str("the state cannot be saved in the middle of a run"),
            Self::NotAState => f.write_str("these bytes are not a saved state"),
            Self::Version { found } => {
                write!(f, "the state has format version {found}; this release knows {VERSION}")
            }
            Self::Corrupt => f.write_str("the saved state is truncated or corrupt"),
            Self::OtherModel => f.write_str("the state was saved from another model"),
        }
    }
}

/// The length of a saved state of this plan.
pub(crate) fn saved_len(plan: &[u8]) -> usize {
    let pieces = state_records(plan).map(|(_, piece)| PIECE_HEADER_LEN + piece.data.len as usize);
    HEADER_LEN + pieces.sum::<usize>() + CHECKSUM_LEN
}

impl<'a> Interpreter<'a> {
    /// The bytes that [`save_state`](Self::save_state) writes.
    pub fn saved_state_len(&self) -> usize {
        saved_len(self.memory.plan)
    }

    /// Writes the recurrent state and the variables to `buffer`, and returns the part that it used.
    ///
    /// The bytes can be stored. They are tagged with a format version and with the model, and
    /// restore on any core, whether the model is loaded on the device or at build time. The first
    /// save or restore of a loaded model reads the whole file once, to identify it.
    pub fn save_state<'b>(&mut self, buffer: &'b mut [u8]) -> Result<&'b [u8], StateError> {
        if self.is_running() {
            return Err(StateError::RunUnderWay);
        }
        let (needed, found) = (self.saved_state_len(), buffer.len());
        let too_small = StateError::BufferTooSmall { needed, found };
        let saved = buffer.get_mut(..needed).ok_or(too_small)?;
        let (body, checksum) = saved.split_last_chunk_mut().ok_or(too_small)?;
        let mut cursor = body.iter_mut();
        let mut put =
            |bytes: &[u8]| bytes.iter().zip(&mut cursor).for_each(|(from, to)| *to = *from);
        put(&MAGIC);
        put(&VERSION.to_le_bytes());
        put(&(needed as u32).to_le_bytes());
        put(&self.fingerprint().to_le_bytes());
        for (_, piece) in state_records(self.memory.plan) {
            put(&piece.key.to_le_bytes());
            put(&piece.data.len.to_le_bytes());
            put(self.memory.bytes(piece.data).unwrap_or_default());
        }
        *checksum = fnv1a(&[body]).to_le_bytes();
        Ok(saved)
    }

    /// Replaces the state with a saved one, and abandons any run. Bytes after the saved state, such
    /// as the rest of a flash page, are ignored.
    pub fn restore_state(&mut self, saved: &[u8]) -> Result<(), StateError> {
        let (fingerprint, pieces) = open(saved)?;
        if fingerprint != self.fingerprint() {
            return Err(StateError::OtherModel);
        }
        // Check every piece first, so that an error leaves the state unchanged.
        each_piece(pieces, |key, bytes| match self.piece(key) {
            Some(piece) if piece.data.len as usize != bytes.len() => Err(StateError::OtherModel),
            _ => Ok(()),
        })?;
        self.reset();
        each_piece(pieces, |key, bytes| {
            // A piece that the plan lacks belongs to a signature that was not loaded. Skip it.
            if let Some(place) =
                self.piece(key).and_then(|p| self.memory.state.get_mut(p.data.range()))
            {
                copy(bytes, place).ok_or(StateError::OtherModel)?;
            }
            Ok(())
        })
    }

    fn piece(&self, key: u64) -> Option<&'a StateRecord> {
        find_state_record(self.memory.plan, key).filter(|piece| piece.data.len > 0)
    }

    fn fingerprint(&mut self) -> u64 {
        if self.fingerprint == 0 {
            let packed = self.header().map_or(0, |header| header.fingerprint);
            self.fingerprint = if packed != 0 { packed } else { fnv1a(&[self.memory.model]) };
        }
        self.fingerprint
    }
}

fn take<const N: usize>(bytes: &mut &[u8]) -> Result<[u8; N], StateError> {
    let (first, rest) = bytes.split_first_chunk().ok_or(StateError::Corrupt)?;
    *bytes = rest;
    Ok(*first)
}

/// Checks a saved state, and gives its model's fingerprint and its pieces.
fn open(saved: &[u8]) -> Result<(u64, &[u8]), StateError> {
    let mut header = saved.strip_prefix(&MAGIC).ok_or(StateError::NotAState)?;
    match u32::from_le_bytes(take(&mut header)?) {
        VERSION => {}
        found => return Err(StateError::Version { found }),
    }
    let len = u32::from_le_bytes(take(&mut header)?) as usize;
    let fingerprint = u64::from_le_bytes(take(&mut header)?);
    let (body, checksum) =
        saved.get(..len).and_then(<[u8]>::split_last_chunk).ok_or(StateError::Corrupt)?;
    let pieces = body.get(HEADER_LEN..).filter(|_| fnv1a(&[body]).to_le_bytes() == *checksum);
    Ok((fingerprint, pieces.ok_or(StateError::Corrupt)?))
}

fn each_piece(
    mut pieces: &[u8],
    mut visit: impl FnMut(u64, &[u8]) -> Result<(), StateError>,
) -> Result<(), StateError> {
    while !pieces.is_empty() {
        let key = u64::from_le_bytes(take(&mut pieces)?);
        let len = u32::from_le_bytes(take(&mut pieces)?) as usize;
        let bytes = pieces.split_off(..len).ok_or(StateError::Corrupt)?;
        if len > 0 {
            visit(key, bytes)?;
        }
    }
    Ok(())
}
