//! The real binary, with real processes, on one shard and on four.

/// Declares each of these functions as a test on one shard and a test on four.
macro_rules! on_one_shard_and_four {
    ($($test:ident),* $(,)?) => {
        mod one_shard {
            $(#[test] fn $test() { super::$test(1) })*
        }
        mod four_shards {
            $(#[test] fn $test() { super::$test(4) })*
        }
    };
}

mod access;
mod arrays;
mod attempts;
mod by_hand;
mod cluster;
mod depot;
mod depot_rig;
mod drain;
mod driver;
mod faults;
mod files;
mod gangs;
mod gpus;
mod guards;
mod health;
mod heap;
mod hosts;
mod kerberos;
mod keys;
mod labels;
mod local;
mod logs;
mod master;
mod monitoring;
mod mpi;
mod network;
mod outcomes;
mod overload;
mod preemption;
mod queues;
mod recovery;
mod reports;
mod resize;
mod restart;
mod run;
mod separate;
mod site;
mod soak;
mod stopping;
mod terminal;
mod understudy;
mod why;
