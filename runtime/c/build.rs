//! Where `GOLDCREST_MODEL` holds the absolute path of a model, only its operators are linked.

fn main() {
    println!("cargo::rerun-if-env-changed=GOLDCREST_MODEL");
    println!("cargo::rustc-check-cfg=cfg(one_model)");
    if std::env::var_os("GOLDCREST_MODEL").is_some() {
        println!("cargo::rustc-cfg=one_model");
    }
}
