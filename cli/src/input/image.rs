//! PNG, JPEG and BMP files.

use std::io::Cursor;

use anyhow::{Context, Result, bail, ensure};
use goldcrest::DType;
use goldcrest_arrays::{Number, integer_range};
use image::imageops::FilterType;
use image::{DynamicImage, ImageDecoder, ImageReader};

use super::encoder::Encoder;
use super::{Reader, Samples, Values};
use crate::text;

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Pixels {
    /// Black is an 8-bit input's least stored value and white its greatest, whatever its scale
    Span,
    /// Real numbers from 0 to 1
    Unit,
    /// Real numbers from -1 to 1
    Symmetric,
    /// Real numbers from 0 to 255
    Levels,
    /// Each byte is an 8-bit input's stored element: 200 is the int8 -56
    Bytes,
}

/// How a tensor holds an image.
#[derive(Clone, Copy)]
struct PixelLayout {
    height: u32,
    width: u32,
    channels: u32,
    channels_first: bool,
}

pub(super) fn read(file: &[u8], reader: &Reader) -> Result<Samples> {
    let mut image = decode(file).context("it is not a PNG, JPEG or BMP image that can be read")?;
    let (height, width) = (image.height(), image.width());
    let layouts = layouts(&reader.input.shape, height, width);
    let own = text::shape(&[height, width, image.color().channel_count().into()]);
    let wanted = text::shape(&reader.input.shape);
    let layout = match (
        layouts.iter().find(|l| (l.height, l.width) == (height, width)),
        layouts.first(),
    ) {
        (Some(&layout), _) => layout,
        (None, Some(&layout)) if reader.options.decoding.resize => {
            image = image.resize_exact(layout.width, layout.height, FilterType::Triangle);
            layout
        }
        (None, Some(_)) => bail!(
            "its height, width and channels are {own}, which do not fit {wanted}; --resize would stretch it"
        ),
        (None, None) => {
            bail!("its height, width and channels are {own}, which do not fit {wanted}")
        }
    };
    encode(levels(&image, layout, reader), reader)?.into_runs(None)
}

/// Decodes the image, and turns it as its EXIF orientation says.
fn decode(file: &[u8]) -> Result<DynamicImage> {
    const MAX_PIXELS: u64 = 1 << 26;
    let mut decoder = ImageReader::new(Cursor::new(file)).with_guessed_format()?.into_decoder()?;
    let (width, height) = decoder.dimensions();
    ensure!(
        u64::from(width) * u64::from(height) <= MAX_PIXELS,
        "{width} by {height} is past the limit of {MAX_PIXELS} pixels"
    );
    let orientation = decoder.orientation()?;
    let mut image = DynamicImage::from_decoder(decoder)?;
    image.apply_orientation(orientation);
    Ok(image)
}

/// The layouts that `shape` could mean, most likely first. A flat shape takes the image's own size.
fn layouts(shape: &[u32], own_height: u32, own_width: u32) -> Vec<PixelLayout> {
    let layout = |height, width, channels, channels_first| PixelLayout {
        height,
        width,
        channels,
        channels_first,
    };
    let axes: Vec<u32> = shape.iter().copied().filter(|&axis| axis != 1).collect();
    let area = (own_height * own_width).max(1);
    let mut layouts = match axes[..] {
        [a, b, c] => vec![layout(a, b, c, false), layout(b, c, a, true)],
        [height, width] => vec![layout(height, width, 1, false)],
        [count] if count.is_multiple_of(area) => {
            vec![layout(own_height, own_width, count / area, false)]
        }
        _ => Vec::new(),
    };
    layouts.retain(|l| matches!(l.channels, 1 | 3 | 4) && l.height > 0 && l.width > 0);
    layouts
}

/// Each element's level, from 0 to 255, in the tensor's order.
fn levels(image: &DynamicImage, layout: PixelLayout, reader: &Reader) -> impl Iterator<Item = f64> {
    let rgba = image.to_rgba16().into_raw();
    let (area, channels) = (rgba.len() / 4, layout.channels as usize);
    if channels < 4 && rgba.iter().skip(3).step_by(4).any(|&alpha| alpha != u16::MAX) {
        reader.warn("its transparency is ignored");
    }
    (0..area * channels).map(move |i| {
        let (pixel, channel) =
            if layout.channels_first { (i % area, i / area) } else { (i / channels, i % channels) };
        let of = |channel: usize| f64::from(rgba[4 * pixel + channel]);
        // The grey of ITU-R BT.601, in whole thousandths so that a grey pixel keeps its level.
        let grey = || (299.0 * of(0) + 587.0 * of(1) + 114.0 * of(2)) / 1000.0;
        (if channels == 1 { grey() } else { of(channel) }) / 257.0
    })
}

fn encode<'a>(levels: impl Iterator<Item = f64>, reader: &'a Reader) -> Result<Encoder<'a>> {
    let (dtype, choice) = (reader.input.dtype, reader.options.decoding.pixels);
    let is_byte = matches!(dtype, DType::I8 | DType::U8);
    let (least, most) = integer_range(dtype).unwrap_or_default();
    let pixels = choice.unwrap_or(if is_byte { Pixels::Span } else { Pixels::Unit });
    let is_stored = matches!(pixels, Pixels::Span | Pixels::Bytes);
    ensure!(is_byte || !is_stored, "that --pixels needs an int8 or uint8 input");
    match (choice, is_byte) {
        (Some(_), _) => {}
        (None, true) => reader.note_default(format_args!(
            "levels 0 to 255 are stored as {least} to {most} (--pixels span)"
        )),
        (None, false) => reader.note_default("levels 0 to 255 become 0 to 1 (--pixels unit)"),
    }
    let mut encoder = Encoder::new(reader, if is_stored { Values::Stored } else { Values::Real });
    encoder.extend(levels.map(|level| match pixels {
        Pixels::Span => Number::Integer(level.round() as i128 + least),
        Pixels::Bytes if dtype == DType::I8 => Number::Integer((level.round() as u8 as i8).into()),
        Pixels::Bytes => Number::Integer(level.round() as i128),
        Pixels::Unit => Number::Double(level / 255.0),
        Pixels::Symmetric => Number::Double(level / 127.5 - 1.0),
        Pixels::Levels => Number::Double(level),
    }))?;
    Ok(encoder)
}
