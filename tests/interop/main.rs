//! Stock Hadoop and Spark, unchanged, on a cluster of two agents. `.ci/interop` installs and runs them.

mod contract;
mod distributed_shell;
mod logs;
mod mapreduce;
mod rig;
#[expect(dead_code, reason = "this suite uses a part of it")]
#[path = "../end_to_end/separate.rs"]
mod separate;
#[expect(dead_code, reason = "this suite uses a part of it")]
#[path = "../end_to_end/site.rs"]
mod site;
mod spark;
mod unmanaged;
