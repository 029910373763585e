//! Other samplers' draws.
