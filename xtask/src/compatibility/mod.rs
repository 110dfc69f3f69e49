//! Holds the stable interfaces to those of release 0.1. docs/compatibility.md lists them.

#[cfg(test)]
mod c_header;
pub mod cmake;
#[cfg(test)]
mod commands;
mod merge;
mod rustdoc;
#[cfg(test)]
mod saved_states;
pub mod semver;
mod signatures;
