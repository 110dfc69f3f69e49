//! Loading and running.

use core::ffi::{CStr, c_char, c_void};
use core::mem::MaybeUninit;

use goldcrest::{Interpreter, Options};

use crate::error::{Cause, Error, report};
use crate::status::{Status, attempt};
use crate::{OPERATORS, slice, slice_mut};

/// Room for a loaded model's interpreter. It needs no set-up before goldcrest_load, and no freeing.
/// Do not use a copy of it.
#[repr(C)]
pub struct Handle {
    /// Private.
    mark: u64,
    /// Private.
    room: [MaybeUninit<usize>; 22],
}

/// The mark of a handle that holds an interpreter.
const LOADED: u64 = u64::from_le_bytes(*b"goldcrst");

const _: () = assert!(size_of::<Interpreter>() <= size_of::<[usize; 22]>());
const _: () = assert!(align_of::<Interpreter>() <= align_of::<Handle>());

/// The interpreter in a handle.
pub(crate) unsafe fn loaded<'a>(net: *const Handle) -> Result<&'a Interpreter<'static>, Status> {
    // SAFETY: the crate's contract, and only a load that succeeds sets the mark.
    unsafe {
        let handle = net.as_ref().ok_or(Status::BadArgument)?;
        if handle.mark == LOADED {
            Ok(&*handle.room.as_ptr().cast())
        } else {
            Err(Status::NotLoaded)
        }
    }
}

/// The interpreter in a handle, to change.
pub(crate) unsafe fn loaded_mut<'a>(
    net: *mut Handle,
) -> Result<&'a mut Interpreter<'static>, Status> {
    // SAFETY: `loaded` has found an interpreter there, and calls do not overlap.
    unsafe { loaded(net).map(|_| &mut *(&raw mut (*net).room).cast()) }
}

/// How to load a model. All zeros gives the defaults.
#[repr(C)]
pub struct LoadOptions {
    /// Prepare only the signature with this key. Optional.
    pub signature: *const c_char,
    /// Feed a sequence model this many frames a run, instead of the number it was exported with.
    pub frames: u32,
    /// Keep the inputs intact through a run, at a cost in RAM.
    pub keep_inputs: bool,
    /// Room for later options. Leave it zero.
    pub reserved: [u32; 4],
}

unsafe fn key<'a>(key: *const c_char) -> Result<&'a str, Status> {
    if key.is_null() {
        return Err(Status::BadArgument);
    }
    // SAFETY: the crate's contract.
    unsafe { CStr::from_ptr(key) }.to_str().map_err(|_| Status::UnknownSignature)
}

/// Checks a .tflite model and plans its run in the arena. Any bytes give a model or a failure.
///
/// The model must start at a multiple of four, and is read in place. Up to seven bytes of an arena
/// that does not start at a multiple of eight are lost. Both belong to the interpreter for as long
/// as it is used. `options` and `error` are optional.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn goldcrest_load(
    net: *mut Handle,
    model: *const c_void,
    model_bytes: usize,
    arena: *mut c_void,
    arena_bytes: usize,
    options: *const LoadOptions,
    error: *mut Error,
) -> Status {
    // SAFETY: the crate's contract, and the assertions above show that an interpreter fits.
    let load = || unsafe {
        if net.is_null() {
            return Err(Status::BadArgument.into());
        }
        (&raw mut (*net).mark).write(0);
        let mut chosen = Options::new();
        if let Some(options) = options.as_ref() {
            chosen = chosen.keep_inputs(options.keep_inputs).frames(options.frames);
            if !options.signature.is_null() {
                chosen = chosen.signature(key(options.signature)?);
            }
        }
        let (model, arena) =
            (slice(model.cast(), model_bytes)?, slice_mut(arena.cast(), arena_bytes)?);
        let interpreter =
            Interpreter::with_options(model, arena, OPERATORS, chosen).map_err(Cause::Load)?;
        (&raw mut (*net).room).cast::<Interpreter>().write(interpreter);
        (&raw mut (*net).mark).write(LOADED);
        Ok(Status::Ok)
    };
    // SAFETY: the crate's contract.
    unsafe { report(load(), error) }
}

/// The smallest arena, at the same address, that this model loads and runs in. Zero if no model is
/// loaded.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn goldcrest_arena_used(net: *const Handle) -> usize {
    // SAFETY: the crate's contract.
    unsafe { loaded(net) }.map_or(0, Interpreter::arena_used)
}

/// Makes inputs, outputs and runs those of another signature. Signatures share their variables.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn goldcrest_select_signature(
    net: *mut Handle,
    signature: *const c_char,
) -> Status {
    // SAFETY: the crate's contract.
    attempt(|| unsafe { Ok(loaded_mut(net)?.select_signature(key(signature)?)?) })
}

/// Runs the model, or finishes the run that goldcrest_step began. Recurrent state carries on from
/// the run before. A run may overwrite its inputs. `error` is optional.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn goldcrest_run(net: *mut Handle, error: *mut Error) -> Status {
    let run = |net: &mut Interpreter| net.run().map(|()| Status::Ok).map_err(Cause::Run);
    // SAFETY: the crate's contract.
    unsafe { report(loaded_mut(net).map_err(Cause::Plain).and_then(run), error) }
}

/// Does one operator of a run, or one time step of a recurrent one. Gives GOLDCREST_STATUS_PENDING
/// until the outputs are ready. Taking an input abandons the run. `error` is optional.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn goldcrest_step(net: *mut Handle, error: *mut Error) -> Status {
    let step = |net: &mut Interpreter| {
        Ok(if net.step().map_err(Cause::Run)?.is_pending() { Status::Pending } else { Status::Ok })
    };
    // SAFETY: the crate's contract.
    unsafe { report(loaded_mut(net).map_err(Cause::Plain).and_then(step), error) }
}

/// Returns recurrent state and variables to how they were at load, and abandons any run.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn goldcrest_reset(net: *mut Handle) -> Status {
    // SAFETY: the crate's contract.
    attempt(|| unsafe { loaded_mut(net) }.map(Interpreter::reset))
}
