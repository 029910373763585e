//! The mathematics of a finite transition operator, which knows no model: the exact law after any
//! number of steps, its distance from stationarity, and the mixing time.

mod classes;
mod distance;
mod elimination;
mod evolution;
mod graph;
mod layout;
mod mixing;
mod operator;
mod powers;
mod slowest;
mod stationary;
mod sums;
mod tails;
#[cfg(test)]
mod tests;
mod transitions;

pub use classes::Obstacle;
pub use distance::Distance;
pub use evolution::Evolution;
pub use mixing::{Crossing, mixing_time};
pub use operator::Operator;
pub use slowest::slowest_start;
pub use transitions::Transitions;

/// The most states that an operator may have.
pub const MAX_STATES: usize = 1 << 22;
