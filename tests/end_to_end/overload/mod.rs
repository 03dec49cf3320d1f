//! Ann overloads a real manager and agent. She is refused in words that name the cause, the daemons
//! stay under a cap on memory, and others' work and an admin's commands go on.

mod connections;
mod disks;
mod floods;
mod line;
mod rig;
