//! What a run spends.
