//! A folder as a tar whose bytes depend on its content alone, so that it is uploaded only once.

use anyhow::{Context, Result, bail};
use std::fs::{self, File};
use std::io::{BufWriter, Read};
use std::path::{Component, Path, PathBuf};

/// Gives a temporary file.
pub fn folder(root: &Path) -> Result<File> {
    let root = root.canonicalize()?;
    let mut tar = tar::Builder::new(BufWriter::new(tempfile::tempfile()?));
    let mut names = children(&root, Path::new(""))?;
    while let Some(name) = names.pop() {
        let added = add(&mut tar, &root, &name).with_context(|| format!("{name:?} in it"));
        names.extend(added?);
    }
    Ok(tar.into_inner()?.into_inner()?)
}

/// Gives what is in it, if it is a folder.
fn add(tar: &mut tar::Builder<BufWriter<File>>, root: &Path, name: &Path) -> Result<Vec<PathBuf>> {
    let path = root.join(name);
    let (mut header, mut found) = (tar::Header::new_gnu(), fs::symlink_metadata(&path)?);
    if found.is_symlink() {
        let target = path.canonicalize().context("it is a link that leads nowhere")?;
        if let Ok(inside) = target.strip_prefix(root) {
            header.set_metadata_in_mode(&found, tar::HeaderMode::Deterministic);
            tar.append_link(&mut header, name, way(name, inside))?;
            return Ok(Vec::new());
        }
        // The node may lack what lies outside, so a file there is sent in the link's place.
        found = fs::metadata(&target)?;
        if found.is_dir() {
            bail!("it links to the folder {target:?} outside; send that with a --file of its own");
        }
    }
    header.set_metadata_in_mode(&found, tar::HeaderMode::Deterministic);
    if found.is_dir() {
        tar.append_data(&mut header, name, std::io::empty())?;
        return children(root, name);
    }
    if !found.is_file() {
        bail!("it is not a file, folder or link");
    }
    let mut content = File::open(&path)?.take(found.len());
    tar.append_data(&mut header, name, &mut content)?;
    if content.limit() > 0 || content.get_ref().metadata()?.len() != found.len() {
        bail!("it changed while it was read");
    }
    Ok(Vec::new())
}

/// Last first, for a stack.
fn children(root: &Path, folder: &Path) -> Result<Vec<PathBuf>> {
    let names = fs::read_dir(root.join(folder))?.map(|entry| Ok(folder.join(entry?.file_name())));
    let mut names = names.collect::<Result<Vec<_>>>()?;
    names.sort_unstable_by(|a, b| b.cmp(a));
    Ok(names)
}

/// The shortest relative path from a link to its target.
fn way(link: &Path, target: &Path) -> PathBuf {
    let from = link.parent().expect("a link is not the root");
    let shared = from.iter().zip(target).take_while(|(a, b)| a == b).count();
    let up = from.components().skip(shared).map(|_| Component::ParentDir);
    let way = PathBuf::from_iter(up.chain(target.components().skip(shared)));
    if way.as_os_str().is_empty() { ".".into() } else { way }
}
