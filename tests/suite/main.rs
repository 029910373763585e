//! Tests through the public API and the program. They share one binary, which links once.

mod analysis;
mod backends;
mod calibration;
mod common;
mod continuous;
mod long_runs;
mod own_chain;
mod permutations;
mod program;
mod reference;
mod released;
mod spins;
mod verdicts;
