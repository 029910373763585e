//! Chains whose states are the numbers `0..n`.

pub mod finite;
pub mod independence;
pub mod listed;
pub mod lookups;
pub mod one_word;
pub mod path;
pub mod table;
pub mod weights;
