use super::Limits;
use super::tree::Tree;
use super::unpack::unpack;
use creel_wire::file::Format;
use std::fs;
use std::io::{Cursor, Seek, Write};
use tar::EntryType::{self, Directory, Fifo, GNULongName, Link, Regular, Symlink};
use tempfile::TempDir;
use zip::write::SimpleFileOptions;

/// Each entry's last part is its content or its target.
fn tar(entries: &[(EntryType, &str, &str)]) -> Vec<u8> {
    let mut tar = tar::Builder::new(Vec::new());
    for &(kind, name, text) in entries {
        let (target, content) =
            if matches!(kind, Link | Symlink) { (text, "") } else { ("", text) };
        let mut header = tar::Header::new_gnu();
        // The library's setters refuse the names that matter here.
        header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
        header.as_old_mut().linkname[..target.len()].copy_from_slice(target.as_bytes());
        header.set_entry_type(kind);
        header.set_mode(0o644);
        header.set_size(content.len() as u64);
        header.set_cksum();
        tar.append(&header, content.as_bytes()).unwrap();
    }
    tar.into_inner().unwrap()
}

fn zip(entries: &[(EntryType, &str, &str)]) -> Vec<u8> {
    let (mut zip, options) =
        (zip::ZipWriter::new(Cursor::new(Vec::new())), SimpleFileOptions::default());
    for &(kind, name, text) in entries {
        if kind == Symlink {
            zip.add_symlink(name, text, options).unwrap();
        } else {
            zip.start_file(name, options).unwrap();
            zip.write_all(text.as_bytes()).unwrap();
        }
    }
    zip.finish().unwrap().into_inner()
}

/// Unpacks into `in`, and checks that the file `outside` beside it is left alone.
fn try_unpack(bytes: &[u8], format: Format) -> Result<TempDir, String> {
    let (dir, mut archive) = (tempfile::tempdir().unwrap(), tempfile::tempfile().unwrap());
    archive.write_all(bytes).and_then(|()| archive.rewind()).unwrap();
    fs::create_dir(dir.path().join("in")).unwrap();
    fs::write(dir.path().join("outside"), "kept").unwrap();
    let mut tree = Tree::new(dir.path().join("in"), Limits { max_bytes: 1 << 20, max_entries: 10 });
    let unpacked = unpack(archive, format, &mut tree);
    assert_eq!(fs::read_dir(dir.path()).unwrap().count(), 2);
    assert_eq!(fs::read_to_string(dir.path().join("outside")).unwrap(), "kept");
    unpacked.map(|()| dir).map_err(|cause| cause.to_string())
}

#[track_caller]
fn assert_refused(bytes: &[u8], format: Format, words: &str) {
    let cause = try_unpack(bytes, format).unwrap_err();
    assert!(cause.contains(words), "{words:?} in {cause}");
}

#[test]
fn inner_links_are_kept_and_a_later_entry_replaces_an_earlier() {
    let entries = [
        (Directory, "./", ""),
        (Symlink, "./lib/a", "../../outside"),
        (Regular, "./lib/a", "new"),
        (Symlink, "bin/soft", "../lib/a"),
        (Link, "hard", "./lib/a"),
        (Link, "lib/a", "lib/a"),
        (Symlink, "loop", "loop"),
    ];
    let dir = try_unpack(&tar(&entries), Format::Tar).unwrap();
    for name in ["in/lib/a", "in/bin/soft", "in/hard"] {
        assert_eq!(fs::read_to_string(dir.path().join(name)).unwrap(), "new");
    }
}

#[test]
fn a_link_may_lead_outside_and_what_replaces_it_stays_inside() {
    let entries = [
        (Symlink, "bin/python", "/usr/bin/python3"),
        (Symlink, "a", "../outside"),
        (Link, "b", "a"),
        (Regular, "a", "new"),
    ];
    let dir = try_unpack(&tar(&entries), Format::Tar).unwrap();
    let target = |name| fs::read_link(dir.path().join(name)).unwrap().into_os_string();
    assert_eq!([target("in/bin/python"), target("in/b")], ["/usr/bin/python3", "../outside"]);
    assert_eq!(fs::read_to_string(dir.path().join("in/a")).unwrap(), "new");
}

#[test]
fn nothing_escapes() {
    for (entries, words) in [
        (&[(Regular, "../outside", "x")][..], "escapes"),
        (&[(Regular, "a/../../outside", "x")], "escapes"),
        (&[(Regular, "/proc/absolute", "x")], "escapes"),
        (&[(Symlink, "a", ".."), (Regular, "a/outside", "x")], "through"),
    ] {
        assert_refused(&tar(entries), Format::Tar, words);
        assert_refused(&zip(entries), Format::Zip, words);
    }
    assert_refused(&zip(&[(Regular, r"..\outside", "x")]), Format::Zip, "escapes");
    for (entries, words) in [
        (&[(Link, "a", "../outside")][..], "not a file in it"),
        (&[(Symlink, "a", ".."), (Link, "b", "a/outside")], "not a file in it"),
        (&[(Fifo, "a", "")], "not a file, folder or link"),
    ] {
        assert_refused(&tar(entries), Format::Tar, words);
    }
}

#[test]
fn the_limits_hold() {
    let (half, names) = ("x".repeat(1 << 19), Vec::from_iter((0..11).map(|n| n.to_string())));
    let large = [(Regular, "a", &*half), (Regular, "b", &half), (Regular, "c", "x")];
    let many = Vec::from_iter(names.iter().map(|name| (Regular, &**name, "")));
    for (entries, words) in [(&large[..], "limit of 1 MiB"), (&many, "limit of 10 entries")] {
        for (pack, format) in [(tar as fn(&[_]) -> _, Format::Tar), (zip, Format::Zip)] {
            assert_refused(&pack(entries), format, words);
            try_unpack(&pack(&entries[..entries.len() - 1]), format).unwrap();
        }
    }
    let long_name = [(GNULongName, "././@LongLink", &*half.repeat(3)), (Regular, "a", "")];
    assert_refused(&tar(&long_name), Format::Tar, "header is over");
}

#[test]
fn a_damaged_archive_is_refused() {
    let whole = tar(&[(Regular, "a", &"x".repeat(2000))]);
    assert_refused(&whole[..1000], Format::Tar, "shorter than");
    let mut packed = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    packed.write_all(&whole).unwrap();
    let mut packed = packed.finish().unwrap();
    *packed.iter_mut().nth_back(6).unwrap() ^= 1;
    assert_refused(&packed, Format::TarGz, "checksum");
}
