//! Archives, unpacked or refused.

use super::{await_entries, write};
use crate::cluster::Cluster;
use flate2::write::GzEncoder;
use std::io::{Cursor, Write};
use zip::write::SimpleFileOptions;

const TOOL: &[u8] = b"#!/bin/sh\necho hello\n";

/// `bin/tool`, and a link called `link`.
fn tar(tool: &[u8], target: &str) -> Vec<u8> {
    let (mut tar, mut header) = (tar::Builder::new(Vec::new()), tar::Header::new_gnu());
    header.set_mode(0o755);
    header.set_size(tool.len() as u64);
    tar.append_data(&mut header, "bin/tool", tool).unwrap();
    header.set_entry_type(tar::EntryType::Symlink);
    header.set_size(0);
    tar.append_link(&mut header, "link", target).unwrap();
    tar.into_inner().unwrap()
}

/// The same.
pub fn zip() -> Vec<u8> {
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    zip.start_file("bin/tool", SimpleFileOptions::default().unix_permissions(0o755)).unwrap();
    zip.write_all(TOOL).unwrap();
    zip.add_symlink("link", "bin/tool", SimpleFileOptions::default()).unwrap();
    zip.finish().unwrap().into_inner()
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut packed = GzEncoder::new(Vec::new(), flate2::Compression::fast());
    packed.write_all(bytes).unwrap();
    packed.finish().unwrap()
}

#[test]
fn every_format_is_unpacked_with_its_modes_and_links() {
    let (cluster, tar) = (Cluster::new(1, 1), tar(TOOL, "bin/tool"));
    let archives = [
        ("a.tar", tar.clone()),
        ("a.tar.gz", gzip(&tar)),
        ("a.TGZ", gzip(&tar)),
        ("a.tar.zst", zstd::encode_all(&tar[..], 1).unwrap()),
        ("a.Zip", zip()),
        ("a.jar", zip()),
    ];
    archives.iter().for_each(|(name, bytes)| write(&cluster, name, bytes, 0o644));
    let options = archives.map(|(name, _)| format!("--archive {name}")).join(" ");
    let script = "for a in a.*; do test -L $a/link && $a/link; done; test -f packed";
    let ran = cluster.run(&format!("{options} --file a.tar#packed"), script);
    assert_eq!(ran.ok(), "hello\n".repeat(6));
}

#[test]
fn an_archive_may_link_to_the_nodes_own_programs_as_a_python_environment_does() {
    let cluster = Cluster::new(1, 1);
    write(&cluster, "env.tar", tar(TOOL, "/bin/sh"), 0o644);
    let ran = cluster.run("--archive env.tar#env", "readlink env/link; env/link env/bin/tool");
    assert_eq!(ran.ok(), "/bin/sh\nhello\n");
}

#[test]
fn a_bad_archive_fails_its_task_with_the_cause_and_leaves_nothing() {
    let cluster = Cluster::with_config(1, 1, "[agent.files]\nmax_size = \"1M\"");
    for (name, bytes, cause) in [
        ("bomb.tgz", gzip(&tar(&vec![0; 2 << 20], "bin")), "limit of 1 MiB"),
        ("large.tar", tar(&vec![0; 2 << 20], "bin"), "limit of 1 MiB"),
        ("text.zip", TOOL.into(), "cannot be unpacked"),
    ] {
        write(&cluster, name, bytes, 0o644);
        cluster.run(&format!("--archive {name}"), "echo ran").fails(126, &[name, cause]);
    }
    await_entries(&cluster, 0);
}
