//! `goldcrest validate`: a model's accuracy on a test set, and its error against another model.

mod chart;
mod classes;
mod folders;
mod layers;
mod print;
mod reference;
mod subject;
mod truth;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::Serialize;

use crate::input::{self, Feed, Notes, Source};
use crate::model::{self, LoadOptions, Model};
use crate::session::{self, Limits, NoObserver, Runner};
use crate::tensor::TensorSpec;
use crate::{Out, files, json, labels, text};
pub use classes::Accuracy;
use classes::Classifier;
use folders::Folders;
pub use layers::{LayerError, LayerId};
pub use reference::Comparison;
use reference::Reference;
use subject::Subject;

#[derive(clap::Args)]
#[command(group(clap::ArgGroup::new("answers").args(["truth", "front_end"]).multiple(true)))]
pub struct Args {
    #[command(flatten)]
    model: model::Args,
    /// The right class of each sample: an array of class numbers or one-hot rows, or text with a
    /// class on each line [default with --front-end: the name of each recording's folder]
    #[arg(long, value_name = "FILE", required_unless_present_any = ["against", "front_end"])]
    truth: Option<PathBuf>,
    /// Compare with this model too, such as the float one that it was quantised from
    #[arg(long, value_name = "MODEL")]
    against: Option<PathBuf>,
    /// Exit with 1 if the accuracy is below this, from 0 to 1
    #[arg(long, value_name = "SHARE", value_parser = share, requires = "answers")]
    min_accuracy: Option<f64>,
    /// Name the classes from a file with one on each line
    #[arg(long, value_name = "FILE")]
    labels: Option<PathBuf>,
    /// The output that holds the scores, counted from 0
    #[arg(long, value_name = "N", default_value_t = 0)]
    output: usize,
    /// For an output with one score: class 1 is predicted above this [default: 0.5]
    #[arg(long, value_name = "SCORE", allow_negative_numbers = true)]
    threshold: Option<f64>,
    /// Draw the confusion matrix
    #[arg(long, value_name = "FILE", requires = "answers")]
    svg: Option<PathBuf>,
    /// Print the report as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    input: input::Args,
    #[command(flatten)]
    limits: Limits,
}

fn share(text: &str) -> Result<f64, &'static str> {
    let share = text.parse().ok().filter(|share| (0.0..=1.0).contains(share));
    share.ok_or("expected a number from 0 to 1, such as 0.9 for 90%")
}

/// What a model is validated on. At least one of `truth`, `against` and a front end is needed.
#[derive(Default)]
pub struct Request<'a> {
    /// A source for each of the model's inputs, in order. Further sets are further samples.
    pub inputs: &'a [Source],
    pub input_options: input::Options,
    pub truth: Option<&'a Source>,
    pub against: Option<&'a Model>,
    /// A name for each class.
    pub labels: Option<Vec<String>>,
    /// The index of the output that holds the scores.
    pub output: usize,
    /// For an output with one score: class 1 is predicted above this. The default is 0.5.
    pub threshold: Option<f64>,
    pub limits: Limits,
}

impl Request<'_> {
    /// With a front end, a whole recording is one sample.
    fn read_feeds(&self, inputs: &[TensorSpec], notes: Notes) -> Result<Vec<Feed>> {
        let mut feeds = Feed::read_all(self.inputs, inputs, &self.input_options, notes)?;
        if self.input_options.decoding.front_end.is_some() {
            feeds.iter_mut().filter(|feed| feed.timing().is_some()).for_each(Feed::join_runs);
        }
        Ok(feeds)
    }
}

/// It serialises to what `--json` prints.
#[derive(Serialize)]
pub struct Report {
    pub samples: usize,
    /// More than `samples` if the output has several rows of scores.
    pub predictions: usize,
    pub classes: usize,
    pub labels: Option<Vec<String>>,
    /// Present if there was a truth.
    #[serde(flatten)]
    pub accuracy: Option<Accuracy>,
    /// Present if there was another model.
    #[serde(flatten)]
    pub comparison: Option<Comparison>,
}

impl Report {
    /// Draws the confusion matrix, as SVG.
    pub fn save_chart(&self, path: &Path, model_name: &str) -> Result<()> {
        files::write_text(path, &chart::draw(self, model_name)?)
    }

    /// The class's label, escaped, or else its number.
    fn class_name(&self, class: usize) -> String {
        self.labels.as_ref().map_or(class.to_string(), |labels| text::printable(&labels[class]))
    }
}

/// Runs every sample from reset state, and scores the results.
pub fn report(model: &Model, request: &Request) -> Result<Report> {
    let has_front_end = request.input_options.decoding.front_end.is_some();
    ensure!(
        request.truth.is_some() || request.against.is_some() || has_front_end,
        "give the right classes, another model to compare with, or both"
    );
    let (mut arena, mut reference_arena) = (Vec::new(), Vec::new());
    let mut subject = Subject::load(model, &mut arena, request)?;
    let output = subject.select_output(request.output)?;
    let classifier = Classifier::new(&output, request.threshold)?;
    if let Some(labels) = &request.labels {
        let (given, classes) = (text::plural(labels.len(), "label"), classifier.classes());
        ensure!(labels.len() == classes, "there are {given} for {classes} classes");
    }
    let feeds = request.read_feeds(&subject.inputs, Notes::All)?;
    let samples = Feed::total_runs(&feeds);
    let parts = feeds.iter().map(Feed::parts).fold(0, usize::saturating_add);
    let rows = output.count() / output.classes();
    let truth = request.truth.map(|source| {
        let truth =
            truth::read(source, samples, rows, classifier.classes(), request.labels.as_deref());
        truth
            .with_context(|| format!("cannot use {} as the truth", text::printable(&source.name())))
    });
    let (mut truth, mut labels) = (truth.transpose()?, request.labels.clone());
    let folders = Folders::of(&feeds);
    // To compare two models, a single folder of recordings needs no label.
    if truth.is_none() && has_front_end && (request.against.is_none() || folders.names().len() > 1)
    {
        let names = labels.map_or_else(|| folders.as_labels(classifier.classes()), Ok)?;
        let classes = folders.classes(&names)?.into_iter().zip(&feeds);
        let each_row = classes.flat_map(|(class, feed)| vec![class; feed.runs() * rows]);
        (truth, labels) = (Some(each_row.collect()), Some(names));
    }

    let (comparison, predictions) = if let Some(other) = request.against {
        let reference = Reference::load(other, &mut reference_arena, &subject, &feeds, request)
            .with_context(|| format!("cannot compare with {}", other.name))?;
        let runner = Runner::new(reference.total_runs(&subject, parts), &request.limits)?;
        let (comparison, predictions) =
            reference.compare(&mut subject, &feeds, classifier, truth.as_deref(), &runner)?;
        (Some(comparison), predictions)
    } else {
        let runner = Runner::new(parts.saturating_mul(subject.runs_per_sample), &request.limits)?;
        let mut predictions = Vec::new();
        for (feed, run) in Feed::each_run(&feeds) {
            let sample = feed.bytes(run, &subject.inputs)?;
            predictions.extend(classifier.predict(&subject.run(
                &sample,
                &runner,
                &mut NoObserver,
            )?));
        }
        (None, predictions)
    };
    Ok(Report {
        samples,
        predictions: predictions.len(),
        classes: classifier.classes(),
        labels,
        accuracy: truth.map(|truth| Accuracy::new(&truth, &predictions, classifier.classes())),
        comparison,
    })
}

pub(crate) fn command(args: &Args, out: &mut Out) -> Result<()> {
    let model = args.model.read()?;
    // The other model takes each sample whole, because a float export often cannot stream.
    let options = LoadOptions { frames: None, ..model.load_options.clone() };
    let against = args.against.as_deref().map(|path| Model::read(path, options)).transpose()?;
    let labels = args.labels.as_deref().map(|path| {
        let mut arena = Vec::new();
        let outputs = session::outputs(&session::load(&model, &mut arena, &args.limits, false)?);
        // An output with one score has two classes.
        labels::read(path, &outputs, |output| output.classes().max(2))
    });
    let truth = args.truth.clone().map(Source::File);
    let request = Request {
        inputs: &args.input.sources(),
        input_options: args.input.options.clone(),
        truth: truth.as_ref(),
        against: against.as_ref(),
        labels: labels.transpose()?,
        output: args.output,
        threshold: args.threshold,
        limits: args.limits,
    };
    let report = report(&model, &request)?;
    ensure!(
        args.min_accuracy.is_none() || report.accuracy.is_some(),
        "--min-accuracy needs --truth, or a folder of recordings for each label"
    );

    if args.json {
        json::write_line(out, &report)?;
    } else {
        print::text(out, &report, against.as_ref().map_or("", |other| &other.name))?;
    }
    if let Some(path) = &args.svg {
        report.save_chart(path, &model.name)?;
    }
    if let Some((minimum, Accuracy { accuracy, correct, .. })) =
        args.min_accuracy.zip(report.accuracy)
    {
        ensure!(
            accuracy >= minimum,
            "the accuracy, {accuracy:.4} ({correct} of {}), is below the minimum of {minimum}",
            report.predictions
        );
    }
    Ok(())
}
