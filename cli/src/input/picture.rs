//! PNG, JPEG and BMP files.

use std::io::Cursor;

use anyhow::{Context, Result, bail, ensure};
use goldcrest::DType;
use image::imageops::FilterType;
use image::{DynamicImage, ImageDecoder, ImageReader};

use super::{Args, Source, Target, Values};
use crate::array::{Number, integer_range};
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

/// A way in which a tensor can hold an image.
#[derive(Clone, Copy)]
struct Layout {
    height: u32,
    width: u32,
    channels: u32,
    channels_first: bool,
}

pub fn read(file: &[u8], args: &Args, target: &Target) -> Result<Source> {
    let mut image = decode(file).context("it is not a PNG, JPEG or BMP image that can be read")?;
    let (height, width) = (image.height(), image.width());
    let layouts = layouts(target.info.shape(), height, width);
    let own = text::shape(&[height, width, image.color().channel_count().into()]);
    let wanted = text::shape(target.info.shape());
    let layout = match (
        layouts.iter().find(|l| (l.height, l.width) == (height, width)),
        layouts.first(),
    ) {
        (Some(&layout), _) => layout,
        (None, Some(&layout)) if args.resize => {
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
    let levels = levels(&image, layout, target);
    Ok(target.source(scale(levels, args.pixels, target)?, None, 0))
}

/// The image, the way up that a viewer shows it.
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

/// The ways to see `shape` as an image, likeliest first. One long axis takes the image's own size.
fn layouts(shape: &[u32], own_height: u32, own_width: u32) -> Vec<Layout> {
    let layout = |height, width, channels, channels_first| Layout {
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
fn levels(image: &DynamicImage, layout: Layout, target: &Target) -> impl Iterator<Item = f64> {
    let rgba = image.to_rgba16().into_raw();
    let (area, channels) = (rgba.len() / 4, layout.channels as usize);
    if channels < 4 && rgba.iter().skip(3).step_by(4).any(|&alpha| alpha != u16::MAX) {
        target.note("its transparency is ignored");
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

fn scale(
    levels: impl Iterator<Item = f64>,
    choice: Option<Pixels>,
    target: &Target,
) -> Result<Vec<u8>> {
    let dtype = target.info.dtype();
    let is_byte = matches!(dtype, DType::I8 | DType::U8);
    let (least, most) = integer_range(dtype).unwrap_or_default();
    let (divisor, offset) =
        match choice.unwrap_or(if is_byte { Pixels::Span } else { Pixels::Unit }) {
            Pixels::Span | Pixels::Bytes if !is_byte => {
                bail!("that --pixels needs an int8 or uint8 input")
            }
            Pixels::Bytes => return Ok(levels.map(|level| level.round() as u8).collect()),
            Pixels::Span => {
                if choice.is_none() {
                    target.explain(format_args!(
                        "levels 0 to 255 are stored as {least} to {most} (--pixels span)"
                    ));
                }
                return Ok(levels.map(|level| (level.round() as i128 + least) as u8).collect());
            }
            Pixels::Unit => (255.0, 0.0),
            Pixels::Symmetric => (127.5, -1.0),
            Pixels::Levels => (1.0, 0.0),
        };
    if choice.is_none() {
        target.explain("levels 0 to 255 become 0 to 1 (--pixels unit)");
    }
    target.store(levels.map(|level| Number::Double(level / divisor + offset)), Values::Real)
}
