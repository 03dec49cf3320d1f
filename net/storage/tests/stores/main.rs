//! The stores that need no real server. `tests/remote` at the root has the others.

mod contract;
mod folder;
mod s3;
mod server;
mod web;

use creel_storage::Place;
use rustix::net::{AddressFamily, SocketType};
use std::net::SocketAddr;

#[test]
fn places_print_without_their_secrets() {
    for (text, printed) in [
        ("/data/a://b", "/data/a://b"),
        ("relative/path", "relative/path"),
        ("file:///data/a%20b", "/data/a b"),
        ("HTTPS://me:secret@host:8443/a?signature=secret#secret", "https://host:8443/a"),
        ("s3a://bucket/a b/c?/", "s3://bucket/a b/c?"),
        ("hdfs:///user/me", "hdfs:///user/me"),
    ] {
        assert_eq!(Place::parse(text).unwrap().to_string(), printed);
    }
}

#[test]
fn a_name_node_that_is_down_is_reported_as_such() {
    // It holds a port, and does not listen.
    let socket = rustix::net::socket(AddressFamily::INET, SocketType::STREAM, None).unwrap();
    rustix::net::bind(&socket, &SocketAddr::from(([127, 0, 0, 1], 0))).unwrap();
    let address = SocketAddr::try_from(rustix::net::getsockname(&socket).unwrap()).unwrap();
    let (url, settings) = (format!("hdfs://{address}/file"), [("HADOOP_CONF_DIR", "/nonexistent")]);
    let store = creel_storage::open(&url, &settings.into_iter().collect()).unwrap();
    let error = store.stat("".as_ref()).unwrap_err().to_string();
    assert!(error.starts_with(&url) && error.contains("refused"), "{error}");
}

#[test]
fn a_bad_url_is_refused_with_the_cause_and_without_its_secrets() {
    for (text, cause) in [
        ("ftp://me:secret@host/a", "the known schemes"),
        ("s3://key:secret@bucket/a", "keys in variables"),
        ("s3:///secret", "s3://BUCKET/KEY"),
        ("hdfs://me:secret@host/a", "HADOOP_USER_NAME"),
        ("http://me:secret@host:port/a", "port"),
        ("file://secret/a", "file:///PATH"),
    ] {
        let error = Place::parse(text).unwrap_err().to_string();
        assert!(error.contains(cause) && !error.contains("secret"), "{error}");
    }
}
