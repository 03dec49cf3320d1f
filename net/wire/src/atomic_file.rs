//! Replacing a file in one step: a reader finds the old content or the new, and no link is written
//! through.

use std::fs::{File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use tempfile::NamedTempFile;

/// Gives the file, open at its end. If the machine stops soon after, it may be left empty.
pub fn replace(path: &Path, bytes: &[u8], mode: u32) -> io::Result<File> {
    Ok(draft(path, bytes, mode)?.persist(path)?)
}

/// Likewise, but the new content is on the disk when this returns.
pub fn replace_durably(path: &Path, bytes: &[u8], mode: u32) -> io::Result<()> {
    let draft = draft(path, bytes, mode)?;
    draft.as_file().sync_all()?;
    draft.persist(path)?;
    File::open(path.with_file_name("."))?.sync_all()
}

fn draft(path: &Path, bytes: &[u8], mode: u32) -> io::Result<NamedTempFile> {
    let draft = NamedTempFile::new_in(path.with_file_name("."))?;
    draft.as_file().write_all(bytes)?;
    draft.as_file().set_permissions(Permissions::from_mode(mode))?;
    Ok(draft)
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::fs;

    #[test]
    fn it_replaces_a_link_and_leaves_no_draft_even_when_it_fails() {
        let dir = tempfile::tempdir().unwrap();
        let [target, link, folder] = ["target", "link", "folder"].map(|it| dir.path().join(it));
        fs::write(&target, "old").unwrap();
        std::os::unix::fs::symlink(&target, &link).unwrap();
        replace_durably(&link, b"new", 0o640).unwrap();
        assert_eq!([&target, &link].map(|it| fs::read_to_string(it).unwrap()), ["old", "new"]);
        assert_eq!(fs::metadata(&link).unwrap().permissions().mode() & 0o777, 0o640);

        fs::create_dir(&folder).unwrap();
        assert_eq!(replace(&folder, b"", 0o600).unwrap_err().kind(), io::ErrorKind::IsADirectory);
        assert_eq!(fs::read_dir(&dir).unwrap().count(), 3);
    }
}
