//! What a run keeps in files, and how that is read back.

pub mod counts;
pub mod restore;
pub mod saved;
