//! Models prepared at build time.
