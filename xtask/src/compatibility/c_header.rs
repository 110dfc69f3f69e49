//! `goldcrest.h` keeps the functions and the constants of release 0.1. `cargo xtask test "C firmware"`
//! checks the layout of its structs.

use std::collections::BTreeSet;
use std::fs;

use crate::c::check::gcc::source;

/// Each prototype and each enumerator with its value, without white space.
fn declarations(header: &str) -> BTreeSet<String> {
    let header = fs::read_to_string(source(header)).unwrap();
    let lines = header.lines().map(str::trim);
    let code = lines.filter(|line| !line.starts_with(['/', '*', '#']) && !line.ends_with('{'));
    let (enumerators, rest): (Vec<_>, Vec<_>) = code.partition(|line| line.contains(" = "));
    let rest = rest.concat();
    let prototypes = rest.split(';').filter(|statement| statement.ends_with(')'));
    prototypes.chain(enumerators).map(|text| text.replace(' ', "")).collect()
}

#[test]
fn every_function_and_constant_is_still_declared() {
    let released = declarations("tests/release_0_1/goldcrest.h");
    let (functions, statuses, types) = (17, 14, 16);
    assert_eq!(released.len(), functions + statuses + types);
    let current = declarations("include/goldcrest.h");
    let lost: Vec<_> = released.difference(&current).collect();
    assert!(lost.is_empty(), "changed or removed: {lost:#?}");
}
