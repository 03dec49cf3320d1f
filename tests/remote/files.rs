//! Tasks' files from S3 and HDFS.

use crate::cluster::Cluster;
use crate::servers::Remote;

/// The job has the keys, and the cluster does not.
fn keys(remote: &Remote) -> String {
    String::from_iter(remote.variables.iter().map(|(name, value)| format!(" --env {name}={value}")))
}

fn check(remote: Remote) {
    let cluster = Cluster::new(1, 1);
    let run = |options: &str, script| cluster.run(&(options.to_owned() + &keys(&remote)), script);
    let (mut tar, mut header) = (tar::Builder::new(Vec::new()), tar::Header::new_gnu());
    header.set_size(6);
    header.set_mode(0o644);
    tar.append_data(&mut header, "c", &b"three\n"[..]).unwrap();
    let archive = remote.put("packed.tar", &tar.into_inner().unwrap());
    let file = remote.put("a", b"one\n");
    remote.put("folder/inner/b", b"two\n");

    let options = format!("-n 3 --file {file} --file {}/folder --archive {archive}#x", remote.url);
    let all = "echo $(cat a folder/inner/b x/c)";
    assert_eq!(run(&options, all).ok(), "one two three\n".repeat(3));
    let copies = || run(&options, "readlink folder x | tr '\n' ' '; echo").ok();
    assert_eq!(copies(), copies());

    remote.put("a", b"six\n");
    remote.put("folder/inner/b", b"ten\n");
    assert_eq!(run(&options, all).ok(), "six ten three\n".repeat(3));
    remote.store().delete("a".as_ref()).unwrap();
    run(&format!("--file {file}"), "true").fails(126, &[&file]);
}

#[test]
#[ignore = "needs an S3 server; run .ci/remote"]
fn files_folders_and_archives_come_from_s3_and_are_never_stale() {
    check(Remote::s3("private"));
}

#[test]
#[ignore = "needs HDFS; run .ci/remote"]
fn files_folders_and_archives_come_from_hdfs_and_are_never_stale() {
    check(Remote::hdfs());
}

#[test]
#[ignore = "needs an S3 server and HDFS; run .ci/remote"]
fn a_jobs_own_rights_make_nothing_public() {
    let [public, private, hdfs] = [Remote::s3("public"), Remote::s3("private"), Remote::hdfs()];
    let (name, endpoint) = &public.variables[0];
    let config = format!("[agent.files]\npublic_env = {{ {name} = {endpoint:?} }}");
    let cluster = Cluster::with_config(1, 1, &config);
    let run = |remote: &Remote| {
        let url = remote.put("a", b"hello");
        cluster.run(&format!("--visibility public --file {url} {}", keys(remote)), "cat a")
    };
    assert_eq!(run(&public).ok(), "hello");
    run(&private).fails(126, &["cannot fetch", &private.url]);
    run(&hdfs).fails(126, &["cannot fetch", &hdfs.url]);
}
