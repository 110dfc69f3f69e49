//! Loads and runs the models that xtask sends, and sends back their outputs.
//!
//! The crate is `no_std`, so a conformance case goes through the same code in a process on the
//! host and in the firmware of an emulated board.
#![no_std]

mod channel;
mod compiled;
pub mod trial;
pub mod wire;

use core::fmt::Display;

use goldcrest::{Interpreter, Operator, ops};
use goldcrest_plan::plan;

pub use channel::Streams;
use channel::{Channel, Stopped};
pub use compiled::AnyModel;
use wire::{Reply, Request};

/// Every operator. A crate that names `ops::ALL` compiles its own copy of the kernels. With this one
/// copy the tests build sooner, and the fuzzer knows which crate to instrument.
pub static OPERATORS: &[Operator] = ops::ALL;

/// What the arena and its surroundings hold before loading, so that nothing can rely on zeros.
const FILL: u8 = 0xA5;
/// How far below the arena an out-of-bounds write is detected.
const MARGIN: usize = 256;

/// Carries out every job. The model and the arena each go at the very end of their bank, where a
/// board can trap any access past them. Both banks must be 8-aligned.
pub fn serve(streams: &mut dyn Streams, [models, arenas]: [&mut [u8]; 2]) {
    let channel = &mut Channel::new(streams);
    while let Some((request, len)) = channel.next() {
        let result = match request {
            Request::Model => model_job(channel, len, models, arenas),
            Request::Plan => plan_job(channel, len, models, arenas),
            Request::Trial => trial_job(channel, len, models, arenas),
            // Left over from a job that stopped early.
            _ => continue,
        };
        if result.is_ok() {
            channel.send(Reply::Done);
        }
    }
}

fn model_job(
    channel: &mut Channel,
    len: usize,
    models: &mut [u8],
    arenas: &mut [u8],
) -> Result<(), Stopped> {
    let model = receive(channel, len, 4, models)?;
    let first_load = Interpreter::new(model, &mut arenas[MARGIN..], OPERATORS);
    let needed = first_load.map_err(|error| channel.refuse(error))?.arena_used();
    with_guarded_arena(channel, needed, arenas, |channel, arena| {
        let before = checksum(model);
        let mut net = Interpreter::new(model, arena, OPERATORS).or_fail(channel)?;
        session(channel, &mut net)?;
        check_unchanged(channel, model, before)
    })
}

fn plan_job(
    channel: &mut Channel,
    len: usize,
    models: &mut [u8],
    arenas: &mut [u8],
) -> Result<(), Stopped> {
    let image = receive(channel, len, plan::ALIGN, models)?;
    let header: &plan::Header = plan::record(image, 0).expect("a plan starts with a header");
    let state_bytes = (header.state_bytes as usize).next_multiple_of(plan::ALIGN);
    let len = state_bytes + MARGIN + header.scratch_bytes as usize;
    with_guarded_arena(channel, len, arenas, |channel, arena| {
        // A user's firmware has the state and the scratch apart, so they get a margin between them.
        let (state, scratch) = arena.split_at_mut(state_bytes + MARGIN);
        let (state, between) = state.split_at_mut(header.state_bytes as usize);
        state.fill(0);
        let before = checksum(image);
        // SAFETY: xtask has compiled the image for this core, with its kernels named by row.
        let net = unsafe { AnyModel::interpreter(image, state, scratch) };
        session(channel, &mut net.expect("the arena fits the plan"))?;
        if !is_filled(between) {
            return Err(channel.fail("something wrote between the state and the scratch"));
        }
        check_unchanged(channel, image, before)
    })
}

fn trial_job(
    channel: &mut Channel,
    len: usize,
    models: &mut [u8],
    arenas: &mut [u8],
) -> Result<(), Stopped> {
    let file = receive(channel, len, 4, models)?;
    // The margins are checked first, so a file that is refused must leave them intact too.
    let outcome = with_guarded_arena(channel, trial::ARENA_BYTES, arenas, |_, arena| {
        Ok(trial::trial(file, arena))
    })?;
    outcome.map_err(|_| channel.refuse(""))
}

/// Reads a payload of `len` bytes, to as near the end of `bank` as `align` allows.
fn receive<'a>(
    channel: &mut Channel,
    len: usize,
    align: usize,
    bank: &'a mut [u8],
) -> Result<&'a [u8], Stopped> {
    let start = bank.len().checked_sub(len);
    let start = start.ok_or("the model is larger than the board's memory").or_fail(channel)?;
    let place = &mut bank[start / align * align..][..len];
    channel.read_payload(place);
    Ok(place)
}

/// Gives `work` an arena of exactly `len` bytes at the end of `bank`, and checks its surroundings.
fn with_guarded_arena<T>(
    channel: &mut Channel,
    len: usize,
    bank: &mut [u8],
    work: impl FnOnce(&mut Channel, &mut [u8]) -> Result<T, Stopped>,
) -> Result<T, Stopped> {
    let start = bank.len().checked_sub(len + MARGIN);
    let start = start.ok_or("the arena is larger than the board's memory").or_fail(channel)?;
    let guarded = &mut bank[start / plan::ALIGN * plan::ALIGN..];
    guarded.fill(FILL);
    let (below, rest) = guarded.split_at_mut(MARGIN);
    let (arena, above) = rest.split_at_mut(len);
    let result = work(channel, arena)?;
    if !is_filled(below) || !is_filled(above) {
        return Err(channel.fail("something wrote outside the arena"));
    }
    Ok(result)
}

/// Whether a margin still holds [`FILL`].
fn is_filled(margin: &[u8]) -> bool {
    margin.iter().all(|&byte| byte == FILL)
}

/// Not inlined, and hidden from the optimiser, which may assume that borrowed bytes never change.
#[inline(never)]
fn checksum(bytes: &[u8]) -> u32 {
    let (words, rest) = core::hint::black_box(bytes).as_chunks();
    let words = words.iter().map(|&word| u32::from_le_bytes(word));
    words.chain(rest.iter().map(|&byte| byte.into())).fold(0, |sum, word| sum.rotate_left(1) ^ word)
}

/// A model is in RAM here, but in flash on a real board, where a write faults or is lost.
fn check_unchanged(channel: &mut Channel, model: &[u8], before: u32) -> Result<(), Stopped> {
    if checksum(model) == before {
        return Ok(());
    }
    Err(channel.fail("something wrote to the model"))
}

fn session(channel: &mut Channel, net: &mut Interpreter) -> Result<(), Stopped> {
    let mut inputs = 0;
    loop {
        match channel.next().expect("a job has an end") {
            (Request::Signature, len) => {
                let key = &mut [0; 255][..len];
                channel.read_payload(key);
                net.reset();
                net.select_signature(str::from_utf8(key).or_fail(channel)?).or_fail(channel)?;
            }
            (Request::Input, len) => {
                let input = net.input(inputs).or_fail(channel)?.bytes_mut();
                check_count(channel, "bytes in an input", input.len(), len)?;
                channel.read_payload(input);
                inputs += 1;
            }
            (Request::Run, _) => {
                check_count(channel, "inputs", net.input_count(), core::mem::take(&mut inputs))?;
                net.run().or_fail(channel)?;
                for index in 0..net.output_count() {
                    let output = net.output(index).or_fail(channel)?;
                    let (shape, bytes) = (output.shape(), output.bytes());
                    channel.send(Reply::Output { dtype: output.dtype() as u8, shape, bytes });
                }
            }
            (Request::End | Request::Model | Request::Plan | Request::Trial, _) => return Ok(()),
        }
    }
}

fn check_count(
    channel: &mut Channel,
    what: &str,
    model: usize,
    case: usize,
) -> Result<(), Stopped> {
    if model == case {
        return Ok(());
    }
    Err(channel.fail(format_args!("the model has {model} {what}, not {case}")))
}

trait OrFail<T> {
    /// Reports the error as the reason why the job failed.
    fn or_fail(self, channel: &mut Channel) -> Result<T, Stopped>;
}

impl<T, E: Display> OrFail<T> for Result<T, E> {
    fn or_fail(self, channel: &mut Channel) -> Result<T, Stopped> {
        self.map_err(|error| channel.fail(error))
    }
}
