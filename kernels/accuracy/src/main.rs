//! Tries every `f32` on the function that its argument names, for `cargo xtask minimax
//! --exhaustive`. It prints the bits of the worst input in each band, one on a line.

use goldcrest_accuracy::Function;

fn main() -> Result<(), &'static str> {
    let name = std::env::args().nth(1).unwrap_or_default();
    let function = Function::named(&name).ok_or("name a function, such as tanh")?;
    for worst in function.survey() {
        println!("{}", worst.at.to_bits());
    }
    Ok(())
}
