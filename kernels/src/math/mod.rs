//! Minimax elementary functions.
