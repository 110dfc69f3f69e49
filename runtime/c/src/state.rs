//! Saving and restoring recurrent state.

use core::ffi::c_void;

use goldcrest::Interpreter;

use crate::interpreter::{Handle, loaded, loaded_mut};
use crate::status::{Status, attempt};
use crate::{slice, slice_mut};

/// The bytes that goldcrest_save_state writes. Zero if no model is loaded.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn goldcrest_state_bytes(net: *const Handle) -> usize {
    // SAFETY: the crate's contract.
    unsafe { loaded(net) }.map_or(0, Interpreter::saved_state_len)
}

/// Writes the recurrent state and the variables to a buffer outside the arena. The bytes can be
/// stored: they are tagged with the model and checksummed, and restore on any core.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn goldcrest_save_state(
    net: *mut Handle,
    buffer: *mut c_void,
    buffer_bytes: usize,
) -> Status {
    attempt(|| {
        // SAFETY: the crate's contract.
        let (net, buffer) = unsafe { (loaded_mut(net)?, slice_mut(buffer.cast(), buffer_bytes)?) };
        Ok(net.save_state(buffer).map(drop)?)
    })
}

/// Replaces the state with a saved one, and abandons any run. A failure changes nothing. Bytes after
/// the saved state are ignored.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn goldcrest_restore_state(
    net: *mut Handle,
    saved: *const c_void,
    saved_bytes: usize,
) -> Status {
    // SAFETY: the crate's contract.
    attempt(|| unsafe { Ok(loaded_mut(net)?.restore_state(slice(saved.cast(), saved_bytes)?)?) })
}
