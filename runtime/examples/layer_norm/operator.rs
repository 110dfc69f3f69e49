use goldcrest::custom::{Call, CustomOperator, Setup};
use goldcrest::{DType, Fault, Problem};

/// Normalises each row of input 0, then scales it by input 1 and shifts it by input 2.
pub struct LayerNorm;

impl CustomOperator for LayerNorm {
    const NAME: &'static str = "LayerNorm";

    fn prepare(setup: &mut Setup) -> Result<(), Problem> {
        let (rows, gain, bias) = (setup.input(0)?, setup.input(1)?, setup.input(2)?);
        if [rows, gain, bias, setup.output(0)?].iter().any(|tensor| tensor.dtype() != DType::F32) {
            return Err(Problem::Unsupported("LayerNorm on other types than float32"));
        }
        if gain.shape().len() != 1
            || gain.shape() != bias.shape()
            || !rows.shape().ends_with(gain.shape())
        {
            return Err(Problem::Invalid("the gain and the bias must be as long as a row"));
        }
        setup.set_output_like(0, 0)
    }

    fn run(call: &mut Call) -> Result<(), Fault> {
        let epsilon = call.attributes().float("epsilon").unwrap_or(1e-5);
        let rows: &[f32] = call.input(0)?.as_slice()?;
        let (gain, bias): (&[f32], &[f32]) =
            (call.input(1)?.as_slice()?, call.input(2)?.as_slice()?);
        let output: &mut [f32] = call.output(0)?.as_mut_slice()?;

        let width = gain.len().max(1);
        for (row, output) in rows.chunks(width).zip(output.chunks_mut(width)) {
            let mean = row.iter().sum::<f32>() / width as f32;
            let variance = row.iter().map(|x| (x - mean) * (x - mean)).sum::<f32>() / width as f32;
            let scale = 1.0 / libm::sqrtf(variance + epsilon);
            for (((y, x), gain), bias) in output.iter_mut().zip(row).zip(gain).zip(bias) {
                *y = (x - mean) * scale * gain + bias;
            }
        }
        Ok(())
    }
}
