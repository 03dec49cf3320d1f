//! The variables that a NodeManager always has, since Hadoop's scripts start it, and an agent may lack.

use std::env::{split_paths, var_os};
use std::ffi::OsString;
use std::path::{Path, PathBuf};

/// Each is `HADOOP_HOME` unless it is set.
const HOMES: [&str; 4] =
    ["HADOOP_COMMON_HOME", "HADOOP_HDFS_HOME", "HADOOP_MAPRED_HOME", "HADOOP_YARN_HOME"];

/// Those that this process lacks.
pub fn missing() -> Vec<(&'static str, OsString)> {
    let hadoop = var_os("HADOOP_HOME");
    let settings = hadoop.as_ref().map(|home| Path::new(home).join("etc/hadoop").into());
    let others = [
        ("HADOOP_CONF_DIR", settings),
        ("JAVA_HOME", java_home().map(Into::into)),
        // The C library's default is eight for each core, which swells a JVM past its container.
        ("MALLOC_ARENA_MAX", Some("4".into())),
    ];
    let all = HOMES.map(|name| (name, hadoop.clone())).into_iter().chain(others);
    all.filter_map(|(name, value)| Some((name, value.filter(|_| var_os(name).is_none())?)))
        .collect()
}

/// The node's, or else that of the `java` on its `PATH`.
pub fn java_home() -> Option<PathBuf> {
    var_os("JAVA_HOME").map(Into::into).or_else(|| {
        let java =
            split_paths(&var_os("PATH")?).find_map(|at| at.join("java").canonicalize().ok())?;
        Some(java.parent()?.parent()?.into())
    })
}

/// Whether it is Java 9 or later. Earlier ones have versions such as `1.8.0`, and may be a JDK's `jre`.
pub fn has_modules(java_home: &Path) -> bool {
    let release = |folder: &Path| std::fs::read_to_string(folder.join("release")).ok();
    let release = java_home.ancestors().take(2).find_map(release);
    release.is_some_and(|release| !release.contains("JAVA_VERSION=\"1."))
}
