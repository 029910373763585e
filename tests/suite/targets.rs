//! Densities with ties, underflow, several modes or no mode at all.
