//! Files as people really save them, and options that must not be dropped.
