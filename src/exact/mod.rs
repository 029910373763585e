//! The mathematics of a finite transition operator, which knows no model: the exact law after any
//! number of steps, its distance from stationarity, the mixing time, the spectrum, the precision of
//! averages, and what the general inequalities say.

mod birth_death;
mod bounds;
mod distance;
mod evolution;
mod layout;
mod operator;
mod rounding;
mod spectrum;
mod sums;
#[cfg(test)]
mod tests;
mod variance;

pub use bounds::{
    Bound, Indication, LEADING, LogSobolev, NashConstants, Omission, Quantity, Side, bounds,
};
pub use distance::{DISTANCE_ERROR, DISTANCE_STALL, Distance};
pub use evolution::Evolution;
pub use evolution::mixing::Crossing;
pub use evolution::slow_states::slow_states;
pub use evolution::slowest::{slowest_among, slowest_law, slowest_of_all, slowest_start};
pub use operator::classes::Obstacle;
pub use operator::transitions::Transitions;
pub use operator::watch::watched;
pub use operator::{Operator, point_mass};
pub use rounding::{known, known_digits};
pub use spectrum::{Complex, Gap, Spectrum, check_room_for_spectrum, spectrum};
pub use sums::{add_multiple, gcd, log_sum};
pub use variance::precision;

/// The most states that an operator may have.
pub const MAX_STATES: usize = 1 << 22;
