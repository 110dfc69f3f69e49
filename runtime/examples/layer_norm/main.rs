//! A custom operator, in a model that is prepared at build time.

mod operator;

use goldcrest::{Arena, RunError};
use operator::LayerNorm;

#[goldcrest::model("examples/layer_norm/model.tflite", custom("LayerNorm", LayerNorm, outputs = [input(0)]))]
struct Normaliser;

fn main() -> Result<(), RunError> {
    let mut arena = Arena::<{ Normaliser::ARENA_BYTES }>::new();
    let mut net = Normaliser::new(&mut arena);
    *net.input() = [1.0, 3.0, 1.0, 3.0, 5.0, 5.0, 5.0, 5.0];
    println!("{:?}", *net.run()?.normal);
    Ok(())
}
