//! Taking over the keepers that an earlier agent left.

use super::Pool;
use super::handle::Flow;
use crate::keeper::message::{Greeting, VERSION};
use hashbrown::HashSet;
use std::fs;
use std::io::{self, ErrorKind};
use std::path::Path;
use std::time::{Duration, Instant};

/// How long the keepers have to answer. One may be deleting a large work folder.
const GREETING_TIMEOUT: Duration = Duration::from_secs(30);

impl Pool {
    /// Calls every keeper that has a socket, and keeps those that hold a container.
    pub(super) fn adopt(&mut self) -> io::Result<()> {
        for entry in fs::read_dir(self.setup.layout().keepers())? {
            let entry = entry?;
            let Some(number) = keeper_of(&entry.path()) else { continue };
            match self.call(number) {
                Ok(keeper) => drop(self.keepers.insert(number, keeper)),
                Err(cause) if cause.kind() == ErrorKind::NotFound => {}
                Err(cause) if cause.kind() == ErrorKind::ConnectionRefused => self.unlink(number),
                Err(cause) => return Err(cause),
            }
        }
        let deadline = Instant::now() + GREETING_TIMEOUT;
        for number in Vec::from_iter(self.keepers.keys().copied()) {
            match self.await_greeting(number, deadline) {
                Ok(Some(Greeting { version: VERSION, container: Some(container) })) => {
                    self.busy.insert(container, number);
                    self.tell(number, |keeper| keeper.container = Some(container));
                    self.readable.insert(number);
                    continue;
                }
                Ok(Some(Greeting { version: VERSION, .. }) | None) => {}
                Ok(Some(Greeting { version, .. })) => {
                    tracing::warn!("ending a keeper that speaks version {version}, not {VERSION}");
                    self.dismiss(number);
                    self.await_exit(number, Some(deadline));
                }
                Err(cause) => {
                    tracing::warn!("ending a keeper that cannot be adopted: {cause}");
                    self.kill(number);
                }
            }
            self.dismiss(number);
            self.readable.insert(number);
        }
        self.await_burial(deadline);
        self.sweep();
        Ok(())
    }

    /// Gives none for a keeper that has gone, with all its processes.
    fn await_greeting(&mut self, number: u32, deadline: Instant) -> io::Result<Option<Greeting>> {
        while let Some(keeper) = self.keepers.get_mut(&number) {
            if !keeper.wait(Some(deadline)) {
                return Err(ErrorKind::TimedOut.into());
            }
            let flow = keeper.fill(&mut self.scratch);
            if let Some(greeting) = keeper.next() {
                return Ok(Some(greeting));
            }
            if flow == Flow::Closed {
                self.call_again(number);
            }
        }
        Ok(None)
    }

    /// Deletes the work and spare folders that no keeper has.
    fn sweep(&self) {
        let containers: HashSet<_> = self.busy.keys().map(ToString::to_string).collect();
        for disk in self.setup.disks() {
            let [work, spare] = disk.keepers_folders();
            let work =
                work.filter(|entry| !containers.contains(&*entry.file_name().to_string_lossy()));
            let spare = spare.filter(|entry| {
                keeper_of(&entry.path()).is_none_or(|number| !self.keepers.contains_key(&number))
            });
            work.chain(spare).for_each(|entry| self.janitor.discard(entry.path()));
        }
    }
}

/// The number in the name of a keeper's socket or spare folder.
fn keeper_of(path: &Path) -> Option<u32> {
    path.file_stem()?.to_str()?.parse().ok()
}
