//! Paths and URLs, and the store that each names.

use crate::folder::Folder;
use crate::named::Named;
#[cfg(feature = "remote")]
use crate::remote::{hdfs::Hdfs, s3::S3, web::Web};
use crate::{Store, Variables};
use std::ffi::OsStr;
use std::fmt;
use std::io::{Error, ErrorKind, Result};
use std::path::PathBuf;
use url::Url;

/// Opens a path or URL. Nothing is contacted yet.
pub fn open(place: impl AsRef<OsStr>, variables: &Variables) -> Result<Box<dyn Store>> {
    Place::parse(place)?.open(variables)
}

/// Where files are. It prints without a password or query.
#[derive(Clone, PartialEq, Eq)]
pub enum Place {
    /// A path, or a `file://` URL.
    Folder(PathBuf),
    /// An `http://` or `https://` URL.
    Web(Url),
    /// An `s3://` or `s3a://` URL.
    S3 {
        /// The bucket.
        bucket: String,
        /// The key, as written, without a slash at either end.
        key: String,
    },
    /// An `hdfs://` URL.
    Hdfs {
        /// A name node or name service. If empty, Hadoop's `fs.defaultFS`.
        authority: String,
        /// The path, as written, without a slash at either end.
        path: String,
    },
}

impl Place {
    /// Reads a URL. Text that does not start with `SCHEME://` is a path.
    pub fn parse(text: impl AsRef<OsStr>) -> Result<Self> {
        let text = text.as_ref();
        let lossy = text.to_string_lossy();
        let is_scheme = |scheme: &str| scheme.bytes().all(|byte| byte.is_ascii_alphanumeric());
        let Some((scheme, rest)) = lossy.split_once("://").filter(|(first, _)| is_scheme(first))
        else {
            return Ok(Self::Folder(text.into()));
        };
        // A URL that cannot be read may have a secret anywhere, so these errors do not repeat it.
        let invalid = |why: &dyn fmt::Display| {
            Error::new(ErrorKind::InvalidInput, format!("the {scheme}:// URL is not valid: {why}"))
        };
        let is_in_bucket = |c: char| c.is_ascii_alphanumeric() || "-._".contains(c);
        let url = || Url::parse(&lossy).map_err(|why| invalid(&why));
        let (host, path) = rest.split_once('/').unwrap_or((rest, ""));
        let (host, path) = (host.to_owned(), path.trim_matches('/').to_owned());
        match scheme.to_ascii_lowercase().as_str() {
            _ if text.to_str().is_none() => Err(invalid(&"it is not UTF-8")),
            "file" => (url()?.to_file_path().map(Self::Folder))
                .map_err(|()| invalid(&"it names a host; write file:///PATH")),
            "http" | "https" => url().map(Self::Web),
            "s3" | "s3a" if host.is_empty() || !host.chars().all(is_in_bucket) => {
                Err(invalid(&"write s3://BUCKET/KEY, and give the endpoint and keys in variables"))
            }
            "s3" | "s3a" => Ok(Self::S3 { bucket: host, key: path }),
            "hdfs" if host.contains('@') => Err(invalid(&"give the user in HADOOP_USER_NAME")),
            "hdfs" => Ok(Self::Hdfs { authority: host, path }),
            _ => Err(invalid(&"the known schemes are file, http, https, s3, s3a and hdfs")),
        }
    }

    /// The store that is here.
    #[cfg_attr(not(feature = "remote"), expect(unused_variables))]
    pub fn open(&self, variables: &Variables) -> Result<Box<dyn Store>> {
        fn boxed(store: impl Store + 'static) -> Box<dyn Store> {
            Box::new(store)
        }
        let store = match self {
            Self::Folder(path) => Ok(boxed(Folder(path.clone()))),
            #[cfg(feature = "remote")]
            Self::Web(url) => Web::new(url, variables).map(boxed),
            #[cfg(feature = "remote")]
            Self::S3 { bucket, key } => S3::new(bucket, key, variables).map(boxed),
            #[cfg(feature = "remote")]
            Self::Hdfs { authority, path } => Hdfs::new(authority, path, variables).map(boxed),
            #[cfg(not(feature = "remote"))]
            _ => Err(Error::new(ErrorKind::Unsupported, "this build has no remote stores")),
        };
        Ok(Box::new(Named::new(self.to_string(), store)?))
    }

    /// The place of a file or folder in this one.
    pub fn join(&self, name: &str) -> Self {
        let extend = |path: &mut String| {
            *path = if path.is_empty() { name.into() } else { format!("{path}/{name}") };
        };
        let mut place = self.clone();
        match &mut place {
            Self::Folder(path) => path.push(name),
            Self::Web(url) => {
                url.path_segments_mut().expect("it has a host").pop_if_empty().push(name);
            }
            Self::S3 { key: path, .. } | Self::Hdfs { path, .. } => extend(path),
        }
        place
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Folder(path) => path.display().fmt(f),
            Self::Web(url) => write!(f, "{}{}", url.origin().ascii_serialization(), url.path()),
            Self::S3 { bucket, key } => write!(f, "s3://{bucket}/{key}"),
            Self::Hdfs { authority, path } => write!(f, "hdfs://{authority}/{path}"),
        }
    }
}

impl fmt::Debug for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
