//! The audit log's files: `audit.log`, and before it `audit.log.1` to `audit.log.9`.

use super::AUDIT_LOG;
use std::fs::{self, File, Permissions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{FileExt, OpenOptionsExt, PermissionsExt};
use std::path::Path;

const FILES: u64 = 10;

/// Adds whole lines, first setting the file aside if it has had its share of `size`. The file is
/// opened each time, so an operator may move it away.
pub(super) fn append(dir: &Path, lines: &[u8], size: u64) -> io::Result<()> {
    let path = dir.join(AUDIT_LOG);
    let length = fs::metadata(&path).map_or(0, |found| found.len());
    if length > 0 && length + lines.len() as u64 > size / FILES {
        let older = |age| path.with_added_extension(format!("{age}"));
        for age in (1..FILES).rev() {
            match fs::rename(if age == 1 { path.clone() } else { older(age - 1) }, older(age)) {
                Err(cause) if cause.kind() != ErrorKind::NotFound => return Err(cause),
                _ => {}
            }
        }
    }
    let mut file = File::options().read(true).append(true).create(true).mode(0o600).open(path)?;
    let (found, mut last) = (file.metadata()?, *b"\n");
    if found.permissions().mode() & 0o077 != 0 {
        file.set_permissions(Permissions::from_mode(0o600))?;
    }
    // A line that a crash has torn must not spoil the next.
    file.read_at(&mut last, found.len().saturating_sub(1))?;
    let start: &[u8] = if last == *b"\n" { b"" } else { b"\n" };
    let written = file.write_all(start).and_then(|()| file.write_all(lines));
    written.inspect_err(|_| drop(file.set_len(found.len())))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_newest_lines_are_kept_in_ten_private_files() {
        let dir = tempfile::tempdir().unwrap();
        (10..50).for_each(|n| append(dir.path(), format!("{n}\n").as_bytes(), 60).unwrap());
        let read = |name| fs::read_to_string(dir.path().join(name)).unwrap();
        assert_eq!(["audit.log", "audit.log.9"].map(read), ["48\n49\n", "30\n31\n"]);
        let mode =
            |file: io::Result<fs::DirEntry>| file?.metadata().map(|m| m.permissions().mode());
        let modes: io::Result<Vec<_>> = fs::read_dir(dir.path()).unwrap().map(mode).collect();
        assert_eq!(modes.unwrap(), [0o100_600; 10]);
    }

    #[test]
    fn a_torn_line_is_ended_before_the_next() {
        let dir = tempfile::tempdir().unwrap();
        fs::write(dir.path().join(AUDIT_LOG), "{\"ver").unwrap();
        append(dir.path(), b"{}\n", 1000).unwrap();
        assert_eq!(fs::read(dir.path().join(AUDIT_LOG)).unwrap(), b"{\"ver\n{}\n");
    }
}
