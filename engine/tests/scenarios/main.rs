//! The engine's promises, each on a cluster built to test it.

mod adoption;
mod asks;
mod changes;
mod devices;
mod fairness;
mod gangs;
mod limits;
mod locality;
mod preemption;
mod reservations;
mod threads;
mod timeline;
mod why;
mod world;
