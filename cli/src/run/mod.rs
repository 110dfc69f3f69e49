//! `goldcrest run`.

mod events;
mod plot;
mod print;
mod save;

use std::io::Write;
use std::num::NonZeroUsize;
use std::path::PathBuf;

use anyhow::{Result, ensure};

use crate::input::{self, Feed};
use crate::session::{self, Limits, NoObserver, Runner};
use crate::tensor::TensorSpec;
use crate::{Out, files, labels, model};
use events::{Rules, Track};
use print::Printer;
use save::Saver;

#[derive(clap::Args)]
#[command(group(clap::ArgGroup::new("detector").multiple(true).conflicts_with("top")))]
pub struct Args {
    #[command(flatten)]
    model: model::Args,
    /// Reset the recurrent state before every run [default: it carries on]
    #[arg(long)]
    reset: bool,
    /// Write output_<i>.npy here, with the stored values, instead of printing the results
    #[arg(long, short, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Name the classes from a file with one on each line, and print the best
    #[arg(long, value_name = "FILE")]
    labels: Option<PathBuf>,
    /// Print only the K best classes [default: 3 with --labels]
    #[arg(long, visible_alias = "top-k", value_name = "K")]
    top: Option<NonZeroUsize>,
    /// Print a line of JSON for each run, or for each event
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    input: input::Args,
    #[command(flatten)]
    events: events::Args,
    #[command(flatten)]
    limits: Limits,
}

pub fn command(args: &Args, out: &mut Out) -> Result<()> {
    let (model, mut arena) = (args.model.read()?, Vec::new());
    let mut net = session::load(&model, &mut arena, &args.limits, false)?;
    let outputs = session::outputs(&net);
    let labels = args
        .labels
        .as_deref()
        .map(|file| labels::read(file, &outputs, TensorSpec::classes))
        .transpose()?;
    let rules =
        args.events.follows_scores().then(|| Rules::new(&args.events, &outputs, labels.as_deref()));
    let rules = rules.transpose()?;
    let mut options = args.input.options.clone();
    // A model with no state sees a word only if a window holds all of it.
    if rules.is_some() && options.decoding.front_end.is_some() && !session::has_state(&model)? {
        options.hop = options.hop.or(NonZeroUsize::new(1));
    }
    let feeds = input::read_feeds(&args.input.sources(), &session::inputs(&net), &options)?;
    ensure!(
        args.events.svg.is_none() || feeds.len() == 1,
        "--svg plots one recording or set of files, and --input gave {}",
        feeds.len()
    );
    let runs = Feed::total_runs(&feeds);
    let run_axis = (runs > 1 || feeds.iter().any(Feed::has_run_axis)).then_some(runs);

    let mut saver =
        args.out.as_deref().map(|dir| Saver::new(dir, &outputs, run_axis)).transpose()?;
    let is_asked_to_print = args.json || args.top.is_some() || labels.is_some();
    let printer = Printer {
        labels: labels.as_deref(),
        top: args.top,
        json: args.json,
        has_many_runs: runs > 1,
    };
    let prints_runs = !args.events.detects() && (saver.is_none() || is_asked_to_print);
    let writes_files = saver.is_some() || args.events.svg.is_some();
    let (runner, mut number) = (Runner::new(runs, &args.limits)?, 0);
    'feeds: for feed in &feeds {
        let mut track = rules.as_ref().map(|rules| Track::new(rules, feed));
        for run in 0..feed.runs() {
            // A front end starts each recording from its reset state, so the model does too.
            if args.reset || (run == 0 && options.decoding.front_end.is_some()) {
                net.reset();
            }
            session::set_inputs(&mut net, feed, run)?;
            runner.run(&mut net, &mut NoObserver)?;
            let results =
                (0..outputs.len()).map(|i| net.output(i)).collect::<Result<Vec<_>, _>>()?;
            let events = track.as_mut().map_or(0, |track| track.add(&results));
            if prints_runs || events > 0 {
                runner.without_progress_bar(|| {
                    match track.as_ref().filter(|_| !prints_runs) {
                        Some(track) => track.print(out, events, args.json, feeds.len() > 1)?,
                        None => printer.print(out, number, (feed, run), &results)?,
                    }
                    out.flush()
                })?;
            }
            saver.as_mut().map(|saver| saver.append(&results)).transpose()?;
            if out.get_ref().is_closed && !writes_files {
                break 'feeds;
            }
            number += 1;
        }
        if let Some(track) = &track {
            runner.without_progress_bar(|| track.note_if_empty());
        }
        if let Some((track, path)) = track.zip(args.events.svg.as_ref()) {
            files::write_text(path, &plot::draw(&track, &model.name))?;
        }
    }
    drop(runner);
    saver.map_or(Ok(()), Saver::finish)
}
