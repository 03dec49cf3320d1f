//! One application's logs on this node, as its containers write them.

use super::container::Container;
use super::disk::{self, Key, Shelf};
use super::own_files;
use super::reader::Reader;
use crate::keeper::output::Progress;
use creel_wire::ContainerNumber;
use creel_wire::hub::ConnId;
use creel_wire::logs::{LogInfo, LogName, Part, Role, Stream};
use hashbrown::HashMap;
use std::collections::BTreeMap;
use std::io;
use std::time::Instant;

const MAX_WARNINGS: usize = 16;
const MAX_WARNING_BYTES: usize = 8 << 10;

/// A container that has not ended.
#[derive(Clone, Copy, Debug)]
pub struct Writer {
    pub role: Role,
    pub attached: bool,
    /// Whether an earlier agent started it, so that some of what its keeper said went unheard.
    pub adopted: bool,
}

/// Whether output is held for an attached reader.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hold {
    Never,
    /// For one that is expected by then.
    Until(Instant),
    For(ConnId),
    /// It has finished, or did not come.
    Over,
}

impl Hold {
    pub fn is_on(self) -> bool {
        matches!(self, Self::Until(_) | Self::For(_))
    }
}

#[derive(Debug)]
pub struct App {
    pub shelf: Shelf,
    pub containers: BTreeMap<Key, Container>,
    pub writers: HashMap<ContainerNumber, Writer>,
    pub readers: HashMap<ConnId, Reader>,
    /// Each with the role of the container that met it.
    pub warnings: Vec<(Role, String)>,
    /// What the containers hold.
    pub bytes: u64,
    pub hold: Hold,
    /// Whether the application is over.
    pub closed: bool,
    /// The archive to write next.
    pub next: Part,
    /// The last archive that may have something that the node no longer has.
    pub sole_copy: Option<Part>,
    /// When to write the next archive. None while one is written, and after the last.
    pub due: Option<Instant>,
    /// When `LOG_DIRS` may next be looked at for a reader that follows files.
    pub next_look: Option<Instant>,
    pub uploading: bool,
    /// How many times in a row an archive could not be written.
    pub failures: u32,
    /// Whether the last archive of all is written.
    pub sealed: bool,
    /// Whether there is anything for an archive to say.
    pub changed: bool,
}

impl App {
    pub fn new(shelf: Shelf, series: u64) -> Self {
        Self {
            shelf,
            containers: BTreeMap::new(),
            writers: HashMap::new(),
            readers: HashMap::new(),
            warnings: Vec::new(),
            bytes: 0,
            hold: Hold::Never,
            closed: false,
            next: Part { series, number: 0 },
            sole_copy: None,
            due: None,
            next_look: None,
            uploading: false,
            failures: 0,
            sealed: false,
            changed: false,
        }
    }

    /// Takes up what is on the disk, once the writers are known. What archives have of it is not
    /// recorded, so it is archived again.
    pub fn recover(&mut self, half: u64) -> io::Result<()> {
        let found = self.shelf.scan()?;
        self.next = found.next.unwrap_or(self.next);
        self.sole_copy = self.next.number.checked_sub(1).map(|number| Part { number, ..self.next });
        for (LogName { role, container, stream }, info) in found.streams {
            self.change((role, container), |c| c.log((role, container), stream).info = info);
        }
        for key in found.with_files {
            self.scan_files(key, half);
        }
        let keys: Vec<_> = self.containers.keys().copied().collect();
        for key in keys {
            let ended = !self.writers.contains_key(&key.1);
            self.change(key, |container| {
                container.attached = key.0 != Role::Master;
                mark_ended(container, ended);
            });
        }
        Ok(())
    }

    /// Changes a container's logs, and has its readers told.
    pub fn change(&mut self, key: Key, change: impl FnOnce(&mut Container)) {
        let attached = self.writers.get(&key.1).is_some_and(|writer| writer.attached);
        let new = || Container { attached, ..Container::default() };
        let container = self.containers.entry(key).or_insert_with(new);
        self.bytes -= container.bytes();
        change(container);
        self.bytes += container.bytes();
        (container.changed, self.changed) = (true, true);
        self.readers.values_mut().for_each(|reader| reader.note(key));
    }

    pub fn progress(&mut self, number: ContainerNumber, progress: Progress) {
        let (Some(writer), Some(stream)) =
            (self.writers.get(&number), Stream::STANDARD.get(progress.stream).cloned())
        else {
            return;
        };
        let key = (writer.role, number);
        self.change(key, |container| {
            let info = &mut container.log(key, stream).info;
            info.hold(info.length..progress.length);
            info.length = info.length.max(progress.length);
            info.cut(&progress.cut);
            info.loss = progress.loss.or(info.loss.take());
        });
    }

    /// `unheard` says that its keeper may have died before it had told all.
    pub fn end(&mut self, number: ContainerNumber, unheard: bool, half: u64) {
        let Some(&Writer { role, adopted, .. }) = self.writers.get(&number) else { return };
        let key = (role, number);
        for stream in Stream::STANDARD.into_iter().filter(|_| adopted || unheard) {
            let name = LogName { role, container: number, stream };
            let mut info = self.info(&name).cloned().unwrap_or_else(|| LogInfo::new(name));
            self.shelf.catch_up(&mut info);
            if info.length > 0 || info.loss.is_some() {
                let stream = info.name.stream.clone();
                self.change(key, |container| container.log(key, stream).info = info);
            }
        }
        if self.scan_files(key, half)
            && let Err(cause) = disk::create(&self.shelf.files_mark(key))
        {
            tracing::warn!(
                "a later agent would not find {:?}: {cause}",
                self.shelf.own_folder(number)
            );
        }
        if self.containers.contains_key(&key) {
            self.change(key, |container| mark_ended(container, true));
        }
        self.writers.remove(&number);
    }

    /// Looks at what running containers of the wanted roles have in their `LOG_DIRS`.
    pub fn scan_writers(&mut self, wanted: impl Fn(Role) -> bool, half: u64) {
        let keys = self.writers.iter().map(|(&number, writer)| (writer.role, number));
        for key in keys.filter(|key| wanted(key.0)).collect::<Vec<_>>() {
            self.scan_files(key, half);
        }
    }

    /// Returns whether there are any.
    fn scan_files(&mut self, key: Key, half: u64) -> bool {
        let listing = own_files::list(&self.shelf.own_folder(key.1));
        let any = !listing.files.is_empty() || listing.problem.is_some();
        if any && !self.containers.contains_key(&key) {
            self.change(key, |_| {});
        }
        let Some(container) = self.containers.get_mut(&key) else { return false };
        self.bytes -= container.bytes();
        let changed = container.set_files(key, listing, half);
        self.bytes += container.bytes();
        if changed {
            self.change(key, |_| {});
        }
        any
    }

    pub fn info(&self, name: &LogName) -> Option<&LogInfo> {
        let container = self.containers.get(&(name.role, name.container))?;
        Some(&container.logs[container.find(&name.stream).ok()?].info)
    }

    /// Every task of a job meets the same trouble, and a reader needs to hear of it once.
    pub fn warn(&mut self, number: ContainerNumber, mut warning: String) {
        let Some(writer) = self.writers.get(&number) else { return };
        warning.truncate(warning.floor_char_boundary(MAX_WARNING_BYTES));
        let warning = (Role::new(None, writer.role == Role::Master), warning);
        if self.warnings.len() < MAX_WARNINGS && !self.warnings.contains(&warning) {
            self.warnings.push(warning);
            self.changed = true;
        }
    }
}

fn mark_ended(container: &mut Container, ended: bool) {
    container.ended = ended;
    container.logs.iter_mut().for_each(|log| log.info.ended = ended);
}
