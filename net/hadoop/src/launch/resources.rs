//! Local resources, as the files of a native launch.

use crate::credentials::Credentials;
use crate::records::{self, LocalResource, LocalResourceEntry, LocalResourceType, TextEntry, Url};
use crate::token::HDFS;
use creel_wire::file::{self, File, Format, Kind, Visibility};
use creel_wire::{Code, Error, OsText};
use std::collections::BTreeMap;

/// Holds the folders whose link is called `*`. Their entries are linked into the work folder.
pub const WILDCARDS: &str = ".wildcards";

/// The application's variables that tell a fetch where a store is, and whom to be there. The
/// others are for the shell alone to read.
pub fn variables(environment: &[TextEntry]) -> Vec<(OsText, OsText)> {
    let is_for_stores = |name: &str| {
        name.starts_with("AWS_")
            || name.to_ascii_lowercase().ends_with("_proxy")
            || ["SSL_CERT_FILE", "HADOOP_USER_NAME"].contains(&name)
    };
    let is_plain = |value: &str| !value.contains(['$', '`', '\\', '"', '<', '{']);
    let chosen = environment.iter().filter(|it| is_for_stores(&it.key) && is_plain(&it.value));
    chosen.map(|entry| ((&entry.key).into(), (&entry.value).into())).collect()
}

pub fn files(
    entries: &[LocalResourceEntry],
    credentials: &Credentials,
) -> Result<Vec<File>, Error> {
    let has_hdfs_token = credentials.tokens.iter().any(|(_, token)| token.kind == HDFS);
    let mut files = BTreeMap::new();
    for (index, LocalResourceEntry { key, value }) in entries.iter().enumerate() {
        let refuse = |why| Error::new(Code::Invalid, format!("the resource {key:.200?} {why}"));
        if key.starts_with('/') {
            return Err(refuse("must have a relative name"));
        }
        let parts = Vec::from_iter(key.split('/').filter(|part| !matches!(*part, "" | ".")));
        let name = match parts.last() {
            Some(&"*") => format!("{WILDCARDS}/{index}"),
            _ => parts.join("/"),
        };
        files.insert(name.clone(), file(name, value, has_hdfs_token).map_err(refuse)?);
    }
    let files = Vec::from_iter(files.into_values());
    file::check(&files).map(|()| files)
}

fn file(
    name: String,
    resource: &LocalResource,
    has_hdfs_token: bool,
) -> Result<File, &'static str> {
    let scheme = resource.url.scheme.as_deref().unwrap_or("file").to_ascii_lowercase();
    let visibility = match resource.visibility.map(records::Visibility::try_from) {
        // A public fetch has no credentials, and these stores show nothing to a caller with none.
        Some(Ok(records::Visibility::Public)) => match &*scheme {
            "hdfs" if has_hdfs_token => Visibility::Private,
            "s3" | "s3a" => Visibility::Private,
            _ => Visibility::Public,
        },
        Some(Ok(records::Visibility::Private)) => Visibility::Private,
        Some(Ok(records::Visibility::Application)) => Visibility::Application,
        _ => return Err("has no visibility"),
    };
    // Hadoop's web file system gives every page the time 0.
    let is_timed = !scheme.starts_with("http") || resource.timestamp > 0;
    Ok(File {
        name: name.into(),
        source: source(&scheme, &resource.url)?.into(),
        kind: kind(resource)?,
        visibility,
        executable: true,
        all_executable: true,
        size: None,
        modified_ms: is_timed.then_some(resource.timestamp.max(0) as u64),
    })
}

fn kind(resource: &LocalResource) -> Result<Kind, &'static str> {
    let path = resource.url.file.to_ascii_lowercase();
    // YARN leaves zstd packed, so programs unpack it themselves.
    let format = Format::of(path.as_ref()).filter(|&format| format != Format::TarZst);
    Ok(match resource.kind.map(LocalResourceType::try_from) {
        Some(Ok(LocalResourceType::File)) => Kind::File,
        Some(Ok(LocalResourceType::Pattern)) if path.ends_with(".jar") => {
            Kind::Pattern(resource.pattern.clone().unwrap_or(".*".into()))
        }
        Some(Ok(_)) => format.map_or(Kind::File, Kind::Archive),
        _ => return Err("has no type"),
    })
}

fn source(scheme: &str, url: &Url) -> Result<String, &'static str> {
    let (host, path) = (url.host.as_deref().unwrap_or_default(), &url.file);
    let user = url.user_info.as_ref().map(|user| format!("{user}@")).unwrap_or_default();
    let port = url.port.filter(|&port| port > 0).map(|port| format!(":{port}")).unwrap_or_default();
    match scheme {
        _ if !path.starts_with('/') => Err("must have an absolute path"),
        "file" => Ok(path.clone()),
        "hdfs" | "s3" | "s3a" => Ok(format!("{scheme}://{host}{port}{path}")),
        "http" | "https" => {
            let url = url::Url::parse(&format!("{scheme}://{user}{host}{port}"));
            let mut url = url.map_err(|_| "has a URL that is not valid")?;
            url.set_path(&path.replace('%', "%25"));
            Ok(url.into())
        }
        _ => Err("has a scheme that Creel cannot fetch: use file, hdfs, s3a, http or https"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::token::Token;
    use LocalResourceType::{Archive, Pattern};

    fn entry(
        key: &str,
        [scheme, host, path]: [&str; 3],
        kind: LocalResourceType,
    ) -> LocalResourceEntry {
        let (scheme, host) = (Some(scheme.into()), Some(host.into()));
        let value = LocalResource {
            url: Url { scheme, host, port: Some(-1), file: path.into(), user_info: None },
            kind: Some(kind.into()),
            visibility: Some(records::Visibility::Public.into()),
            ..LocalResource::default()
        };
        LocalResourceEntry { key: key.into(), value }
    }

    fn one(key: &str, url: [&str; 3], kind: LocalResourceType) -> Result<File, String> {
        let files = files(&[entry(key, url, kind)], &Credentials::default());
        files.map(|mut files| files.remove(0)).map_err(|error| error.message)
    }

    #[test]
    fn the_source_decides_how_it_is_unpacked() {
        for (path, kind, expected) in [
            ("/a.TGZ", Archive, Kind::Archive(Format::TarGz)),
            ("/a.tar.zst", Archive, Kind::File),
            ("/a.txt", Archive, Kind::File),
            ("/a.zip", LocalResourceType::File, Kind::File),
            ("/a.zip", Pattern, Kind::Archive(Format::Zip)),
            ("/a.jar", Pattern, Kind::Pattern(".*".into())),
        ] {
            assert_eq!(one("b.tar", ["file", "", path], kind).unwrap().kind, expected, "{path}");
        }
    }

    #[test]
    fn paths_are_escaped_for_the_web_alone() {
        let source =
            |scheme| one("a", [scheme, "h", "/a b%20#"], Archive).map(|file| file.source.0);
        assert_eq!(source("file").unwrap(), "/a b%20#");
        assert_eq!(source("HDFS").unwrap(), "hdfs://h/a b%20#");
        assert_eq!(source("http").unwrap(), "http://h/a%20b%2520%23");
        assert!(source("ftp").unwrap_err().contains("cannot fetch"));
    }

    #[test]
    fn names_are_tidied_and_stay_in_the_work_folder() {
        let name = |key| one(key, ["file", "", "/a"], Archive).map(|file| file.name.0);
        assert_eq!(name("./lib//a.jar").unwrap(), "lib/a.jar");
        assert_eq!(name("libjars/*").unwrap(), ".wildcards/0");
        assert!(["/a", "../a", "", "."].into_iter().all(|key| name(key).is_err()));
    }

    #[test]
    fn a_public_file_that_needs_a_token_is_fetched_with_it() {
        let entries = [entry("a", ["hdfs", "h", "/a"], Archive)];
        let mut credentials = Credentials::default();
        assert_eq!(files(&entries, &credentials).unwrap()[0].visibility, Visibility::Public);
        credentials.add(Token { kind: HDFS.into(), ..Token::default() });
        assert_eq!(files(&entries, &credentials).unwrap()[0].visibility, Visibility::Private);
    }
}
