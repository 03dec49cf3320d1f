//! What every store shares: paths stay inside it, lists are sorted, and errors name the place.

use crate::{Draft, Entry, Store};
use std::io::{Error, ErrorKind, Read, Result, Write};
use std::ops::Range;
use std::path::{Component, Path};

/// A store, reader or draft, with what to call it.
pub(crate) struct Named<T: ?Sized> {
    name: String,
    inner: Box<T>,
}

fn blame(name: &str) -> impl FnOnce(Error) -> Error {
    move |cause| Error::new(cause.kind(), format!("{name}: {cause}"))
}

impl Named<dyn Store> {
    pub fn new(name: String, store: Result<Box<dyn Store>>) -> Result<Self> {
        Ok(Self { inner: store.map_err(blame(&name))?, name })
    }

    /// Runs a call, and gives the path's full name with its result.
    fn at<T>(&self, path: &Path, call: impl FnOnce() -> Result<T>) -> Result<(String, T)> {
        let name = match path.as_os_str().is_empty() {
            true => self.name.clone(),
            false => format!("{}/{}", self.name.trim_end_matches('/'), path.display()),
        };
        let result = match path.components().all(|part| matches!(part, Component::Normal(_))) {
            true => call(),
            false => Err(Error::new(ErrorKind::InvalidInput, "the path leaves its store")),
        };
        let value = result.map_err(blame(&name))?;
        Ok((name, value))
    }
}

impl Store for Named<dyn Store> {
    fn stat(&self, path: &Path) -> Result<Entry> {
        Ok(self.at(path, || self.inner.stat(path))?.1)
    }

    fn list(&self, path: &Path) -> Result<Vec<Entry>> {
        self.list_up_to(path, usize::MAX)
    }

    fn list_up_to(&self, path: &Path, most: usize) -> Result<Vec<Entry>> {
        let (_, mut entries) = self.at(path, || self.inner.list_up_to(path, most))?;
        entries.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(entries)
    }

    fn read(&self, path: &Path, range: Range<u64>) -> Result<Box<dyn Read + Send>> {
        let range = range.start..range.end.max(range.start);
        let (name, inner) = self.at(path, || self.inner.read(path, range))?;
        Ok(Box::new(Named { name, inner }))
    }

    fn create(&self, path: &Path) -> Result<Box<dyn Draft>> {
        let (name, inner) = self.at(path, || self.inner.create(path))?;
        Ok(Box::new(Named { name, inner }))
    }

    fn delete(&self, path: &Path) -> Result<()> {
        match self.at(path, || self.inner.delete(path)) {
            Err(error) if error.kind() != ErrorKind::NotFound => Err(error),
            _ => Ok(()),
        }
    }
}

impl Read for Named<dyn Read + Send> {
    fn read(&mut self, buffer: &mut [u8]) -> Result<usize> {
        self.inner.read(buffer).map_err(blame(&self.name))
    }
}

impl Write for Named<dyn Draft> {
    fn write(&mut self, bytes: &[u8]) -> Result<usize> {
        self.inner.write(bytes).map_err(blame(&self.name))
    }

    fn flush(&mut self) -> Result<()> {
        self.inner.flush().map_err(blame(&self.name))
    }
}

impl Draft for Named<dyn Draft> {
    fn finish(self: Box<Self>) -> Result<()> {
        self.inner.finish().map_err(blame(&self.name))
    }
}
