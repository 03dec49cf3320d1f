//! Objects in S3, where a folder is a prefix that some object has.

use super::{Chunks, beneath, invalid, root_cause, s3_settings, wait};
use crate::{ALL, Draft, Entry, Store, Variables};
use futures_util::{StreamExt, TryStreamExt};
use object_store::aws::AmazonS3;
use object_store::list::{PaginatedListOptions, PaginatedListStore};
use object_store::path::Path as Key;
use object_store::{
    GetOptions, GetRange, MultipartUpload, ObjectMeta, ObjectStore, ObjectStoreExt,
};
use std::io::{self, Error, ErrorKind, Read, Result, Write};
use std::ops::Range;
use std::path::Path;

/// An upload has at most 10,000 parts, so every thousand they grow by this much.
const PART_BYTES: usize = 8 << 20;

pub struct S3 {
    bucket: AmazonS3,
    root: String,
}

impl S3 {
    pub fn new(bucket: &str, root: &str, variables: &Variables) -> Result<Self> {
        Ok(Self { bucket: s3_settings::connect(bucket, variables)?, root: root.into() })
    }

    fn key(&self, path: &Path) -> Result<Key> {
        Key::parse(beneath(&self.root, path)?).map_err(|why| invalid(why.to_string()))
    }
}

impl Store for S3 {
    fn stat(&self, path: &Path) -> Result<Entry> {
        use ErrorKind::{NotFound, PermissionDenied};
        let key = self.key(path)?;
        let refusal = match key.is_root() {
            true => None,
            false => match run(self.bucket.head(&key)) {
                Ok(object) => return Ok(describe(&object)),
                // S3 says that a key is missing only to those who may list the whole bucket.
                Err(error) if matches!(error.kind(), NotFound | PermissionDenied) => Some(error),
                Err(error) => return Err(error),
            },
        };
        match (wait(self.bucket.list(Some(&key)).next())?.transpose().map_err(failed)?, refusal) {
            (None, Some(missing)) => Err(missing),
            _ => Ok(folder()),
        }
    }

    fn list(&self, path: &Path) -> Result<Vec<Entry>> {
        self.list_up_to(path, usize::MAX)
    }

    fn list_up_to(&self, path: &Path, most: usize) -> Result<Vec<Entry>> {
        let key = self.key(path)?;
        let prefix = (!key.is_root()).then(|| format!("{key}/"));
        let mut options =
            PaginatedListOptions { delimiter: Some("/".into()), ..Default::default() };
        let (mut all, mut exists) = (Vec::new(), key.is_root());
        // Each page has its own timeout, since a large folder's take minutes together.
        loop {
            let page = run(self.bucket.list_paginated(prefix.as_deref(), options.clone()))?;
            let files = page.result.objects.iter().map(|it| (&it.location, describe(it)));
            let folders = page.result.common_prefixes.iter().map(|at| (at, folder()));
            for (at, entry) in files.chain(folders) {
                exists = true;
                // Some tools mark a folder with an empty object of its own name.
                if *at != key {
                    all.push(Entry { name: at.filename().unwrap_or("").into(), ..entry });
                }
            }
            let next = page.page_token.filter(|token| !token.is_empty());
            if next.is_none() || all.len() > most {
                break;
            }
            if next == options.page_token {
                return Err(Error::other("the server sends one page of the list again and again"));
            }
            options.page_token = next;
        }
        if !exists {
            return Err(Error::new(ErrorKind::NotFound, "no object has this prefix"));
        }
        Ok(all)
    }

    fn read(&self, path: &Path, range: Range<u64>) -> Result<Box<dyn Read + Send>> {
        let key = self.key(path)?;
        let start = range.start;
        let is_empty = range.is_empty();
        let range = match range {
            ALL => None,
            Range { end: u64::MAX, .. } => Some(GetRange::Offset(start)),
            _ => Some(GetRange::Bounded(range)),
        };
        let options = GetOptions { range: range.clone(), ..GetOptions::default() };
        let got = match run(self.bucket.get_opts(&key, options)) {
            Ok(got) => got,
            // A range with no byte of the object in it is refused.
            Err(error) if range.is_some() && error.kind() == ErrorKind::Other => {
                let is_past = run(self.bucket.head(&key))?.size <= start;
                return if is_past || is_empty { Ok(Box::new(io::empty())) } else { Err(error) };
            }
            Err(error) => return Err(error),
        };
        let due = got.range.end - got.range.start;
        Ok(Box::new(Chunks::new(got.into_stream().map_err(failed), due)))
    }

    fn create(&self, path: &Path) -> Result<Box<dyn Draft>> {
        let (bucket, key) = (self.bucket.clone(), self.key(path)?);
        Ok(Box::new(NewObject { bucket, key, unsent: Vec::new(), upload: None, parts: 0 }))
    }

    fn delete(&self, path: &Path) -> Result<()> {
        let key = self.key(path)?;
        // With no key, the request would be to delete the bucket.
        if key.is_root() { Ok(()) } else { run(self.bucket.delete(&key)) }
    }
}

struct NewObject {
    bucket: AmazonS3,
    key: Key,
    unsent: Vec<u8>,
    /// Once there is more than one part.
    upload: Option<Box<dyn MultipartUpload>>,
    parts: usize,
}

impl NewObject {
    fn send_part(&mut self) -> Result<&mut Box<dyn MultipartUpload>> {
        let upload = match &mut self.upload {
            Some(upload) => upload,
            none => none.insert(run(self.bucket.put_multipart(&self.key))?),
        };
        run(upload.put_part(std::mem::take(&mut self.unsent).into()))?;
        self.parts += 1;
        Ok(upload)
    }
}

impl Write for NewObject {
    fn write(&mut self, bytes: &[u8]) -> Result<usize> {
        if self.unsent.len() >= PART_BYTES * (1 + self.parts / 1000) {
            self.send_part()?;
        }
        let room = PART_BYTES * (1 + self.parts / 1000) - self.unsent.len();
        self.unsent.write(&bytes[..bytes.len().min(room)])
    }

    fn flush(&mut self) -> Result<()> {
        Ok(())
    }
}

impl Draft for NewObject {
    fn finish(mut self: Box<Self>) -> Result<()> {
        if self.upload.is_none() {
            return run(self.bucket.put(&self.key, std::mem::take(&mut self.unsent).into()))
                .map(drop);
        }
        run(self.send_part()?.complete())?;
        self.upload = None;
        Ok(())
    }
}

impl Drop for NewObject {
    fn drop(&mut self) {
        if let Some(upload) = &mut self.upload {
            // Parts that stay are no object, and a bucket's own rules can clear them.
            let _ = run(upload.abort());
        }
    }
}

fn describe(object: &ObjectMeta) -> Entry {
    let modified = object.last_modified.timestamp_millis();
    let tag = object.e_tag.as_ref().map(|tag| tag.trim_matches('"').into());
    Entry {
        size: Some(object.size),
        // A list gives milliseconds, and a single object's headers do not.
        modified_ms: (modified - modified % 1000).try_into().ok(),
        version: tag.unwrap_or_else(|| format!("{}-{}", object.size, modified / 1000)),
        ..Entry::default()
    }
}

fn folder() -> Entry {
    Entry { size: Some(0), is_folder: true, ..Entry::default() }
}

fn run<T>(request: impl Future<Output = object_store::Result<T>>) -> Result<T> {
    wait(request)?.map_err(failed)
}

fn failed(error: object_store::Error) -> Error {
    use object_store::Error::{NotFound, PermissionDenied, Unauthenticated};
    let cause = root_cause(&error);
    // The rest of a server's XML may repeat the request, with its session token.
    let (status, xml) = cause.split_once('<').unwrap_or((&cause, ""));
    let field = |name| Some(xml.split_once(&format!("<{name}>"))?.1.split_once('<')?.0);
    let status = status.replace("Server returned non-2xx status code:", "the server answered");
    let parts = [Some(status.trim_end_matches([':', ' '])), field("Code"), field("Message")];
    let kind = match error {
        NotFound { .. } => ErrorKind::NotFound,
        PermissionDenied { .. } | Unauthenticated { .. } => ErrorKind::PermissionDenied,
        _ => ErrorKind::Other,
    };
    Error::new(kind, parts.into_iter().flatten().collect::<Vec<_>>().join(": "))
}
