//! WAV files.

use std::io::{ErrorKind, Read};

use anyhow::{Context, Result, ensure};
use goldcrest::DType;
use goldcrest_arrays::{Number, integer_range};
use symphonia::core::codecs::audio::AudioDecoder;
use symphonia::core::errors::Error;
use symphonia::core::formats::FormatReader;
use symphonia::core::io::{MediaSourceStream, ReadOnlySource};
use symphonia::default::codecs::PcmDecoder;
use symphonia::default::formats::WavReader;

use super::encoder::Encoder;
use super::{Reader, Samples, Timing, Values};
use crate::text;

const UNREADABLE: &str = "it is not a PCM or float WAV file that can be read";
pub(super) const NO_SAMPLES: &str =
    "it holds no samples; the recorder may not have closed the file";

/// A program that writes to a pipe cannot fill in the length afterwards, so it declares one of
/// about 2 GiB or more.
const PLACEHOLDER_BYTES: u64 = 0x7fff_0000;

pub(super) fn read(mut recording: Recording, reader: &Reader) -> Result<Samples> {
    let input = reader.input;
    let keeps_channels = input.shape.last() == Some(&(recording.channels as u32));
    let (channels, averaged) =
        if keeps_channels { (recording.channels, 1) } else { (1, recording.channels) };
    if averaged > 1 {
        reader.note_default(format_args!("its {averaged} channels are averaged into one"));
    }

    let is_real =
        input.quantization.is_some() && reader.options.decoding.values != Some(Values::Stored);
    let pcm_range = integer_range(input.dtype).filter(|_| !is_real);
    // An integer type of more than 16 bits takes 16-bit samples too, as speech front ends do.
    let full_scale = if input.dtype.size() == 1 { 128.0 } else { 32_768.0 };
    let silence = if input.dtype == DType::U8 { 128.0 } else { 0.0 };
    let to_number = |sample: f64| match pcm_range {
        Some((least, most)) => {
            let pcm = (sample * full_scale + silence).round() as i64;
            Number::Integer(i128::from(pcm).clamp(least, most))
        }
        None => Number::Double(sample),
    };
    let mut encoder = Encoder::new(reader, pcm_range.map_or(Values::Real, |_| Values::Stored));
    while let Some(samples) = recording.next_block()? {
        let mean = |frame: &[f64]| frame.iter().sum::<f64>() / averaged as f64;
        encoder.extend(samples.chunks_exact(averaged).map(mean).map(to_number))?;
    }

    let count = encoder.count();
    ensure!(count > 0, NO_SAMPLES);
    // An 8-bit input that the recording does not fill exactly most likely takes a spectrogram.
    let may_leave_rest = reader.options.hop.is_some() || input.dtype.size() > 1;
    ensure!(
        input.count() > 0
            && count >= input.count()
            && (may_leave_rest || count.is_multiple_of(input.count())),
        "its samples have the shape {}, which does not fill runs of {}. If the model takes features \
         such as a spectrogram, pass --front-end. If it takes samples, --hop cuts a longer recording \
         into windows",
        text::shape(&[count / channels, channels]),
        text::shape(&input.shape)
    );
    let seconds = |values: usize| (values / channels) as f64 / f64::from(recording.rate);
    let step = reader.hop(channels).unwrap_or(input.count());
    let timing = Timing { first: seconds(input.count()), step: seconds(step) };
    let timing = (recording.rate > 0).then_some(timing);
    Ok(Samples { timing, ..encoder.into_windows(reader.hop(channels))? })
}

pub(super) struct Recording {
    file: WavReader<'static>,
    decoder: PcmDecoder,
    pub channels: usize,
    /// Samples a second.
    pub rate: u32,
    frames_read: u64,
    bytes_read: u64,
    block: Vec<f64>,
}

impl Recording {
    pub fn open(stream: Box<dyn Read + Send + Sync>) -> Result<Self> {
        Self::read_header(stream).context(UNREADABLE)
    }

    fn read_header(stream: Box<dyn Read + Send + Sync>) -> Result<Self> {
        let stream =
            MediaSourceStream::new(Box::new(ReadOnlySource::new(stream)), Default::default());
        let file = WavReader::try_new(stream, Default::default())?;
        let parameters = file.tracks().first().and_then(|track| track.codec_params.as_ref());
        let parameters = parameters.and_then(|p| p.audio()).context("it has no audio")?;
        let channels = parameters.channels.as_ref().map_or(1, |channels| channels.count());
        let rate = parameters.sample_rate.unwrap_or(0);
        let decoder = PcmDecoder::try_new(parameters, &Default::default())?;
        Ok(Self { file, decoder, channels, rate, frames_read: 0, bytes_read: 0, block: Vec::new() })
    }

    /// The length in the header, unless it could be a placeholder.
    pub fn declared_frames(&self) -> Option<u64> {
        let track = &self.file.tracks()[0];
        let bits = track.codec_params.as_ref()?.audio()?.bits_per_coded_sample.unwrap_or(64);
        let frame_bytes = u64::from(bits.div_ceil(8)) * self.channels as u64;
        track.num_frames.filter(|frames| frames.saturating_mul(frame_bytes) < PLACEHOLDER_BYTES)
    }

    /// The next samples, from -1 to 1, with the channels interleaved.
    pub fn next_block(&mut self) -> Result<Option<&[f64]>> {
        let packet = match self.file.next_packet() {
            Err(Error::IoError(error)) if error.kind() == ErrorKind::UnexpectedEof => None,
            packet => packet.context(UNREADABLE)?,
        };
        let Some(packet) = packet.filter(|packet| !packet.data.is_empty()) else {
            return self.check_length().map(|()| None);
        };
        let decoded = self.decoder.decode(&packet).context(UNREADABLE)?;
        decoded.copy_to_vec_interleaved(&mut self.block);
        self.frames_read += decoded.frames() as u64;
        self.bytes_read += packet.data.len() as u64;
        Ok(Some(&self.block))
    }

    fn check_length(&self) -> Result<()> {
        let (declared, read) = (self.file.tracks()[0].num_frames.unwrap_or(0), self.frames_read);
        let frame_bytes = self.bytes_read.checked_div(read).unwrap_or(0);
        ensure!(
            read >= declared || declared * frame_bytes >= PLACEHOLDER_BYTES,
            "it is cut short: its header says {declared} samples, and it holds {read}"
        );
        Ok(())
    }
}
