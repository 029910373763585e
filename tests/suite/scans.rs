//! Scans over several keys, and what is fitted to them.
