//! Counts how far the inputs get, since an input that is refused at once shows little.

use std::collections::BTreeMap;
use std::sync::Mutex;

static COUNTS: Mutex<BTreeMap<&str, u64>> = Mutex::new(BTreeMap::new());

unsafe extern "C" {
    safe fn atexit(callback: extern "C" fn()) -> i32;
}

/// Counts an input that got to this stage, or a model that this pass changed.
pub fn add(name: &'static str) {
    let mut counts = COUNTS.lock().expect("a panic aborts");
    if counts.is_empty() {
        atexit(print);
    }
    *counts.entry(name).or_default() += 1;
}

/// In the form of libFuzzer's own statistics. `cargo xtask fuzz --coverage` reads these lines.
extern "C" fn print() {
    for (name, count) in COUNTS.lock().expect("a panic aborts").iter() {
        eprintln!("stat::{name}: {count}");
    }
}
