//! The limits on uploads, and where and how long logs are kept.

use creel_storage::Place;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::time::Duration;

const DAY: Duration = Duration::from_secs(24 * 3600);

/// The settings of the manager's file service. Sizes are in bytes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DepotConfig {
    /// The largest upload.
    pub max_upload: u64,
    /// What one user's uploads may add up to.
    pub max_user_uploads: u64,
    /// How long an upload that no application may need outlasts its last use.
    pub keep_uploads: Duration,
    /// The path or URL where agents put logs, in place of the cluster's folder.
    pub log_store: Option<String>,
    /// How long an application's logs outlast their last write.
    pub keep_logs: Duration,
    /// What all logs may add up to before the oldest are deleted.
    pub max_logs: u64,
    /// How often the manager looks for uploads and logs to delete.
    pub sweep_interval: Duration,
}

impl DepotConfig {
    /// Reads a place that every node can write logs to.
    pub fn parse_log_store(url: &str) -> io::Result<Place> {
        let why = match Place::parse(url)? {
            Place::Web(_) => "logs cannot be written to a web server",
            Place::Folder(path) if path.is_relative() => "a path for logs must start with /",
            // A user could make an application's folder first, as their own or as a link.
            Place::Folder(path) if path.metadata().is_ok_and(|found| found.mode() & 0o2 != 0) => {
                "a folder for logs must not be writable by everybody (try chmod o-w)"
            }
            place => return Ok(place),
        };
        Err(io::Error::new(io::ErrorKind::InvalidInput, why))
    }
}

impl Default for DepotConfig {
    fn default() -> Self {
        Self {
            max_upload: 16 << 30,
            max_user_uploads: 64 << 30,
            keep_uploads: DAY,
            log_store: None,
            keep_logs: 30 * DAY,
            max_logs: 20 << 30,
            sweep_interval: Duration::from_secs(600),
        }
    }
}
