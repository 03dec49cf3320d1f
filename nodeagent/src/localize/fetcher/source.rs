//! A source: whether it is what its launch says, which version it is, and its copy.

use super::Limits;
use super::tree::{Traits, Tree, refusal};
use super::unpack::{unpack, unzip};
use creel_storage::{ALL, Entry, Place, Store, Variables, depot};
use creel_wire::file::{File, Kind, Visibility};
use creel_wire::tls::Trust;
use std::ffi::OsStr;
use std::io::Seek;
use std::net::SocketAddr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;
use std::{fs, io};

/// Some stores tell time in whole seconds, so a file this new could change again unseen.
const SETTLING_MS: u64 = 2000;
const MAX_NAME_BYTES: usize = 255;
const PACKED: &str = "packed";
const UNPACKED: &str = "unpacked";

/// Whether the launch says which version it wants, so that a copy of it needs no second look.
pub fn is_pinned(file: &File) -> bool {
    file.upload().is_some() || file.modified_ms.is_some()
}

pub struct Source<'a> {
    file: &'a File,
    limits: Limits,
    store: Box<dyn Store>,
    /// None for an upload.
    place: Option<Place>,
    /// Itself, and then all that is in it if it is a folder.
    parts: Vec<Part>,
}

#[derive(PartialEq)]
struct Part {
    path: PathBuf,
    entry: Entry,
    /// For a file of this machine: its inode and when that changed, which `cp -p` cannot keep.
    identity: Option<(u64, i64, i64)>,
}

impl<'a> Source<'a> {
    pub fn find(
        file: &'a File,
        depot: Option<(SocketAddr, Trust, depot::Pass)>,
        limits: Limits,
    ) -> io::Result<Self> {
        let (store, place) = match depot {
            Some((address, trust, pass)) => (depot::open(trust.manager(address)?, pass), None),
            None => match Place::parse(&file.source.0)? {
                Place::Folder(path) if path.is_relative() => {
                    return Err(refusal(format!("{path:?} is not an absolute path or a URL")));
                }
                place => (place.open(&Variables::of_process())?, Some(place)),
            },
        };
        let mut source = Self { file, limits, store, place, parts: Vec::new() };
        source.parts = source.describe()?;
        source.check().map_err(|why| source.refusal(why))?;
        Ok(source)
    }

    pub fn version(&self) -> Option<String> {
        if is_pinned(self.file) {
            return Some(String::new());
        }
        let now = SystemTime::UNIX_EPOCH.elapsed().ok()?.as_millis() as u64;
        let is_coarse = matches!(self.place, Some(Place::Web(_) | Place::Folder(_)));
        let mut hasher = blake3::Hasher::new();
        for Part { path, entry, identity } in &self.parts {
            let is_new = entry.modified_ms.is_some_and(|then| now.abs_diff(then) < SETTLING_MS);
            if !entry.is_folder && (entry.version.is_empty() || is_coarse && is_new) {
                return None;
            }
            let facts = (&entry.version, entry.size, entry.modified_ms, entry.executable, identity);
            hasher.update(path.as_os_str().as_bytes()).update(format!("\0{facts:?}").as_bytes());
        }
        Some(hasher.finalize().to_string())
    }

    /// Makes the copy in the current folder, and gives its name.
    pub fn bring(&self) -> io::Result<PathBuf> {
        let name = self.name();
        if self.file.kind == Kind::File || self.parts[0].entry.is_folder {
            self.download(&name)?;
            return Ok(name);
        }
        let archive = self.open_archive()?;
        fs::create_dir(UNPACKED)?;
        let mut tree = Tree::new(UNPACKED, self.limits);
        let unpacked = match &self.file.kind {
            Kind::Archive(format) => unpack(archive, *format, &mut tree),
            Kind::Pattern(pattern) => unpack_matches(archive, pattern, &name, &mut tree),
            Kind::File => unreachable!("it was only copied"),
        };
        unpacked.map_err(|cause| self.refusal(format!("cannot be unpacked: {cause}")))?;
        if let Some(Place::Folder(_)) = self.place {
            self.check_unchanged()?;
        }
        Ok(UNPACKED.into())
    }

    /// A file of this machine is read where it lies, and any other from a copy.
    fn open_archive(&self) -> io::Result<fs::File> {
        if let Some(Place::Folder(path)) = &self.place {
            let opened = creel_storage::open_plain(path);
            return opened.map_err(|cause| self.refusal(format!("cannot be read: {cause}")));
        }
        self.download(PACKED.as_ref())?;
        let archive = fs::File::open(PACKED)?;
        fs::remove_file(PACKED).map(|()| archive)
    }

    fn download(&self, name: &Path) -> io::Result<()> {
        let mut tree = Tree::new(".", self.limits);
        let failed = |cause| self.refusal(format!("cannot be copied: {cause}"));
        let sizes = self.parts.iter().filter_map(|part| part.entry.size);
        tree.expect(0, sizes.fold(0, u64::saturating_add)).map_err(failed)?;
        // One reply of a web server is one version, though not always the one that it described.
        let may_differ = matches!(self.place, Some(Place::Web(_))) && !is_pinned(self.file);
        let Part { path, entry, .. } = &self.parts[0];
        if entry.is_folder {
            tree.folder(name).map_err(failed)?;
        } else {
            let size = self.file.size.or(entry.size.filter(|_| !may_differ));
            let traits = Traits { size, executable: self.file.executable, modified: None };
            tree.file(name, traits, self.store.read(path, ALL)?).map_err(failed)?;
        }
        for Part { path, entry, .. } in &self.parts[1..] {
            let traits = Traits { size: entry.size, executable: entry.executable, modified: None };
            let copied = match entry.is_folder {
                true => tree.folder(&name.join(path)),
                false => tree.file(&name.join(path), traits, self.store.read(path, ALL)?),
            };
            copied.map_err(failed)?;
        }
        if self.place.is_some() && !may_differ { self.check_unchanged() } else { Ok(()) }
    }

    fn check_unchanged(&self) -> io::Result<()> {
        if self.describe()? != self.parts {
            return Err(self.refusal("changed while it was fetched".into()));
        }
        Ok(())
    }

    fn describe(&self) -> io::Result<Vec<Part>> {
        let root = PathBuf::from(self.file.upload().unwrap_or_default());
        let (mut parts, mut next) = (vec![self.part(self.store.stat(&root)?, root)], 0);
        while let Some(Part { path, entry, .. }) = parts.get(next) {
            let folder = path.clone();
            // A list that is cut short is refused below.
            let list = || self.store.list_up_to(&folder, self.limits.max_entries as usize);
            for entry in if entry.is_folder { list()? } else { Vec::new() } {
                let path = folder.join(&entry.name.0);
                parts.push(self.part(entry, path));
            }
            let counted = Tree::new(".", self.limits).expect(parts.len() as u64, 0);
            counted.map_err(|cause| self.refusal(format!("cannot be copied: {cause}")))?;
            next += 1;
        }
        Ok(parts)
    }

    fn part(&self, entry: Entry, path: PathBuf) -> Part {
        let found = match &self.place {
            Some(Place::Folder(root)) if !entry.is_folder => {
                fs::metadata(PathBuf::from_iter(root.iter().chain(&path))).ok()
            }
            _ => None,
        };
        Part { path, entry, identity: found.map(|f| (f.ino(), f.ctime(), f.ctime_nsec())) }
    }

    fn check(&self) -> Result<(), String> {
        let (File { size, modified_ms, visibility, .. }, found) = (self.file, &self.parts[0].entry);
        let is_closed = |part: &Part| part.entry.public == Some(false);
        if *visibility == Visibility::Public
            && self.place.is_some()
            && self.parts.iter().any(is_closed)
        {
            return Err("cannot be public, since not everybody may read it".into());
        }
        match (*modified_ms, found.modified_ms) {
            (Some(stated), Some(found)) if stated != found && stated != found / 1000 * 1000 => {
                return Err(format!("has changed: its modification time is {found}, not {stated}"));
            }
            (Some(_), None) => return Err("has no modification time to check".into()),
            _ => {}
        }
        match size.zip(found.size).filter(|(stated, size)| stated != size && !found.is_folder) {
            Some((stated, size)) => Err(format!("has changed: it has {size} bytes, not {stated}")),
            None => Ok(()),
        }
    }

    /// Programs that resolve a link still find the source's own name.
    fn name(&self) -> PathBuf {
        let whole = match &self.place {
            None => self.file.source.0.clone().into(),
            Some(Place::Folder(path)) => path.clone(),
            Some(remote) => PathBuf::from(remote.to_string()),
        };
        let name = whole.file_name().filter(|name| name.len() <= MAX_NAME_BYTES);
        name.unwrap_or(OsStr::new("file")).into()
    }

    fn refusal(&self, why: String) -> io::Error {
        refusal(match &self.place {
            Some(place) => format!("{place} {why}"),
            None => format!("it {why}"),
        })
    }
}

/// MapReduce expects the jar itself beside what was taken from it.
fn unpack_matches(
    mut jar: fs::File,
    pattern: &str,
    name: &Path,
    tree: &mut Tree,
) -> io::Result<()> {
    let pattern = regex::Regex::new(&format!("^(?:{pattern})$")).map_err(io::Error::other)?;
    unzip(jar.try_clone()?, |entry| pattern.is_match(entry), tree)?;
    jar.rewind()?;
    tree.file(name, Traits::default(), jar)
}
