//! Where requests to S3 go, and answers that the tests' real server never gives.

use crate::contract::get;
use crate::server::{Server, response};
use creel_storage::{ALL, Store, open};
use std::io::ErrorKind;

const OBJECT: &str = "200 OK\r\nETag: \"v1\"\r\nLast-Modified: Sun, 06 Nov 1994 08:49:37 GMT";

fn store(endpoint: &str, more: &[(&str, &str)]) -> Box<dyn Store> {
    let keys = [("AWS_ACCESS_KEY_ID", "key"), ("AWS_SECRET_ACCESS_KEY", "secret")];
    let variables = [&keys[..], &[("AWS_ENDPOINT_URL", endpoint)], more].concat();
    open("s3://bucket/top", &variables.into_iter().collect()).unwrap()
}

/// A page of a list, with empty objects of these keys and then `rest`.
fn page(keys: &[&str], rest: &str) -> String {
    let facts = "<Size>0</Size><LastModified>1994-11-06T08:49:37Z</LastModified>";
    let objects = keys.iter().map(|key| format!("<Contents><Key>{key}</Key>{facts}</Contents>"));
    let objects = String::from_iter(objects);
    response("200 OK", &format!("<ListBucketResult>{objects}{rest}</ListBucketResult>"))
}

#[test]
fn every_request_names_its_bucket_in_either_style() {
    let server = Server::plain(|_| response(OBJECT, "content"));
    // As a proxy it sees each whole URL, and no name has to be looked up.
    let (proxy, port) = (format!("http://{}", server.address), server.address.port());
    for (host, is_virtual, expected) in [
        ("localhost", "false", format!("localhost:{port}/bucket/top/a")),
        ("localhost", "true", format!("bucket.localhost:{port}/top/a")),
        ("127.0.0.1", "true", format!("127.0.0.1:{port}/bucket/top/a")),
    ] {
        let more = [("http_proxy", &*proxy), ("AWS_VIRTUAL_HOSTED_STYLE_REQUEST", is_virtual)];
        get(&*store(&format!("http://{host}:{port}"), &more), "a", ALL).unwrap();
        let request = server.requests.recv().unwrap();
        assert!(request.starts_with(&format!("get http://{expected} ")), "{request}");
    }
}

#[test]
fn a_list_has_all_its_pages_even_past_an_empty_one() {
    let server = Server::plain(|head| {
        let next = |token| format!("<NextContinuationToken>{token}</NextContinuationToken>");
        if head.contains("continuation-token=third") {
            page(&["top/c"], "<CommonPrefixes><Prefix>top/b/</Prefix></CommonPrefixes>")
        } else if head.contains("continuation-token=second") {
            page(&[], &next("third"))
        } else {
            page(&["top/", "top/a"], &next("second"))
        }
    });
    let entries = store(&format!("http://{}", server.address), &[]).list("".as_ref()).unwrap();
    let found = entries.iter().map(|entry| (entry.name.0.to_str().unwrap(), entry.is_folder));
    assert_eq!(Vec::from_iter(found), [("a", false), ("b", true), ("c", false)]);
}

#[test]
fn a_list_without_end_stops_at_its_bound_or_at_a_repeated_page() {
    let server = Server::plain(|_| {
        page(&["top/a", "top/b"], "<NextContinuationToken>same</NextContinuationToken>")
    });
    let store = store(&format!("http://{}", server.address), &[]);
    assert_eq!(store.list_up_to("".as_ref(), 1).unwrap().len(), 2);
    let error = store.list("".as_ref()).unwrap_err().to_string();
    assert!(error.contains("again and again"), "{error}");
}

#[test]
fn keys_that_may_list_only_one_folder_can_find_it() {
    let server = Server::plain(|head| match head {
        _ if head.starts_with("head") => response("403 Forbidden", ""),
        _ if head.contains("closed") => page(&[], ""),
        _ => page(&["top/a"], ""),
    });
    let store = store(&format!("http://{}", server.address), &[]);
    assert!(store.stat("".as_ref()).unwrap().is_folder);
    assert_eq!(store.stat("closed".as_ref()).unwrap_err().kind(), ErrorKind::PermissionDenied);
}
