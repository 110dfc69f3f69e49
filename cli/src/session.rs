//! An interpreter on the host, within limits of memory and time.

use std::io::IsTerminal;
use std::num::NonZeroU64;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use std::{io, process, thread};

use anyhow::{Context, Result, ensure};
use goldcrest::{Interpreter, Observer, TensorInfo, ops};
use goldcrest_plan::plan::ALIGN;
use goldcrest_plan::prepare::{Settings, Taps};
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

use crate::input::Feed;
use crate::model::Model;
use crate::text;

#[derive(clap::Args)]
#[command(next_help_heading = "Limits")]
pub struct Limits {
    /// Give up on a run that takes longer than this
    #[arg(long, value_name = "SECONDS", default_value = "30")]
    timeout: NonZeroU64,
    /// Refuse a model that needs a larger arena than this
    #[arg(long, value_name = "MIB", default_value_t = 256)]
    max_arena: u32,
}

/// Loads `model` in `arena`, which is made as large as it needs.
pub fn load<'a>(
    model: &'a Model,
    arena: &'a mut Vec<u8>,
    limits: &Limits,
    layer_by_layer: bool,
) -> Result<Interpreter<'a>> {
    let needed = model
        .prepare(&Settings { layer_by_layer: Taps::new(layer_by_layer), ..model.settings() })?
        .layout
        .arena();
    let mib = needed.div_ceil(1 << 20);
    ensure!(
        mib <= limits.max_arena as usize,
        "the model needs an arena of {mib} MiB, and the limit is {}; raise it with --max-arena",
        limits.max_arena
    );
    arena
        .try_reserve_exact(needed + ALIGN)
        .with_context(|| format!("cannot get {mib} MiB for the arena"))?;
    arena.resize(needed + ALIGN, 0);
    let options = model.options().layer_by_layer(layer_by_layer);
    Ok(Interpreter::with_options(&model.bytes, arena, ops::ALL, options)?)
}

pub fn inputs<'a>(net: &Interpreter<'a>) -> Vec<TensorInfo<'a>> {
    (0..).map_while(|index| net.input_info(index).ok()).collect()
}

pub fn outputs<'a>(net: &Interpreter<'a>) -> Vec<TensorInfo<'a>> {
    (0..).map_while(|index| net.output_info(index).ok()).collect()
}

/// An observer that looks at nothing.
pub struct Unobserved;

impl Observer for Unobserved {}

/// Carries out runs, while a thread shows progress and holds each run to the time limit.
pub struct Runner {
    bar: ProgressBar,
    /// When the run that is under way began.
    began: Arc<Mutex<Option<Instant>>>,
    /// Dropping it ends the thread.
    _alive: mpsc::Sender<()>,
}

impl Runner {
    pub fn new(runs: usize, limits: &Limits) -> Result<Self> {
        let style = ProgressStyle::with_template("{pos} of {len} runs {wide_bar} {elapsed}")?;
        let bar = ProgressBar::with_draw_target(Some(runs as u64), ProgressDrawTarget::hidden());
        let (alive, stop) = mpsc::channel();
        let this = Self { bar: bar.with_style(style), began: Arc::default(), _alive: alive };
        let (bar, began, timeout) = (this.bar.clone(), this.began.clone(), limits.timeout.get());
        thread::Builder::new().spawn(move || watch(&bar, &began, timeout, &stop))?;
        Ok(this)
    }

    /// Carries out run number `run` of `feed`.
    pub fn run(
        &self,
        net: &mut Interpreter,
        feed: &Feed,
        run: usize,
        observer: &mut impl Observer,
    ) -> Result<()> {
        for (index, source) in feed.sources.iter().enumerate() {
            net.input(index)?.bytes_mut().copy_from_slice(source.bytes(run));
        }
        self.mark(Some(Instant::now()));
        let outcome = net.run_observed(observer);
        self.mark(None);
        outcome.with_context(|| format!("run {} failed", self.bar.position()))?;
        self.bar.inc(1);
        Ok(())
    }

    fn mark(&self, time: Option<Instant>) {
        if let Ok(mut began) = self.began.lock() {
            *began = time;
        }
    }

    /// Takes the progress bar off the terminal while `print` runs.
    pub fn aside<T>(&self, print: impl FnOnce() -> T) -> T {
        self.bar.suspend(print)
    }
}

impl Drop for Runner {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}

/// One kernel can take any time and cannot be interrupted, so a late run ends the process.
fn watch(
    bar: &ProgressBar,
    began: &Mutex<Option<Instant>>,
    timeout: u64,
    stop: &mpsc::Receiver<()>,
) {
    const SECONDS_BETWEEN_LINES: u64 = 5;
    let mut seconds = 0;
    while stop.recv_timeout(Duration::from_secs(1)) == Err(RecvTimeoutError::Timeout) {
        seconds += 1;
        if began.lock().is_ok_and(|at| at.is_some_and(|at| at.elapsed().as_secs() >= timeout)) {
            let run = bar.position();
            bar.finish_and_clear();
            text::tell(format_args!(
                "error: run {run} did not end within {timeout} s; the model may loop for ever. \
                 Allow it longer with --timeout"
            ));
            process::exit(1);
        }
        if io::stderr().is_terminal() {
            if seconds == 1 {
                bar.set_draw_target(ProgressDrawTarget::stderr());
            }
            bar.tick();
        } else if seconds % SECONDS_BETWEEN_LINES == 0 {
            let (done, runs) = (bar.position(), bar.length().unwrap_or(0));
            text::tell(format_args!("{done} of {runs} runs after {seconds} s"));
        }
    }
}
