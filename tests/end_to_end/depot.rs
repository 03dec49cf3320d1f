//! The manager's files.
