//! The stores and the writer, as the manager uses them.

mod file;
mod model;
mod writer;
