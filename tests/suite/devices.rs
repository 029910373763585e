//! Devices that fail, and limits that differ among them.
