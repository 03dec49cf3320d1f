//! Files on web servers, which can only be read.

use super::{Chunks, invalid, root_cause, wait};
use crate::{ALL, Draft, Entry, Store, Variables};
use futures_util::TryStreamExt;
use reqwest::header::{CONTENT_LENGTH, CONTENT_RANGE, ETAG, HeaderName, LAST_MODIFIED, RANGE};
use reqwest::{Certificate, Client, NoProxy, Proxy, Response, StatusCode};
use std::io::{self, Error, ErrorKind, Read, Result};
use std::ops::Range;
use std::path::Path;
use std::sync::Mutex;
use url::Url;

/// A client whose proxies come from `variables` alone. `authorities` is a file of certificates to
/// trust beside the system's.
pub(super) fn client(
    variables: &Variables,
    authorities: Option<&str>,
    tls_only: bool,
) -> Result<Client> {
    // This fails only if there is one already.
    #[expect(deprecated, reason = "ring is the one provider that Creel builds")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let either_case = |name: &str| variables.get(name).or(variables.get(&name.to_uppercase()));
    let mut proxies = Vec::new();
    for (name, make) in
        [("http_proxy", Proxy::http as fn(String) -> _), ("https_proxy", Proxy::https)]
    {
        let Some(url) = either_case(name) else { continue };
        let proxy = make(url.into()).map_err(|_| invalid(format!("{name} is not a URL")))?;
        proxies.push(proxy.no_proxy(either_case("no_proxy").and_then(NoProxy::from_string)));
    }
    let read = |path| {
        let pem = std::fs::read(path).map_err(|cause| invalid(format!("{path}: {cause}")))?;
        Certificate::from_pem_bundle(&pem).map_err(|_| invalid(format!("{path} is not PEM")))
    };
    let trusted = authorities.or(variables.get("SSL_CERT_FILE")).map(read).transpose()?;
    let builder = || {
        let plain = Client::builder().no_proxy().referer(false).https_only(tls_only);
        let named = plain.user_agent(concat!("creel/", env!("CARGO_PKG_VERSION")));
        proxies.iter().cloned().fold(named, |builder, proxy| builder.proxy(proxy))
    };
    // A machine with no certificates at all can still speak plain HTTP.
    let built = builder().tls_certs_merge(trusted.unwrap_or_default()).build();
    built.or_else(|_| builder().tls_certs_only([]).build()).map_err(failed)
}

pub struct Web {
    client: Client,
    url: Url,
    /// A whole file that `stat` had to ask for, which spares the next read its request.
    unread: Mutex<Option<(Url, Response)>>,
}

impl Web {
    pub fn new(url: &Url, variables: &Variables) -> Result<Self> {
        let client = client(variables, None, url.scheme() == "https")?;
        Ok(Self { client, url: url.clone(), unread: Mutex::default() })
    }

    fn url(&self, path: &Path) -> Result<Url> {
        let mut url = self.url.clone();
        for part in path {
            let part = part.to_str().ok_or(ErrorKind::InvalidFilename)?;
            url.path_segments_mut().expect("it has a host").pop_if_empty().push(part);
        }
        Ok(url)
    }

    fn swap_unread(&self, next: Option<(Url, Response)>) -> Option<(Url, Response)> {
        std::mem::replace(&mut self.unread.lock().expect("a swap cannot panic"), next)
    }

    fn get(&self, url: Url, range: &Range<u64>) -> Result<Response> {
        let mut request = self.client.get(url);
        if *range != ALL && !range.is_empty() {
            let last =
                if range.end == ALL.end { String::new() } else { (range.end - 1).to_string() };
            request = request.header(RANGE, format!("bytes={}-{last}", range.start));
        }
        let response = wait(async { request.send().await })?.map_err(failed)?;
        let kind = match response.status() {
            StatusCode::OK => return Ok(response),
            StatusCode::PARTIAL_CONTENT | StatusCode::RANGE_NOT_SATISFIABLE if *range != ALL => {
                return Ok(response);
            }
            StatusCode::NOT_FOUND | StatusCode::GONE => ErrorKind::NotFound,
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => ErrorKind::PermissionDenied,
            _ => ErrorKind::Other,
        };
        Err(Error::new(kind, format!("the server answered {}", response.status())))
    }
}

impl Store for Web {
    fn stat(&self, path: &Path) -> Result<Entry> {
        let url = self.url(path)?;
        let head = self.client.head(url.clone());
        let response = wait(async { head.send().await })?.map_err(failed)?;
        if response.status() == StatusCode::OK {
            return Ok(describe(&response));
        }
        // A URL that is signed for GET refuses HEAD, as do the simplest servers.
        let response = self.get(url.clone(), &ALL)?;
        let entry = describe(&response);
        self.swap_unread(Some((url, response)));
        Ok(entry)
    }

    fn list(&self, _: &Path) -> Result<Vec<Entry>> {
        Err(unsupported())
    }

    fn read(&self, path: &Path, range: Range<u64>) -> Result<Box<dyn Read + Send>> {
        let url = self.url(path)?;
        let response = match self.swap_unread(None) {
            Some((unread, response)) if unread == url && range == ALL => response,
            _ => self.get(url, &range)?,
        };
        let asked = format!("bytes {}-", range.start);
        let skip = match response.status() {
            // A server may ignore a range.
            StatusCode::OK if !range.is_empty() => range.start,
            StatusCode::PARTIAL_CONTENT => match header(&response, CONTENT_RANGE) {
                Some(sent) if sent.starts_with(&asked) => 0,
                _ => return Err(Error::other("the server sent another range than was asked for")),
            },
            _ => return Ok(Box::new(io::empty())),
        };
        let due = response.content_length().unwrap_or(0);
        let mut body = Chunks::new(response.bytes_stream().map_err(failed), due);
        io::copy(&mut body.by_ref().take(skip), &mut io::sink())?;
        Ok(Box::new(body.take(range.end - range.start)))
    }

    fn create(&self, _: &Path) -> Result<Box<dyn Draft>> {
        Err(unsupported())
    }

    fn delete(&self, _: &Path) -> Result<()> {
        Err(unsupported())
    }
}

/// A date and a length make no version: a file can change and keep both.
fn describe(response: &Response) -> Entry {
    let time =
        header(response, LAST_MODIFIED).and_then(|text| jiff::fmt::rfc2822::parse(text).ok());
    Entry {
        size: header(response, CONTENT_LENGTH).and_then(|text| text.parse().ok()),
        modified_ms: time.and_then(|time| time.timestamp().as_millisecond().try_into().ok()),
        version: header(response, ETAG).unwrap_or_default().into(),
        ..Entry::default()
    }
}

fn header(response: &Response, name: HeaderName) -> Option<&str> {
    response.headers().get(name)?.to_str().ok()
}

fn failed(error: reqwest::Error) -> Error {
    Error::other(root_cause(&error.without_url()))
}

fn unsupported() -> Error {
    Error::new(ErrorKind::Unsupported, "a web server's files can only be read, one by one")
}
