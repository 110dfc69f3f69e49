//! WAV files.

use anyhow::{Context, Result, ensure};
use goldcrest::DType;
use hound::{SampleFormat, WavReader};

use super::{Args, Source, Target, Values};
use crate::array::{Number, integer_range};
use crate::text;

pub fn read(file: &[u8], args: &Args, target: &Target) -> Result<Source> {
    let (mut samples, mut channels) =
        decode(file).context("it is not a PCM or float WAV file that can be read")?;
    let (info, length) = (target.info, samples.len() / channels);
    if channels > 1 && info.shape().last() != Some(&(channels as u32)) {
        target.explain(format_args!("its {channels} channels are averaged into one"));
        let mean = |frame: &[f64]| frame.iter().sum::<f64>() / channels as f64;
        (samples, channels) = (samples.chunks_exact(channels).map(mean).collect(), 1);
    }

    // An 8-bit input that the recording does not fit is most likely for a spectrogram.
    let may_leave_rest = args.hop.is_some() || info.dtype().size() > 1;
    ensure!(
        info.count() > 0
            && samples.len() >= info.count()
            && (may_leave_rest || samples.len().is_multiple_of(info.count())),
        "its samples have the shape {}, which does not fill runs of {}. If the model takes samples \
         and not features such as a spectrogram, --hop cuts a longer recording into windows",
        text::shape(&[length, channels]),
        text::shape(info.shape())
    );

    let is_real = target.quantization().is_some() && args.values != Some(Values::Stored);
    let bytes = match integer_range(info.dtype()).filter(|_| !is_real) {
        None => target.store(samples.into_iter().map(Number::Double), Values::Real)?,
        Some((least, most)) => {
            // A wider integer type takes 16-bit samples too, as speech front ends do.
            let full = if info.dtype().size() == 1 { 128.0 } else { 32_768.0 };
            let silence = if info.dtype() == DType::U8 { 128.0 } else { 0.0 };
            let pcm = |x: f64| ((x * full + silence).round() as i128).clamp(least, most);
            target.store(samples.into_iter().map(|x| Number::Integer(pcm(x))), Values::Stored)?
        }
    };
    Ok(target.windows(bytes, args.hop.map(|hop| hop.get().saturating_mul(channels))))
}

/// The samples, from -1 to 1 with the channels interleaved, and the number of channels.
fn decode(file: &[u8]) -> hound::Result<(Vec<f64>, usize)> {
    let mut reader = WavReader::new(file)?;
    let spec = reader.spec();
    let full = 2f64.powi(i32::from(spec.bits_per_sample) - 1);
    let samples: hound::Result<_> = match spec.sample_format {
        SampleFormat::Float => reader.samples::<f32>().map(|x| Ok(f64::from(x?))).collect(),
        SampleFormat::Int => reader.samples::<i32>().map(|x| Ok(f64::from(x?) / full)).collect(),
    };
    Ok((samples?, spec.channels.into()))
}
