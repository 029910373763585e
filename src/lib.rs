//! How many Metropolis steps are enough?

pub mod error;
