//! Loads and runs the models that xtask sends, and sends back their outputs.
//!
//! The crate is `no_std`, so a conformance case goes through the same code in a process on the
//! host and in the firmware of an emulated board.
#![no_std]

mod channel;
pub mod wire;

use core::fmt::Display;

use goldcrest::{Interpreter, ops};

use channel::Channel;
pub use channel::Streams;
use wire::{Reply, Request};

/// What the arena and its surroundings hold before loading, so that nothing can rely on zeros.
const FILL: u8 = 0xA5;
/// How far below the arena a stray write is noticed.
const MARGIN: usize = 256;

/// Carries out every job. The model and the arena each go at the very end of their bank, where a
/// board can trap any access past them. Both banks must be 8-aligned.
pub fn serve(streams: &mut dyn Streams, [models, arenas]: [&mut [u8]; 2]) {
    let channel = &mut Channel::new(streams);
    while let Some((request, len)) = channel.next() {
        // Any other request is left over from a job that stopped early.
        if request == Request::Model {
            let (Ok(verdict) | Err(verdict)) = job(channel, len, models, arenas);
            channel.send(verdict, &[]);
        }
    }
}

fn job(
    channel: &mut Channel,
    len: usize,
    models: &mut [u8],
    arenas: &mut [u8],
) -> Result<Reply, Reply> {
    let start = models.len().checked_sub(len);
    let start = start.ok_or("the model is larger than the board's memory").or_fail(channel)?;
    let model = &mut models[start & !3..][..len];
    channel.payload(model);

    let roomy = Interpreter::new(model, &mut arenas[MARGIN..], ops::ALL);
    let needed = roomy.map_err(|error| channel.explain(Reply::Refused, error))?.arena_used();

    // Load again in no more than that, between guards.
    let start = (arenas.len() - needed) & !7;
    let guarded = &mut arenas[start - MARGIN..];
    guarded.fill(FILL);
    let (below, rest) = guarded.split_at_mut(MARGIN);
    let (arena, above) = rest.split_at_mut(needed);
    let mut net = Interpreter::new(model, arena, ops::ALL).or_fail(channel)?;
    session(channel, &mut net)?;
    if below.iter().chain(&*above).any(|&byte| byte != FILL) {
        return Err(channel.explain(Reply::Failed, "something wrote outside the arena"));
    }
    Ok(Reply::Done)
}

fn session(channel: &mut Channel, net: &mut Interpreter) -> Result<(), Reply> {
    let mut inputs = 0;
    loop {
        match channel.next().expect("a job has an end") {
            (Request::Signature, len) => {
                let key = &mut [0; 255][..len];
                channel.payload(key);
                net.reset();
                net.select_signature(str::from_utf8(key).or_fail(channel)?).or_fail(channel)?;
            }
            (Request::Input, len) => {
                let input = net.input(inputs).or_fail(channel)?.bytes_mut();
                agree(channel, "bytes in an input", input.len(), len)?;
                channel.payload(input);
                inputs += 1;
            }
            (Request::Run, _) => {
                agree(channel, "inputs", net.input_count(), core::mem::take(&mut inputs))?;
                net.run().or_fail(channel)?;
                for index in 0..net.output_count() {
                    let output = net.output(index).or_fail(channel)?;
                    channel.send(Reply::Text, output.dtype().name().as_bytes());
                    channel.send(Reply::Shape, bytemuck::cast_slice(output.shape()));
                    channel.send(Reply::Output, output.bytes());
                }
            }
            (Request::End | Request::Model, _) => return Ok(()),
        }
    }
}

fn agree(channel: &mut Channel, what: &str, model: usize, case: usize) -> Result<(), Reply> {
    if model == case {
        return Ok(());
    }
    Err(channel.explain(Reply::Failed, format_args!("the model has {model} {what}, not {case}")))
}

trait OrFail<T> {
    /// Reports the error as the reason why the job failed.
    fn or_fail(self, channel: &mut Channel) -> Result<T, Reply>;
}

impl<T, E: Display> OrFail<T> for Result<T, E> {
    fn or_fail(self, channel: &mut Channel) -> Result<T, Reply> {
        self.map_err(|error| channel.explain(Reply::Failed, error))
    }
}
