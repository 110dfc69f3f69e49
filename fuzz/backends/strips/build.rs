//! Gives the host the tiling of a Cortex-M55: the drivers that work on strips.

fn main() {
    println!(r#"cargo::rustc-cfg=backend="helium""#);
}
