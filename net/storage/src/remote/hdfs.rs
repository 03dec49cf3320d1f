//! Files in HDFS, reached with its own protocols and no JVM.

use super::{Chunks, beneath, runtime, wait};
use crate::folder::by_mode;
use crate::{DRAFT_PREFIX, Draft, Entry, Store, Variables};
use bytes::Bytes;
use futures_util::TryStreamExt;
use hdfs_native::client::FileStatus;
use hdfs_native::file::FileWriter;
use hdfs_native::{Client, ClientBuilder, HdfsError, WriteOptions};
use std::io::{Error, ErrorKind, Read, Result, Write};
use std::ops::Range;
use std::path::Path;

const DEFAULT_PORT: u16 = 8020;
const WRITE_BYTES: usize = 1 << 20;

pub struct Hdfs {
    client: Client,
    root: String,
}

impl Hdfs {
    pub fn new(authority: &str, root: &str, variables: &Variables) -> Result<Self> {
        // Given no folder, the library would look in this process's variables.
        let home = variables.get("HADOOP_HOME").map(|home| format!("{home}/etc/hadoop"));
        let settings =
            variables.get("HADOOP_CONF_DIR").or(home.as_deref()).unwrap_or("/etc/hadoop/conf");
        let runtime = runtime()?.handle();
        let connect = |url: String| {
            // Hadoop's retries outlast our timeout, which would hide their cause. A name node
            // that is named by its port has no standby to wait for.
            let has_port = url["hdfs://".len()..].contains(':');
            let retries = [
                ("dfs.client.failover.max.attempts", if has_port { "2" } else { "20" }),
                ("dfs.client.failover.sleep.max.millis", "2500"),
            ];
            let builder =
                ClientBuilder::new().with_url(url).with_config_dir(settings).with_config(retries);
            let user = variables.get("HADOOP_USER_NAME").into_iter();
            user.fold(builder, ClientBuilder::with_user).with_io_runtime(runtime.clone()).build()
        };
        let client = connect(format!("hdfs://{authority}/")).or_else(|error| {
            // As in Hadoop, a name that is no name service is a host.
            let is_host = !authority.is_empty() && !authority.contains(':');
            if is_host {
                connect(format!("hdfs://{authority}:{DEFAULT_PORT}/"))
            } else {
                Err(error)
            }
        });
        Ok(Self { client: client.map_err(failed)?, root: root.into() })
    }

    fn full(&self, path: &Path) -> Result<String> {
        Ok(format!("/{}", beneath(&self.root, path)?))
    }
}

impl Store for Hdfs {
    fn stat(&self, path: &Path) -> Result<Entry> {
        let path = self.full(path)?;
        let found = run(self.client.get_file_info(&path))?;
        let mut is_reachable = true;
        for above in Path::new(&path).ancestors().skip(1).filter_map(Path::to_str) {
            is_reachable =
                is_reachable && run(self.client.get_file_info(above))?.permission & 0o1 != 0;
        }
        Ok(describe(&found, is_reachable))
    }

    fn list(&self, path: &Path) -> Result<Vec<Entry>> {
        self.list_up_to(path, usize::MAX)
    }

    fn list_up_to(&self, path: &Path, most: usize) -> Result<Vec<Entry>> {
        let folder = self.stat(path)?;
        if !folder.is_folder {
            return Err(ErrorKind::NotADirectory.into());
        }
        let (listing, mut all) =
            (self.client.list_status_iter(&self.full(path)?, false), Vec::new());
        // Each step has its own timeout, since a large folder's may take minutes together.
        while all.len() <= most
            && let Some(found) = wait(listing.next())?.transpose().map_err(failed)?
        {
            let name = found.path.rsplit('/').next().unwrap_or("").into();
            all.push(Entry { name, ..describe(&found, folder.public == Some(true)) });
        }
        Ok(all)
    }

    fn read(&self, path: &Path, range: Range<u64>) -> Result<Box<dyn Read + Send>> {
        let file = run(self.client.read(&self.full(path)?))?;
        let [start, end] = [range.start, range.end].map(|at| at.min(file.file_length() as u64));
        if start == end {
            return Ok(Box::new(std::io::empty()));
        }
        let stream = file.read_range_stream(start as usize, (end - start) as usize);
        Ok(Box::new(Chunks::new(stream.map_err(failed), end - start)))
    }

    fn create(&self, path: &Path) -> Result<Box<dyn Draft>> {
        let path = self.full(path)?;
        let folder = path.rsplit_once('/').map_or("", |(folder, _)| folder);
        run(self.client.mkdirs(&format!("{folder}/"), 0o700, true))?;
        let draft =
            format!("{folder}/{DRAFT_PREFIX}{:016x}", getrandom::u64().map_err(Error::other)?);
        let writer = run(self.client.create(&draft, WriteOptions::default().permission(0o600)))?;
        Ok(Box::new(NewFile { client: self.client.clone(), writer, draft: Some(draft), path }))
    }

    fn delete(&self, path: &Path) -> Result<()> {
        run(self.client.delete(&self.full(path)?, false)).map(drop)
    }
}

struct NewFile {
    client: Client,
    writer: FileWriter,
    /// Its path until it is finished.
    draft: Option<String>,
    path: String,
}

impl Write for NewFile {
    fn write(&mut self, bytes: &[u8]) -> Result<usize> {
        run(self.writer.write_bytes(Bytes::copy_from_slice(&bytes[..bytes.len().min(WRITE_BYTES)])))
    }

    fn flush(&mut self) -> Result<()> {
        Ok(())
    }
}

impl Draft for NewFile {
    fn finish(mut self: Box<Self>) -> Result<()> {
        run(self.writer.close())?;
        run(self.client.rename(self.draft.as_ref().expect("it is unfinished"), &self.path, true))?;
        self.draft = None;
        Ok(())
    }
}

impl Drop for NewFile {
    fn drop(&mut self) {
        if let Some(draft) = &self.draft {
            // If the server is gone, retention finds it later by its name.
            let _ = run(self.client.delete(draft, false));
        }
    }
}

fn describe(found: &FileStatus, is_reachable: bool) -> Entry {
    let (size, modified_ms) = (found.length as u64, found.modification_time);
    Entry {
        size: Some(size),
        modified_ms: Some(modified_ms),
        version: format!("{size}-{modified_ms}"),
        ..by_mode(found.isdir, found.permission.into(), is_reachable)
    }
}

fn run<T>(call: impl Future<Output = hdfs_native::Result<T>>) -> Result<T> {
    wait(call)?.map_err(failed)
}

fn failed(error: HdfsError) -> Error {
    let kind = match error {
        HdfsError::FileNotFound(_) => ErrorKind::NotFound,
        HdfsError::PermissionDenied(_) => ErrorKind::PermissionDenied,
        _ => ErrorKind::Other,
    };
    // A Java stack trace follows the first line.
    Error::new(kind, error.to_string().lines().next().unwrap_or(""))
}
