//! Against a real S3 server and a real HDFS, which `.ci/remote` starts.

#[expect(dead_code, reason = "this suite uses a part of it")]
#[path = "../end_to_end/cluster.rs"]
mod cluster;
#[path = "../../net/storage/tests/stores/contract.rs"]
mod contract;
#[expect(dead_code, reason = "this suite uses a part of it")]
#[path = "../end_to_end/depot_rig.rs"]
mod depot_rig;
mod files;
mod log_store;
mod logs;
mod servers;
#[expect(dead_code, reason = "this suite uses a part of it")]
#[path = "../end_to_end/site.rs"]
mod site;
mod stores;
