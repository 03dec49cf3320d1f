//! Reads archives into a [`Tree`].

use super::tree::{Traits, Tree, refusal};
use creel_wire::file::Format;
use std::cell::Cell;
use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, BufReader, Read};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};
use tar::EntryType;

/// The most between one tar entry's content and the next's. The reader holds it all in memory.
const MAX_HEADER_BYTES: u64 = 1 << 20;
/// How much padding is read after a tar, to reach the checksum of its compression.
const MAX_PADDING_BYTES: u64 = 16 << 20;
const READ_BYTES: usize = 32 << 10;
const MAX_LINK_BYTES: u64 = 4096;

pub fn unpack(archive: File, format: Format, tree: &mut Tree) -> io::Result<()> {
    match format {
        Format::Tar => untar(BufReader::new(archive), tree),
        Format::TarGz => untar(flate2::read::MultiGzDecoder::new(archive), tree),
        Format::TarZst => untar(zstd::Decoder::new(archive)?, tree),
        Format::Zip => unzip(archive, |_| true, tree),
    }
}

/// Fails once it has given what is left.
struct Rationed<'a, R>(R, &'a Cell<u64>);

impl<R: Read> Read for Rationed<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.0.read(buffer)?;
        let left = self.1.get().checked_sub(length as u64);
        self.1.set(left.ok_or_else(|| refusal("an entry's header is over 1 MiB long".into()))?);
        Ok(length)
    }
}

fn untar(reader: impl Read, tree: &mut Tree) -> io::Result<()> {
    let left = Cell::new(MAX_HEADER_BYTES);
    let mut archive = tar::Archive::new(Rationed(reader, &left));
    for entry in archive.entries()? {
        let mut entry = entry?;
        let name = entry.path()?.into_owned();
        let target = entry.link_name()?.unwrap_or_default().into_owned();
        let header = entry.header();
        match header.entry_type() {
            EntryType::Directory => tree.folder(&name)?,
            // So the oldest tars write a folder.
            EntryType::Regular if entry.path_bytes().ends_with(b"/") => tree.folder(&name)?,
            EntryType::Regular | EntryType::Continuous | EntryType::GNUSparse => {
                let modified = header.mtime().ok().map(Duration::from_secs);
                let traits = Traits {
                    size: Some(entry.size()),
                    executable: header.mode()? & 0o111 != 0,
                    modified: modified.and_then(|age| SystemTime::UNIX_EPOCH.checked_add(age)),
                };
                left.set(entry.size());
                tree.file(&name, traits, &mut entry)?;
            }
            EntryType::Symlink => tree.symlink(&name, &target)?,
            EntryType::Link => tree.hard_link(&name, &target)?,
            // It counts as an entry, and makes nothing.
            EntryType::XGlobalHeader => tree.folder(Path::new(""))?,
            _ => return Err(refusal(format!("{name:?} is not a file, folder or link"))),
        }
        left.set(MAX_HEADER_BYTES);
    }
    io::copy(&mut archive.into_inner().0.take(MAX_PADDING_BYTES), &mut io::sink()).map(drop)
}

/// Unpacks the entries whose names are `wanted`.
pub fn unzip(archive: File, wanted: impl Fn(&str) -> bool, tree: &mut Tree) -> io::Result<()> {
    let mut archive = zip::ZipArchive::new(BufReader::with_capacity(READ_BYTES, archive))?;
    let (mut chosen, mut bytes) = (Vec::new(), 0u64);
    for index in 0..archive.len() {
        let entry = archive.by_index_data(index)?;
        if wanted(&entry.name()?) {
            chosen.push(index);
            bytes = bytes.saturating_add(entry.size());
        }
    }
    tree.expect(chosen.len() as u64, bytes)?;
    for index in chosen {
        let mut entry = archive.by_index(index)?;
        // Most programs write UTF-8 without saying so, and some of Windows's write `\` for `/`.
        let name = match str::from_utf8(entry.name_raw()) {
            Ok(name) => name.replace('\\', "/"),
            Err(_) => entry.name()?.replace('\\', "/"),
        };
        let name = PathBuf::from(name);
        if entry.is_dir() {
            tree.folder(&name)?;
        } else if entry.is_symlink() {
            let mut target = Vec::new();
            entry.take(MAX_LINK_BYTES).read_to_end(&mut target)?;
            tree.symlink(&name, OsStr::from_bytes(&target).as_ref())?;
        } else {
            let executable = entry.unix_mode().is_some_and(|mode| mode & 0o111 != 0);
            let traits = Traits { size: Some(entry.size()), executable, modified: None };
            tree.file(&name, traits, &mut entry)?;
        }
    }
    Ok(())
}
