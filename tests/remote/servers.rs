//! Fresh folders on the servers that `.ci/remote` has started.

use crate::cluster::Cluster;
use crate::site::Site;
use creel_storage::{Store, Variables, open};
use std::path::Path;

/// A folder that no other test uses, and that does not exist yet.
#[derive(Clone)]
pub struct Remote {
    pub url: String,
    /// What a job or a daemon needs in its environment to write there.
    pub variables: Vec<(&'static str, String)>,
}

fn server(variable: &str) -> String {
    std::env::var(variable).unwrap_or_else(|_| panic!("{variable} is not set; run .ci/remote"))
}

impl Remote {
    /// Anybody may read the bucket `public`, and only the keys' holder the bucket `private`.
    pub fn s3(bucket: &str) -> Self {
        let variables = vec![
            ("AWS_ENDPOINT_URL", server("CREEL_TEST_S3")),
            ("AWS_ACCESS_KEY_ID", "test-key".into()),
            ("AWS_SECRET_ACCESS_KEY", "test-secret".into()),
        ];
        Self { url: format!("s3://{bucket}/{:x}", fastrand::u64(..)), variables }
    }

    /// Whoever runs the tests is HDFS's superuser, and what they write is closed to others.
    pub fn hdfs() -> Self {
        let url = format!("{}/{:x}", server("CREEL_TEST_HDFS"), fastrand::u64(..));
        Self { url, variables: vec![("HADOOP_CONF_DIR", "/nonexistent".into())] }
    }

    /// The same folder, with a variable changed. An empty one counts as unset.
    pub fn with(&self, name: &'static str, value: &str) -> Self {
        let mut changed = self.clone();
        changed.variables.push((name, value.into()));
        changed
    }

    pub fn store(&self) -> Box<dyn Store> {
        open(&self.url, &self.variables.iter().cloned().collect::<Variables>()).unwrap()
    }

    /// A cluster whose daemons and commands all have the variables.
    pub fn cluster(&self, nodes: u16, config: &str) -> Cluster {
        let mut site = Site::new();
        site.1.clone_from(&self.variables);
        Cluster::at(site, 1, nodes, config)
    }

    /// Writes a file, and gives its URL.
    pub fn put(&self, path: &str, content: &[u8]) -> String {
        crate::contract::put(&*self.store(), Path::new(path), content).unwrap();
        format!("{}/{path}", self.url)
    }
}
