//! A reader's use of the manager's depot, through which all archives are read.

use super::Logs;
use super::archives::{Archives, by_node};
use super::log::Place;
use crate::Result;
use creel_storage::archive::{self, Reader};
use creel_storage::depot::{self, Pass};
use creel_storage::{Entry, Store};
use creel_wire::Code;
use creel_wire::client::GetLogAccess;
use creel_wire::logs::Part;
use std::io::{self, ErrorKind};
use std::path::Path;

impl Logs {
    /// Reads the indexes of the archives that sources want, and have not had.
    pub(super) fn load_archives(&mut self) -> Result<()> {
        if !self.sources.iter().any(|source| source.wants_archives) {
            return Ok(());
        }
        let mut listing = self.with_depot(|store, _| store.list(Path::new("")))?.map(by_node);
        for at in 0..self.sources.len() {
            let source = &mut self.sources[at];
            if !std::mem::take(&mut source.wants_archives) {
                continue;
            }
            source.shelf.failure = listing.as_ref().err().map(ToString::to_string);
            let stem = archive::stem(&source.contact.name);
            let parts = listing.as_mut().ok().and_then(|nodes| nodes.remove(stem));
            for (part, entry) in parts.into_iter().flatten() {
                if !matches!(self.sources[at].shelf.parts.get(&part), Some(Ok(_))) {
                    self.load(at, part, &entry)?;
                }
            }
        }
        Ok(())
    }

    fn load(&mut self, source: usize, part: Part, entry: &Entry) -> Result<()> {
        let (path, roles) = (Path::new(&entry.name.0), self.request.roles());
        let opened = self.with_depot(|store, _| {
            let reader = Reader::open(store, path.into(), entry.size.unwrap_or_default())?;
            Ok((reader.records(store, roles.clone())?, reader))
        })?;
        let ending = opened.map(|(records, reader)| {
            let (archive, summary) = (self.archives.readers.len(), reader.summary().clone());
            self.archives.readers.push(reader);
            for record in records.into_iter().filter(|one| self.request.wants(&one.log.name)) {
                self.catalog.hear_archive(source, archive, record);
            }
            for (role, warning) in summary.warnings {
                if self.request.wants_warning(role) {
                    self.warn(source, warning);
                }
            }
            summary.ending
        });
        let unreadable = |cause| format!("its archive {} cannot be read: {cause}", path.display());
        self.sources[source].shelf.parts.insert(part, ending.map_err(unreadable));
        Ok(())
    }

    /// Reads the round's bytes that are in archives. Those that cannot be read are passed over.
    pub(super) fn read_archives(&mut self) -> Result<()> {
        for at in 0..self.round.len() {
            let step = &self.round[at];
            let Place::Archive(archive, offset) = step.place else { continue };
            let (source, length) = (step.source, step.range.end - step.range.start);
            match self
                .with_depot(|store, archives| archives.read(store, archive, offset, length))?
            {
                Ok(bytes) => self.round[at].bytes = Some(bytes),
                Err(cause) => {
                    let log = self.describe(&self.round[at].name);
                    let message = format!("the archive of {log} cannot be read: {cause}");
                    self.lose(source, Code::Unavailable, message);
                }
            }
        }
        Ok(())
    }

    /// Tries once more with a new token, which also waits for a manager that is restarting.
    fn with_depot<T>(
        &mut self,
        mut work: impl FnMut(&dyn Store, &mut Archives) -> io::Result<T>,
    ) -> Result<io::Result<T>> {
        if let Some(Depot(store)) = &self.depot {
            match work(&**store, &mut self.archives) {
                Err(cause) if cause.kind() != ErrorKind::InvalidData => {}
                done => return Ok(done),
            }
        }
        let pass = Pass::ReadLogs(self.client.call(GetLogAccess { app: self.report.id })?);
        let store = depot::open(self.client.address()?, pass);
        Ok(work(&*self.depot.insert(Depot(store)).0, &mut self.archives))
    }
}

pub struct Depot(Box<dyn Store>);

impl std::fmt::Debug for Depot {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Depot")
    }
}
