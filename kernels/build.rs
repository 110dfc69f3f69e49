//! Chooses the back end. Stable Rust shows no `dsp`, `mve` or `zve32x` in `cfg(target_feature)`,
//! so the choice comes from the target's name, and from a feature where the name cannot tell.

use std::env;

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!(
        r#"cargo::rustc-check-cfg=cfg(backend, values("portable", "armv6m", "dsp", "helium", "rv32", "rvv"))"#
    );
    let target = env::var("TARGET").expect("cargo sets TARGET");
    println!(r#"cargo::rustc-cfg=backend="{}""#, backend(&target));
}

/// A feature that does not fit the target is ignored, so that host builds of the same tree work.
fn backend(target: &str) -> &'static str {
    let feature = |name: &str| env::var_os(format!("CARGO_FEATURE_{name}")).is_some();
    let architecture = target.split('-').next().unwrap_or_default();
    match architecture {
        "thumbv6m" | "thumbv8m.base" => "armv6m",
        "thumbv7em" => "dsp",
        "thumbv8m.main" if feature("HELIUM") => "helium",
        "thumbv8m.main" if feature("DSP") => "dsp",
        _ if !architecture.starts_with("riscv32im") => "portable",
        _ if feature("RVV") => "rvv",
        _ => "rv32",
    }
}
