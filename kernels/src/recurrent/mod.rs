//! Layers that carry state through time.
