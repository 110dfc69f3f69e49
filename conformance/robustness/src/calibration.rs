//! Calibration data for the quantiser: usual, extreme or wrong. The last bytes of a model's file
//! choose it, so the file alone is enough to repeat a failure.

use goldcrest::{DType, Interpreter, Problem};

use crate::compare::{step_through, with_loaded};
use crate::sliding::Inputs;
use crate::variant::TRAILER_BYTES;
use crate::{Choices, edges};

/// A model is left out if a run takes more steps, since a WHILE need never end.
const STEP_BUDGET: usize = 1000;

/// What the quantiser is given besides the model.
pub struct Request {
    /// Whether to make 16x8, and not int8.
    pub is_16x8: bool,
    /// Whether the inputs and outputs stay float.
    pub float_io: bool,
    /// The inputs of each sample. There are none if the model does not load.
    pub samples: Vec<Inputs>,
}

/// `None` if the model is too large or too slow to calibrate.
pub fn request(file: &[u8]) -> Option<Request> {
    let rng = &mut Choices::from_bytes(&file[file.len().saturating_sub(TRAILER_BYTES)..]);
    let (is_16x8, float_io) = (rng.bool(), rng.bool());
    let samples = match with_loaded(file, goldcrest::Options::new(), |net| samples(rng, net)) {
        Ok(samples) => samples?,
        Err(error) if matches!(error.problem, Problem::ArenaTooSmall { .. }) => return None,
        Err(_) => Vec::new(),
    };
    Some(Request { is_16x8, float_io, samples })
}

fn samples(rng: &mut Choices, net: &mut Interpreter) -> Option<Vec<Inputs>> {
    let (count, style, is_misshapen) = (rng.u8(1..4), rng.u8(..8), rng.one_in(32));
    let [scale, offset] = match rng.u8(..4) {
        0 | 1 => [1.0, 0.0],
        2 => [2f32.powi(rng.i32(-149..128)), 0.0],
        _ => [rng.i32(-40..40), rng.i32(-40..128)].map(|exponent| 2f32.powi(exponent)),
    };
    let rng = &mut Choices::from(rng.noise.u64(..));
    let mut samples = Vec::new();
    for _ in 0..count {
        let mut inputs = Inputs::new();
        for index in 0..net.input_count() {
            let dtype = net.input_info(index).ok()?.dtype();
            let mut bytes = vec![0; net.input(index).ok()?.bytes_mut().len()];
            match dtype {
                DType::F32 => bytes
                    .as_chunks_mut()
                    .0
                    .fill_with(|| (offset + scale * value(rng, style)).to_le_bytes()),
                _ => goldcrest_jobs::trial::fill(&mut bytes, dtype, &mut rng.noise),
            }
            net.input(index).ok()?.bytes_mut().copy_from_slice(&bytes);
            inputs.push(bytes);
        }
        _ = step_through(net, STEP_BUDGET)?;
        samples.push(inputs);
    }
    if is_misshapen {
        let sample = edges::any(rng, &mut samples)?;
        match edges::any(rng, sample) {
            Some(input) if rng.bool() => input.truncate(input.len() / 2),
            _ => sample.push(Vec::new()),
        }
    }
    Some(samples)
}

fn value(rng: &mut Choices, style: u8) -> f32 {
    let usual = 2.0 * rng.f32() - 1.0;
    match style {
        0..=2 => usual,
        3 => usual.abs(),
        4 => -usual.abs(),
        // Nearly constant, and then with outliers.
        5 => f32::from(u8::from(rng.one_in(8))),
        6 if rng.one_in(16) => edges::float(rng, usual),
        6 => usual,
        _ => usual.signum(),
    }
}
