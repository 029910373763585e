//! Tests through the public API and the program. They share one binary, which links once.

mod analysis;
mod common;
mod own_chain;
mod permutations;
mod reference;
mod spins;
