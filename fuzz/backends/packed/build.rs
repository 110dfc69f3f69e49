//! Gives the host the back end of a Cortex-M3: the tiled drivers, and `arch/packed`.

fn main() {
    println!(r#"cargo::rustc-cfg=backend="armv7m""#);
}
