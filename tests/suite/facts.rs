//! What models assert of their chains, against the exact law.
