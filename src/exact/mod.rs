//! The mathematics of a finite transition operator, which knows no model: the exact law after any
//! number of steps, its distance from stationarity, the mixing time, the spectrum, the precision of
//! averages, and what the general inequalities say.

mod birth_death;
mod bounds;
mod classes;
mod distance;
mod elimination;
mod evolution;
mod graph;
mod layout;
mod mixing;
mod operator;
mod powers;
mod rounding;
mod slow_states;
mod slowest;
mod spectrum;
mod stationary;
mod sums;
mod tails;
#[cfg(test)]
mod tests;
mod transitions;
mod variance;
mod watch;

pub use bounds::{Bound, Indication, LEADING, Omission, Quantity, Side, bounds};
pub use classes::Obstacle;
pub use distance::{DISTANCE_ERROR, DISTANCE_STALL, Distance};
pub use evolution::Evolution;
pub use mixing::Crossing;
pub use operator::Operator;
pub use rounding::{known, known_digits};
pub use slow_states::slow_states;
pub use slowest::{slowest_among, slowest_of_all, slowest_start};
pub use spectrum::{Complex, Gap, Spectrum, check_room_for_spectrum, spectrum};
pub use sums::log_sum;
pub use transitions::Transitions;
pub use variance::precision;
pub use watch::watched;

/// The most states that an operator may have.
pub const MAX_STATES: usize = 1 << 22;
