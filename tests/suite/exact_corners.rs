//! Exact answers for chains at the edge of what `f64` resolves, or with transient states.
