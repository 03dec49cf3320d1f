//! Files that a node fetches for a container: YARN's `LocalResource`.

use crate::{Code, Error, OsText};
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

/// The most files in one launch.
pub const MAX_FILES: usize = 4096;
/// The variable that names the folder with a container's files.
pub const VARIABLE: &str = "CREEL_FILES";
const MAX_SOURCE_BYTES: usize = 16 << 10;
const MAX_NAME_BYTES: usize = 1024;
const MAX_PART_BYTES: usize = 255;
const UPLOAD: &str = "upload:";

/// A file, folder or archive that is linked into a container's private folder before it starts.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct File {
    /// The link's name, which may have folders in it, as `lib/a.jar` does.
    pub name: OsText,
    /// Where the node gets it: an absolute path, a URL, or what [`File::upload_source`] gives.
    pub source: OsText,
    /// Whether it is unpacked.
    pub kind: Kind,
    /// Who shares the node's copy.
    pub visibility: Visibility,
    /// Whether a single file can be run. Those in folders and archives have their own modes.
    pub executable: bool,
    /// Whether every file in a folder or archive can be run, whatever its mode.
    pub all_executable: bool,
    /// The bytes that the source must have, unless it is a folder.
    pub size: Option<u64>,
    /// When the source must have last changed, in milliseconds since 1970. A whole second stands
    /// for any moment in it, since some programs see no finer.
    pub modified_ms: Option<u64>,
}

/// What a node makes of a source.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    /// A copy of the file or folder.
    #[default]
    File,
    /// A folder with the archive's entries.
    Archive(Format),
    /// A folder with the jar, and those of its entries whose whole name matches this regex.
    Pattern(String),
}

/// How an archive is packed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Format {
    /// A tar.
    Tar,
    /// A tar under gzip.
    TarGz,
    /// A tar under zstd.
    TarZst,
    /// A zip or jar.
    Zip,
}

impl Format {
    /// How the names of archives end.
    pub const SUFFIXES: [(&str, Self); 7] = [
        (".tar", Self::Tar),
        (".tar.gz", Self::TarGz),
        (".tgz", Self::TarGz),
        (".tar.zst", Self::TarZst),
        (".tzst", Self::TarZst),
        (".zip", Self::Zip),
        (".jar", Self::Zip),
    ];

    /// The format that a name shows, in any case.
    pub fn of(name: &OsStr) -> Option<Self> {
        let name = name.as_bytes().to_ascii_lowercase();
        let found = Self::SUFFIXES.iter().find(|(suffix, _)| name.ends_with(suffix.as_bytes()));
        found.map(|&(_, format)| format)
    }
}

/// Who shares a node's copy of a file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Visibility {
    /// Every user. The source must be one that anyone can read.
    Public,
    /// The applications of one user.
    #[default]
    Private,
    /// One application, with which it is deleted.
    Application,
}

impl File {
    /// The source of a file called `name` that its user has uploaded to the manager.
    pub fn upload_source(hash: &str, name: &OsStr) -> OsText {
        Path::new(&format!("{UPLOAD}{hash}")).join(name).into()
    }

    /// The hash, if the source is an upload.
    pub fn upload(&self) -> Option<&str> {
        Path::new(&self.source.0).iter().next()?.to_str()?.strip_prefix(UPLOAD)
    }
}

/// Checks that all these files can have their names in one folder.
pub fn check(files: &[File]) -> Result<(), Error> {
    let refuse = |message| Err(Error::new(Code::Invalid, message));
    if files.len() > MAX_FILES {
        let count = files.len();
        return refuse(format!("{count} files are over the limit of {MAX_FILES}; give a folder"));
    }
    let mut names = BTreeSet::new();
    for File { name: OsText(name), source, .. } in files {
        let is_plain = |part: &[u8]| {
            !matches!(part, b"" | b"." | b"..")
                && part.len() <= MAX_PART_BYTES
                && !part.contains(&0)
        };
        if name.len() > MAX_NAME_BYTES || !name.as_bytes().split(|&b| b == b'/').all(is_plain) {
            return refuse(format!("{name:?} cannot name a file in a task's folder"));
        }
        if source.0.len() > MAX_SOURCE_BYTES {
            return refuse(format!("the source of {name:?} is over {MAX_SOURCE_BYTES} bytes long"));
        }
        if !names.insert(Path::new(name)) {
            return refuse(format!("two files have the name {name:?}"));
        }
    }
    // Paths sort by their parts, so whatever lies in one comes straight after it.
    match names.iter().zip(names.iter().skip(1)).find(|(outer, next)| next.starts_with(outer)) {
        Some((outer, inner)) => {
            refuse(format!("the file {inner:?} would lie in the file {outer:?}"))
        }
        None => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_stay_in_the_folder_and_apart() {
        let check = |names: &[&str]| {
            let file = |name: &&str| File { name: name.into(), ..File::default() };
            check(&Vec::from_iter(names.iter().map(file))).map_err(|error| error.message)
        };
        assert_eq!(check(&["a", "a b#", "lib/a", "lib/b", "lib.jar", "..."]), Ok(()));
        for name in ["", ".", "..", "/a", "a/", "a/../b", "a\0", &"a".repeat(256)] {
            assert!(check(&[name]).unwrap_err().contains("cannot name"), "{name:?}");
        }
        assert!(check(&["a", "b", "a"]).unwrap_err().contains("two files"));
        assert!(check(&["a/b/c", "a.b", "a"]).unwrap_err().contains("would lie in"));
    }
}
