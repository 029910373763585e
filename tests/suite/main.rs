//! Tests through the public API and the program. They share one binary, which links once.

mod analysis;
mod common;
mod reference;
mod spins;
