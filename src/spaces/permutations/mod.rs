//! Chains whose states are permutations or matchings.

pub mod cycle_types;
pub mod deck;
pub mod mallows;
pub mod matchings;
pub mod permutation;
