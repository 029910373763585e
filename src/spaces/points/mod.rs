//! Chains whose states are points, on a grid or not.

pub mod axis_walk;
pub mod ball;
pub mod grid;
pub mod interval;
pub mod landscape;
mod leapfrog;
pub mod observables;
mod parameters;
pub mod proximal;
pub mod walk;
