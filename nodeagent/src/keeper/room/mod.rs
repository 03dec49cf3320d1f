//! A container's two private folders: one to work in, and one for log files of its own.
//!
//! Making and deleting a folder can cost as much as starting a process, and most containers leave
//! theirs empty. So an empty one is renamed for the same user's next container, at a twentieth of
//! the cost. Only the agent's user can write to the folders above, so these paths hold no user's link.

mod files;

pub use files::link;

use super::message::Run;
use super::rights::Rights;
use crate::folder::{self, Layout, PRIVATE};
use crate::removal::remove;
use creel_wire::OsText;
use creel_wire::client::Credentials;
use creel_wire::frame::write_cbor;
use rustix::fs::{Mode, OFlags, RawDir};
use rustix::process::Uid;
use std::fs::{self, DirBuilder, File};
use std::io::{self, ErrorKind, Write};
use std::mem::MaybeUninit;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

const CREDENTIALS_FILE: &str = ".credentials";

/// The folders of one keeper's successive containers.
#[derive(Debug)]
pub struct Room {
    layout: Layout,
    keeper: u32,
    work: Slot,
    logs: Slot,
    has_credentials: bool,
}

impl Room {
    pub fn new(layout: Layout, keeper: u32) -> Self {
        Self {
            layout,
            keeper,
            work: Slot::default(),
            logs: Slot::default(),
            has_credentials: false,
        }
    }

    /// Makes the work folder and the log folder, and returns them.
    pub fn enter(&mut self, run: &Run, owner: Option<&Rights>) -> io::Result<[PathBuf; 2]> {
        self.has_credentials = run.credentials.is_some();
        let disk = Layout(run.disk.0.clone().into());
        let mut place_on = |disk: &Layout| {
            let work = disk.work(run.container);
            self.work.place(&work, disk.spare(self.keeper, "work"), owner).map(|()| work)
        };
        // A disk that has just failed is still handed out until the health checks agree.
        let work = place_on(&disk).or_else(|cause| place_on(&self.layout).map_err(|_| cause))?;
        let logs = self.layout.container_logs(run.container);
        let spare = || self.layout.spare(self.keeper, "logs");
        match self.logs.place(&logs, spare(), owner) {
            Err(cause) if cause.kind() == ErrorKind::NotFound => {
                folder::create_passable(&self.layout.app_logs(run.container.app))?;
                self.logs.place(&logs, spare(), owner)?;
            }
            placed => placed?,
        }
        Ok([work, logs])
    }

    /// Makes the application's folder on each of these disks that works, and lists them with commas.
    pub fn share(&self, run: &Run, disks: &[OsText], owner: Option<&Rights>) -> io::Result<OsText> {
        let make = |disk: &Layout| {
            let folder = disk.app(run.container.app);
            match DirBuilder::new().mode(PRIVATE).create(&folder) {
                Err(cause) if cause.kind() != ErrorKind::AlreadyExists => return Err(cause),
                _ => {}
            }
            // Another keeper may have made it, and have yet to do this.
            if let Some(owner) = owner {
                rustix::fs::chown(&folder, Some(owner.uid), Some(owner.gid))?;
            }
            Ok(folder.into_os_string())
        };
        let made = Vec::from_iter(disks.iter().flat_map(|disk| make(&Layout((&disk.0).into()))));
        Ok(if made.is_empty() { make(&self.layout)? } else { made.join(",".as_ref()) }.into())
    }

    /// Deletes the work folder. The log folder stays if it holds anything.
    pub fn leave(&mut self) -> io::Result<()> {
        self.logs.vacate();
        if let Some(work) = self.work.placed.as_ref().filter(|_| self.has_credentials) {
            // The folder may then be empty. If the file stays, it goes with the folder.
            let _ = fs::remove_file(work.join(CREDENTIALS_FILE));
        }
        self.work.vacate().map_or(Ok(()), |used| remove(&used))
    }
}

/// Writes a master's credentials into its work folder, and returns the file.
pub fn store(work: &Path, credentials: &Credentials) -> io::Result<PathBuf> {
    let mut bytes = Vec::new();
    write_cbor(&mut bytes, credentials);
    enclose(work, CREDENTIALS_FILE, &bytes)
}

/// Writes a new, private file in a work folder, and returns it.
pub fn enclose(work: &Path, name: &str, content: &[u8]) -> io::Result<PathBuf> {
    let failed = |why: &dyn std::fmt::Display| {
        io::Error::other(format!("{name:.80?} cannot be put in its work folder: {why}"))
    };
    if name.contains('/') {
        return Err(failed(&"the name leads out of it"));
    }
    let path = work.join(name);
    let file = File::options().write(true).create_new(true).mode(0o600).open(&path);
    file.and_then(|mut file| file.write_all(content)).map_err(|cause| failed(&cause))?;
    Ok(path)
}

/// One of the two folders.
#[derive(Debug, Default)]
struct Slot {
    /// Where it is while a container has it.
    placed: Option<PathBuf>,
    /// Where it waits between containers, and whether it does.
    spare: PathBuf,
    kept: bool,
    owner: Option<Uid>,
}

impl Slot {
    fn place(&mut self, folder: &Path, spare: PathBuf, owner: Option<&Rights>) -> io::Result<()> {
        let uid = owner.map(|rights| rights.uid);
        // Its last user may still hold it open.
        if self.owner != uid || self.spare != spare {
            self.discard();
            (self.owner, self.spare) = (uid, spare);
        }
        let reused = self.kept && fs::rename(&self.spare, folder).is_ok();
        if reused {
            self.kept = false;
        } else {
            DirBuilder::new().mode(PRIVATE).create(folder).map_err(|cause| {
                io::Error::new(cause.kind(), format!("cannot make {folder:?}: {cause}"))
            })?;
        }
        self.placed = Some(folder.into());
        match owner {
            Some(owner) if !reused => Ok(rustix::fs::chown(folder, uid, Some(owner.gid))?),
            _ => Ok(()),
        }
    }

    /// Takes the folder back if it is as it was given, and otherwise returns it.
    fn vacate(&mut self) -> Option<PathBuf> {
        let folder = self.placed.take()?;
        if is_unused(&folder) == Ok(true) && fs::rename(&folder, &self.spare).is_ok() {
            self.kept = true;
            return None;
        }
        Some(folder)
    }

    fn discard(&mut self) {
        if std::mem::take(&mut self.kept) {
            // One that stays is swept by the next agent.
            let _ = remove(&self.spare);
        }
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        self.discard();
    }
}

fn is_unused(folder: &Path) -> rustix::io::Result<bool> {
    let flags = OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    let folder = rustix::fs::open(folder, flags, Mode::empty())?;
    let mut buffer = [MaybeUninit::uninit(); 512];
    let mut entries = RawDir::new(&folder, &mut buffer);
    while let Some(entry) = entries.next() {
        if ![c".", c".."].contains(&entry?.file_name()) {
            return Ok(false);
        }
    }
    Ok(rustix::fs::fstat(&folder)?.st_mode & !libc::S_ISGID == libc::S_IFDIR | PRIVATE)
}
