//! Tests through the public API and the program. They share one binary, which links once.

mod analysis;
mod backends;
mod budget;
mod calibration;
mod common;
mod continuous;
mod devices;
mod draws;
mod evidence;
mod exact_corners;
mod facts;
mod files;
mod long_runs;
mod options;
mod own_chain;
mod permutations;
mod program;
mod reference;
mod released;
mod scans;
mod signals;
mod spins;
mod sweeps;
mod targets;
mod verdicts;
mod volumes;
