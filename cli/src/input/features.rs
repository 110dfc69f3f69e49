//! `--front-end`: a recording becomes frames of features.

use std::num::NonZeroUsize;

use anyhow::{Result, ensure};
use goldcrest::{Element, Quantization};
use goldcrest_arrays::{Number, integer_range};
use goldcrest_compiler::front_end::{Config, Preset, Tables};

use super::encoder::Encoder;
use super::wav::Recording;
use super::{Reader, Samples, Timing, Values, resample};
use crate::text;

pub(super) fn read(recording: Recording, config: &Config, reader: &Reader) -> Result<Samples> {
    let (input, features) = (reader.input, config.features as usize);
    let is_flat = input.classes() == input.count();
    ensure!(
        input.count() > 0
            && input.count().is_multiple_of(features)
            && (is_flat || input.has_frame_of(features)),
        "{} gives {} in each frame, and the input does not hold whole frames of that size",
        config.preset.name(),
        text::plural(features, "feature")
    );
    let mut pcm = resample::read_pcm(recording, config.rate, reader)?;

    let (window, hop) = (config.window as usize, config.hop as usize);
    let seconds = |samples: usize| samples as f64 / f64::from(config.rate);
    let run_frames = input.count() / features;
    let run_samples = window + (run_frames - 1) * hop;
    if pcm.len() < run_samples {
        let run = seconds(run_samples);
        reader.note_once(format!("it is shorter than one run of {run} s, so silence is added"));
        pcm.resize(run_samples, 0);
    }
    let step_frames = reader.options.hop.map_or(run_frames, NonZeroUsize::get);
    let step_samples = step_frames.saturating_mul(hop);
    let (steps, unused) =
        ((pcm.len() - run_samples) / step_samples, (pcm.len() - run_samples) % step_samples);
    if seconds(unused) > 0.1 {
        reader.note_once("its end does not fill a run and is left out; try a shorter --hop".into());
    }

    let mut config = config.clone();
    if config.preset == Preset::Mfcc && config.full_scale.is_none() {
        reader.note_once(
            "its highest sample counts as 1, as in MLPerf Tiny's training. For the features that \
             a device computes, pass --front-end mfcc,full_scale=32768"
                .into(),
        );
        config.full_scale = pcm.iter().max().filter(|&&peak| peak > 0).map(|&peak| peak as u16);
    }
    let takes_integers = integer_range(input.dtype).is_some() && input.quantization.is_none();
    let values = reader.options.decoding.values.unwrap_or(match takes_integers {
        true => Values::Stored,
        false => Values::Real,
    });
    let (scale, zero_point) = config.quantization();
    let to_number = |stored: i16| match values {
        Values::Stored => Number::Integer(stored.into()),
        Values::Real => Number::Single(stored.dequantize(Quantization { scale, zero_point })),
    };
    let mut encoder = Encoder::new(reader, values);
    for frame in Tables::new(&config).features(&pcm[..pcm.len() - unused]) {
        encoder.extend(frame.into_iter().map(to_number))?;
    }
    let samples = encoder.into_windows(reader.hop(features).filter(|_| steps > 0))?;
    let timing = Timing { first: seconds(run_samples), step: seconds(step_samples) };
    Ok(Samples { timing: Some(timing), ..samples })
}
