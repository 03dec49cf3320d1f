//! `--file` and `--archive`: what they name, and sending what is on this machine to the manager.

mod pack;

use anyhow::{Context, Result, bail, ensure};
use creel_client::Client;
use creel_storage::{Place, depot};
use creel_wire::client::GetUploadAccess;
use creel_wire::file::{self, File, Format, Kind, Visibility};

use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path, PathBuf};

#[derive(clap::Args)]
#[group(id = "files")]
pub struct Args {
    /// Give each task a file or folder: a path here, or a file, http, https, s3 or hdfs URL.
    /// Without --chdir, tasks then run beside their files, in a folder that is deleted afterwards
    #[arg(long, value_name = "SRC[#NAME]")]
    file: Vec<OsString>,
    /// Like --file, but unpack a tar, tar.gz, tgz, tar.zst, zip or jar into a folder
    #[arg(long, value_name = "SRC[#NAME]")]
    archive: Vec<OsString>,
    /// Who shares a node's copy of the files: your jobs, this job alone, or every user
    #[arg(long, value_name = "WHO", default_value = "private", ignore_case = true)]
    visibility: Sharing,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Sharing {
    Private,
    Application,
    Public,
}

/// A job's files, each with its path if it is to be uploaded.
pub struct Files(Vec<(File, Option<PathBuf>)>);

impl Args {
    pub fn is_empty(&self) -> bool {
        self.file.is_empty() && self.archive.is_empty()
    }

    /// Refuses all that can be known to be wrong without a cluster.
    pub fn resolve(&self) -> Result<Files> {
        let visibility = match self.visibility {
            Sharing::Private => Visibility::Private,
            Sharing::Application => Visibility::Application,
            Sharing::Public => Visibility::Public,
        };
        let plain = self.file.iter().map(|text| resolve(text, false, visibility));
        let packed = self.archive.iter().map(|text| resolve(text, true, visibility));
        let files = plain.chain(packed).collect::<Result<Vec<_>>>()?;
        if let Err(refusal) = file::check(&Vec::from_iter(files.iter().map(|(f, _)| f.clone()))) {
            bail!("{refusal}; choose a name with SRC#NAME");
        }
        Ok(Files(files))
    }
}

impl Files {
    /// Uploads what the manager lacks, and gives the launch's files.
    pub fn send(&self, client: &mut Client) -> Result<Vec<File>> {
        let send = |(file, path): &(File, Option<PathBuf>)| {
            let Some(path) = path else { return Ok(file.clone()) };
            upload(client, file, path).with_context(|| format!("cannot send {path:?}"))
        };
        self.0.iter().map(send).collect()
    }
}

fn upload(client: &mut Client, file: &File, path: &Path) -> Result<File> {
    let (content, kind) = match path.is_dir() {
        true => (pack::folder(path)?, Kind::Archive(Format::Tar)),
        false => (fs::File::open(path)?, file.kind.clone()),
    };
    let executable = content.metadata()?.mode() & 0o100 != 0;
    let epoch = client.welcome().epoch;
    let send = |client: &mut Client| {
        let pass = depot::Pass::Token(client.call(GetUploadAccess {})?);
        anyhow::Ok(depot::upload(client.address()?, pass, &content))
    };
    let sent = match send(client)? {
        // The pass's key may have been dropped while a large file was hashed.
        Err(cause) if cause.kind() == std::io::ErrorKind::PermissionDenied => send(client)?,
        // The call waits out a restart or a failover.
        Err(_) if client.call(GetUploadAccess {}).is_ok() && client.welcome().epoch != epoch => {
            send(client)?
        }
        sent => sent,
    }?;
    let source = File::upload_source(&sent.hash, &own_name(path).unwrap_or_default());
    Ok(File { source, kind, executable, size: Some(sent.size), ..file.clone() })
}

fn resolve(text: &OsStr, unpack: bool, visibility: Visibility) -> Result<(File, Option<PathBuf>)> {
    let (source, name) = split(text)?;
    let place = Place::parse(source)?;
    let (own_name, local) = match &place {
        Place::Folder(path) if path == source => {
            check_local(path, unpack).with_context(|| format!("cannot send {path:?}"))?;
            (own_name(path), Some(path.clone()))
        }
        Place::Folder(path) => (path.file_name().map(Into::into), None),
        Place::Web(url) => {
            let last = url.path().trim_end_matches('/').rsplit('/').next().unwrap_or_default();
            let last = percent_encoding::percent_decode_str(last).collect::<Vec<_>>();
            (Some(OsString::from_vec(last)).filter(|name| !name.is_empty()), None)
        }
        Place::S3 { key: path, .. } | Place::Hdfs { path, .. } => {
            (Path::new(path).file_name().map(Into::into), None)
        }
    };
    let name = name.or(own_name.clone());
    let name = name.with_context(|| format!("{place} needs a name; give one with SRC#NAME"))?;
    let kind = match own_name.as_deref().and_then(Format::of).or(Format::of(&name)) {
        _ if !unpack => Kind::File,
        Some(format) => Kind::Archive(format),
        None => {
            let suffixes = Format::SUFFIXES.map(|(suffix, _)| suffix).join(", ");
            bail!("cannot unpack {place}: neither its name nor its #NAME ends in one of {suffixes}")
        }
    };
    // Few stores keep modes, and a program that cannot be run is of no use.
    let (name, source, executable) = (name.into(), source.into(), true);
    Ok((File { name, source, kind, visibility, executable, ..File::default() }, local))
}

/// The last `#` starts the name, unless the whole text is a path that exists.
fn split(text: &OsStr) -> Result<(&OsStr, Option<OsString>)> {
    let bytes = text.as_bytes();
    let Some(at) = bytes.iter().rposition(|&byte| byte == b'#') else { return Ok((text, None)) };
    let (source, name) = (OsStr::from_bytes(&bytes[..at]), OsStr::from_bytes(&bytes[at + 1..]));
    if Path::new(text).exists() {
        let is_clear = name.is_empty() || !Path::new(source).exists();
        let (whole, source, name) = (text.display(), source.display(), name.display());
        ensure!(
            is_clear,
            "both {whole} and {source} exist; write {whole}# for the one, or {source}#./{name}"
        );
        return Ok((text, None));
    }
    let name = PathBuf::from_iter(Path::new(name).components().filter(|c| *c != Component::CurDir));
    Ok((source, Some(name.into_os_string()).filter(|name| !name.is_empty())))
}

fn check_local(path: &Path, unpack: bool) -> Result<()> {
    let found = fs::metadata(path)?;
    ensure!(found.is_file() || found.is_dir(), "it is not a file or a folder");
    ensure!(found.is_file() || !unpack, "it is a folder, which --file sends");
    Ok(fs::File::open(path).map(drop)?)
}

/// `.` and `..` go by their folders' names.
fn own_name(path: &Path) -> Option<OsString> {
    let resolved = || Some(path.canonicalize().ok()?.file_name()?.into());
    path.file_name().map(Into::into).or_else(resolved)
}
