//! Stock Hadoop and Spark, unchanged, on a cluster of two agents. `.ci/interop` installs and runs them.

mod command_line;
mod contract;
mod distributed_shell;
mod failover;
mod logs;
mod mapreduce;
mod rig;
mod secure;
#[expect(dead_code, reason = "this suite uses a part of it")]
#[path = "../end_to_end/separate.rs"]
mod separate;
#[expect(dead_code, reason = "this suite uses a part of it")]
#[path = "../end_to_end/site.rs"]
mod site;
mod spark;
#[expect(dead_code, reason = "this suite uses a part of it")]
#[path = "../standby/rig.rs"]
mod standby;
mod unmanaged;
mod web;
