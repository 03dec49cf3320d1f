//! The engine's promises, each on a cluster built to test it.

mod asks;
mod fairness;
mod limits;
mod locality;
mod threads;
mod world;
