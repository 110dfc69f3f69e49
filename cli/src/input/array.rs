//! NumPy arrays and raw bytes.

use anyhow::{Result, bail, ensure};
use goldcrest_arrays::{Array, integer_range, is_complex, npy, same_layout};

use super::encoder::Encoder;
use super::{Reader, Samples, Values};
use crate::text;

/// How an array's elements divide into runs.
enum Split {
    /// Along its first axis, or not at all.
    Runs(Option<usize>),
    /// Into windows that start every this many elements, or back to back.
    Windows(Option<usize>),
}

pub(super) fn read(array: &Array, reader: &Reader) -> Result<Samples> {
    let (input, split) = (reader.input, split(&array.shape, reader)?);
    let is_integer = integer_range(array.dtype).is_some();
    let default = if is_integer { Values::Stored } else { Values::Real };
    let values = reader.options.decoding.values.unwrap_or(default);
    let is_quantized = input.quantization.is_some();

    let mut encoder = Encoder::new(reader, values);
    if npy::same_encoding(array.dtype, input.dtype) && (values == Values::Stored || !is_quantized) {
        encoder.push_bytes(&array.bytes)?;
    } else {
        ensure!(!is_complex(array.dtype), "it is {}", array.dtype);
        encoder.extend(array.numbers())?;
        if is_integer && is_quantized && reader.options.decoding.values.is_none() {
            reader.note_default(format_args!(
                "its {} values are taken as stored {} ones; --values real would quantise them",
                array.dtype, input.dtype
            ));
        }
    }
    match split {
        Split::Runs(runs) => encoder.into_runs(runs),
        Split::Windows(hop) => encoder.into_windows(hop),
    }
}

pub(super) fn read_raw(bytes: &[u8], reader: &Reader) -> Result<Samples> {
    let (run_len, size) = (reader.input.byte_len(), reader.input.dtype.size() as usize);
    let hop = if bytes.len() == run_len { None } else { flat_hop(reader)? };
    let unit = if hop.is_some() { size } else { run_len };
    ensure!(
        run_len > 0 && bytes.len() >= run_len && bytes.len().is_multiple_of(unit),
        "as raw data it has {} bytes, and a run takes {run_len}",
        bytes.len()
    );
    let mut encoder = Encoder::new(reader, Values::Stored);
    encoder.push_bytes(bytes)?;
    encoder.into_windows(hop)
}

fn split(shape: &[usize], reader: &Reader) -> Result<Split> {
    let (input, has_hop) = (reader.input, reader.options.hop.is_some());
    let (own, wanted) = (text::shape(shape), text::shape(&input.shape));
    let is_one_tensor = same_layout(shape, &input.shape);
    if let Some((&runs, axes)) = shape.split_first()
        && same_layout(axes, &input.shape)
    {
        ensure!(runs > 0, "its shape, {own}, holds no runs");
        let has_all_axes = axes.len() == input.shape.len();
        if has_all_axes && has_hop {
            reader.warn("--hop does not apply to it, because its first axis already counts runs");
        }
        if has_all_axes || !(is_one_tensor || has_hop) {
            return Ok(Split::Runs(Some(runs)));
        }
    }
    if is_one_tensor {
        return Ok(Split::Runs(None));
    }

    // The array is flattened, or it is a recording with a row for each frame.
    let axes: Vec<_> = shape.iter().copied().filter(|&axis| axis != 1).collect();
    let (count, frame_axes) = (axes.iter().product::<usize>(), axes.get(1..).unwrap_or_default());
    let frame = frame_axes.iter().product();
    let rows_fit = (0..=input.shape.len()).any(|at| same_layout(frame_axes, &input.shape[at..]))
        || (frame_axes.len() == 1 && input.has_frame_of(frame));
    ensure!(
        rows_fit && input.count() > 0 && count >= input.count(),
        "its shape is {own}, not {wanted} or that with a leading axis of runs"
    );
    if has_hop {
        return Ok(Split::Windows(if frame == 1 { flat_hop(reader)? } else { reader.hop(frame) }));
    }
    let is_flat = shape.len() == 1 && count.is_multiple_of(input.count());
    if !(is_flat || count == input.count() || frame == input.count()) {
        bail!(
            "its shape is {own}, not {wanted} or that with a leading axis of runs; if it is one \
             long recording, --hop cuts it into windows"
        );
    }
    let runs = text::plural(count / input.count(), "run");
    reader.note_default(format_args!("its shape, {own}, is read as {runs} of {wanted}"));
    Ok(Split::Windows(None))
}

/// `--hop` for a file that has no rows. It counts elements, and must not split a frame.
fn flat_hop(reader: &Reader) -> Result<Option<usize>> {
    let axes: Vec<_> = reader.input.shape.iter().filter(|&&axis| axis != 1).collect();
    if let (Some(hop), &[.., _, &frame]) = (reader.hop(1), &axes[..]) {
        ensure!(
            hop.is_multiple_of(frame as usize),
            "it has no rows, so --hop counts values, and must be a multiple of a frame's {frame}"
        );
    }
    Ok(reader.hop(1))
}
