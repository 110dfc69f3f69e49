//! The inner loops, once for each instruction set.
