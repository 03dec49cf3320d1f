//! Sick, drained and excluded nodes.
