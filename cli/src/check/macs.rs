//! Multiply-accumulates, counted as the operator defines them: padding and zeros included.

use goldcrest_plan::shape::Shape;
use goldcrest_plan::tflite::Opcode;

/// An operator's input, if it is present.
pub struct Operand {
    pub shape: Shape,
    pub is_state: bool,
}

/// `None` for an operator whose work is not a product with weights.
pub fn count(opcode: Opcode, inputs: &[Option<Operand>], output: &Shape) -> Option<u64> {
    let input = |index: usize| Some(inputs.get(index)?.as_ref()?.shape);
    let elements = |shape: &Shape| u64::from(shape.count());
    let from_end = |shape: &Shape, back: usize| shape.iter().rev().nth(back).map(|&a| u64::from(a));
    let per_last = |shape: Shape| elements(&shape).checked_div(from_end(&shape, 0)?);
    let (places, terms) = match opcode {
        Opcode::CONV_2D => (elements(output), input(1)?.around(0)[2].into()),
        Opcode::DEPTHWISE_CONV_2D | Opcode::CONV_3D => (elements(output), per_last(input(1)?)?),
        Opcode::TRANSPOSE_CONV | Opcode::CONV_3D_TRANSPOSE => {
            (elements(&input(2)?), per_last(input(1)?)?)
        }
        Opcode::FULLY_CONNECTED => (elements(output), from_end(&input(1)?, 0)?),
        Opcode::BATCH_MATMUL => {
            // Whether or not the left matrix is transposed, its other axis is the output's rows.
            let matrix = from_end(&input(0)?, 0)? * from_end(&input(0)?, 1)?;
            (elements(output), matrix.checked_div(from_end(output, 1)?)?)
        }
        Opcode::LSTM
        | Opcode::UNIDIRECTIONAL_SEQUENCE_LSTM
        | Opcode::BIDIRECTIONAL_SEQUENCE_LSTM
        | Opcode::RNN
        | Opcode::UNIDIRECTIONAL_SEQUENCE_RNN
        | Opcode::BIDIRECTIONAL_SEQUENCE_RNN
        | Opcode::SVDF => {
            // Every frame meets each matrix of weights once.
            let matrices =
                inputs.iter().skip(1).flatten().filter(|i| i.shape.len() == 2 && !i.is_state);
            (per_last(input(0)?)?, matrices.map(|matrix| elements(&matrix.shape)).sum())
        }
        _ => return None,
    };
    Some(places.saturating_mul(terms))
}
