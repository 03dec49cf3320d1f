//! HTTP, HTTPS, and the requests that go to S3.

use crate::contract::{check_ranges, get};
use crate::server::{Server, response};
use creel_storage::{ALL, Store, open};
use std::io::{ErrorKind, Result};

const DIGITS: &str = "0123456789";
const DATED: &str = "200 OK\r\nETag: \"v1\"\r\nLast-Modified: Sun, 06 Nov 1994 08:49:37 GMT";

fn store(url: String, variables: &[(&str, &str)]) -> Result<Box<dyn Store>> {
    open(url, &variables.iter().copied().collect())
}

fn digits(_: &str) -> String {
    response(DATED, DIGITS)
}

fn with_ranges(head: &str) -> String {
    let Some(range) = head.lines().find_map(|line| line.strip_prefix("range: bytes=")) else {
        return digits(head);
    };
    let (first, last) = range.split_once('-').unwrap();
    let (first, last) = (first.parse().unwrap(), last.parse().unwrap_or(9).min(9));
    match first <= last {
        true => response(
            &format!("206 Part\r\nContent-Range: bytes {first}-{last}/10"),
            &DIGITS[first..=last],
        ),
        false => response("416 No", "a page about it"),
    }
}

#[test]
fn ranges_are_right_whether_or_not_the_server_knows_them() {
    for answer in [digits, with_ranges] {
        let store = store(format!("http://{}/", Server::plain(answer).address), &[]).unwrap();
        check_ranges(&*store, "file");
        let entry = store.stat("file".as_ref()).unwrap();
        assert_eq!(
            (entry.size, entry.modified_ms, &*entry.version),
            (Some(10), Some(784111777000), "\"v1\"")
        );
    }
}

#[test]
fn a_failure_names_the_url_and_the_cause_but_no_secret() {
    let cut = |head: &str| format!("HTTP/1.1 200 OK\r\n{head}");
    for (answer, cause) in [
        (response("404 Not Found", "page"), "404 Not Found"),
        (response("403 Forbidden", "page"), "403 Forbidden"),
        (response("204 No Content", ""), "204"),
        (response("302 Found\r\nLocation: /file?secret", ""), "too many redirects"),
        (cut("Content-Length: 99\r\n\r\nshort"), "end of file"),
        (cut("Transfer-Encoding: chunked\r\n\r\n5\r\nshort\r\n"), "EOF"),
        ("not HTTP\r\n\r\n".into(), "invalid HTTP"),
    ] {
        let address = Server::plain(move |_| answer.clone()).address;
        let store =
            store(format!("http://me:secret@{address}/file?signature=secret"), &[]).unwrap();
        let error = get(&*store, "", ALL).unwrap_err().to_string();
        assert!(error.starts_with(&format!("http://{address}/file: ")), "{error}");
        assert!(error.contains(cause) && !error.contains("secret"), "{cause} in {error}");
    }
}

#[test]
fn https_needs_a_trusted_certificate_and_does_not_fall_to_http() {
    let plain = Server::plain(digits);
    let moved = response(&format!("302 Found\r\nLocation: http://{}/", plain.address), "");
    let (server, certificate) =
        Server::tls(move |head| if head.contains("/moved") { moved.clone() } else { digits(head) });
    let url = format!("https://{}/", server.address);
    let error = get(&*store(url.clone(), &[]).unwrap(), "file", ALL).unwrap_err().to_string();
    assert!(error.contains("certificate"), "{error}");

    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, certificate).unwrap();
    let store = store(url, &[("SSL_CERT_FILE", file.path().to_str().unwrap())]).unwrap();
    assert_eq!(get(&*store, "file", ALL).unwrap(), DIGITS.as_bytes());
    assert!(get(&*store, "moved", ALL).is_err() && plain.requests.try_recv().is_err());
}

#[test]
fn s3_with_no_keys_sends_one_unsigned_request() {
    // As the proxy, the server would see a request to any other address too.
    let server = Server::plain(digits);
    let url = format!("http://{}", server.address);
    let variables = ["AWS_ENDPOINT_URL", "http_proxy", "https_proxy"].map(|name| (name, &*url));
    let store = store("s3://bucket/key".into(), &variables).unwrap();
    assert_eq!(get(&*store, "", ALL).unwrap(), DIGITS.as_bytes());
    let requests = Vec::from_iter(server.requests.try_iter());
    assert_eq!(requests.len(), 1);
    assert!(requests[0].starts_with(&format!("get {url}/bucket/key ")), "{requests:?}");
    assert!(!requests[0].contains("authorization"), "{requests:?}");
}

#[test]
fn s3_does_not_repeat_the_request_that_a_refusal_quotes() {
    let xml =
        "<Error><Code>Bad</Code><Message>No good</Message><Request>token:secret</Request></Error>";
    let url = format!("http://{}", Server::plain(|_| response("403 Forbidden", xml)).address);
    let keys = ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"]
        .map(|name| (name, "secret\r"));
    let store =
        store("s3://bucket/key".into(), &[&keys[..], &[("AWS_ENDPOINT_URL", &url)]].concat());
    let error = get(&*store.unwrap(), "", ALL).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::PermissionDenied);
    assert_eq!(
        error.to_string(),
        "s3://bucket/key: the server answered 403 Forbidden: Bad: No good"
    );
}

#[test]
fn bad_settings_for_s3_are_named() {
    for (name, value, cause) in [
        ("AWS_ENDPOINT_URL_S3", "localhost:9000", "AWS_ENDPOINT_URL_S3 is not like"),
        ("AWS_REGION", "us east", "AWS_REGION has a character"),
        ("AWS_ACCESS_KEY_ID", "alone", "SecretAccessKey"),
        ("AWS_CA_BUNDLE", "/nonexistent", "/nonexistent: No such file"),
    ] {
        let variables = [("AWS_ENDPOINT_URL", "http://127.0.0.1:1"), (name, value)];
        let error = store("s3://bucket".into(), &variables).err().unwrap().to_string();
        assert!(error.contains(cause), "{error}");
    }
}
