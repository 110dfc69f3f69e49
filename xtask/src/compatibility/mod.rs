//! Holds the stable interfaces to those of release 0.1.

#[cfg(test)]
mod c_header;
pub mod cmake;
#[cfg(test)]
mod commands;
#[cfg(test)]
mod saved_states;
