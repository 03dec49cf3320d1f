//! S3 and HDFS, through the `Store` trait.

use crate::contract::{self, get};
use crate::servers::Remote;
use creel_storage::ALL;
use std::io::ErrorKind::PermissionDenied;

#[test]
#[ignore = "needs an S3 server; run .ci/remote"]
fn s3_keeps_the_contract() {
    contract::check(&*Remote::s3("private").store());
}

#[test]
#[ignore = "needs HDFS; run .ci/remote"]
fn hdfs_keeps_the_contract() {
    contract::check(&*Remote::hdfs().store());
}

#[test]
#[ignore = "needs an S3 server; run .ci/remote"]
fn without_keys_only_a_public_bucket_can_be_read() {
    let [public, private] = ["public", "private"].map(|bucket| {
        let remote = Remote::s3(bucket);
        remote.put("file", b"text");
        let unsigned = remote.with("AWS_ACCESS_KEY_ID", "").with("AWS_SECRET_ACCESS_KEY", "");
        get(&*unsigned.store(), "file", ALL)
    });
    assert_eq!(public.unwrap(), b"text");
    assert_eq!(private.unwrap_err().kind(), PermissionDenied);
}

#[test]
#[ignore = "needs an S3 server; run .ci/remote"]
fn a_wrong_key_is_reported_and_not_shown() {
    let remote = Remote::s3("private");
    let url = remote.put("file", b"text");
    let store = remote.with("AWS_SECRET_ACCESS_KEY", "hunter2").store();
    let error = get(&*store, "file", ALL).unwrap_err().to_string();
    assert!(error.starts_with(&url) && error.contains("SignatureDoesNotMatch"), "{error}");
    assert!(!error.contains("hunter2"), "{error}");
}

#[test]
#[ignore = "needs HDFS; run .ci/remote"]
fn hdfs_is_read_as_the_named_user_and_says_what_is_public() {
    let remote = Remote::hdfs();
    let url = remote.put("file", b"text");
    assert_eq!(remote.store().stat("file".as_ref()).unwrap().public, Some(false));
    let error = get(&*remote.with("HADOOP_USER_NAME", "other").store(), "file", ALL).unwrap_err();
    assert_eq!(error.kind(), PermissionDenied);
    let error = error.to_string();
    assert!(
        error.starts_with(&url) && error.contains("user=other") && !error.contains('\n'),
        "{error}"
    );

    let root = Remote { url: remote.url.rsplit_once('/').unwrap().0.into(), ..remote };
    assert_eq!(root.store().stat("".as_ref()).unwrap().public, Some(true));
}

#[test]
#[ignore = "needs HDFS; run .ci/remote"]
fn hadoops_settings_give_the_default_file_system_and_name_services() {
    let remote = Remote::hdfs();
    remote.put("file", b"text");
    let (node, folder) = remote.url["hdfs://".len()..].split_once('/').unwrap();
    let settings = [
        ("fs.defaultFS", "hdfs://pair"),
        ("dfs.ha.namenodes.pair", "a"),
        ("dfs.namenode.rpc-address.pair.a", node),
    ];
    let property =
        |(name, value)| format!("<property><name>{name}</name><value>{value}</value></property>");
    let dir = tempfile::tempdir().unwrap();
    let xml = format!("<configuration>{}</configuration>", settings.map(property).concat());
    std::fs::write(dir.path().join("core-site.xml"), xml).unwrap();
    for authority in ["", "pair"] {
        let remote = remote.with("HADOOP_CONF_DIR", dir.path().to_str().unwrap());
        let remote = Remote { url: format!("hdfs://{authority}/{folder}"), ..remote };
        assert_eq!(get(&*remote.store(), "file", ALL).unwrap(), b"text");
    }
}
