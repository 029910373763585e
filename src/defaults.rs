//! The defaults of the jobs' options, which the library, the program and Python all take from here.

/// The distance that counts as mixed. A quarter is the convention of Levin, Peres and Wilmer.
pub const EPSILON: f64 = 0.25;
/// The least chance that all of a result's bounds hold at once.
pub const CONFIDENCE: f64 = 0.95;
/// The seed of every random stream.
pub const SEED: u64 = 0;
/// The factor on the amount of work that a run chooses for itself.
pub const EFFORT: f64 = 1.0;
/// The chains in a [`sample`](crate::sample()).
pub const SAMPLE_CHAINS: u64 = 1000;
/// The eigenvalues in a [`spectrum`](crate::spectrum()).
pub const EIGENVALUES: usize = 10;
