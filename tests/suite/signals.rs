//! Runs that are cut off from outside.
