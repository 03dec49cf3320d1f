//! Every link, anchor and path of the repository that the manual names is there.

use crate::page::{Page, assert_none, root};
use std::path::Path;

/// As GitHub makes it.
fn anchor(heading: &str) -> String {
    let is_kept = |character: &char| character.is_alphanumeric() || "-_ ".contains(*character);
    String::from_iter(heading.chars().filter(is_kept)).to_lowercase().replace(' ', "-")
}

fn leads_somewhere(page: &Page, link: &str) -> bool {
    let (file, wanted) = link.split_once('#').unwrap_or((link, ""));
    let path = if file.is_empty() { page.path.clone() } else { page.path.with_file_name(file) };
    let has_anchor = || Page::read(&path).headings.iter().any(|it| anchor(it) == wanted);
    root().join(&path).exists() && (wanted.is_empty() || has_anchor())
}

#[test]
fn every_link_leads_somewhere() {
    let mut faults = Vec::new();
    for page in Page::all() {
        let relative = page.links.iter().filter(|link| !link.contains("://"));
        let broken = relative.filter(|link| !leads_somewhere(&page, link));
        faults.extend(broken.map(|link| format!("{:?}: {link}", page.path)));
    }
    assert_none(faults);
}

#[test]
fn every_page_is_linked_to() {
    let pages = Page::all();
    let links = pages.iter().flat_map(|page| &page.links).filter_map(|link| link.split('#').next());
    let linked = Vec::from_iter(links.filter_map(|link| Path::new(link).file_name()));
    let paths = pages.iter().map(|page| &page.path).filter(|path| path.starts_with("docs"));
    let alone = paths.filter(|path| !linked.contains(&path.file_name().unwrap()));
    assert_none(alone.map(|path| path.display().to_string()).collect());
}

/// A word is taken for a path of the repository if it starts with one of the top folders.
#[test]
fn every_path_exists() {
    let is_ours = |word: &&str| {
        let top = word.split_once('/').map(|(top, _)| top);
        top.is_some_and(|top| {
            !["", ".", "..", "target"].contains(&top) && root().join(top).is_dir()
        })
    };
    let mut faults = Vec::new();
    for page in Page::all() {
        let steps = page.blocks.iter().flat_map(|block| block.steps()).map(|step| step.line);
        for text in steps.chain(page.spans.clone()) {
            let words = text.split_whitespace().filter(is_ours);
            let missing = words.filter(|word| !root().join(word).exists());
            faults.extend(missing.map(|word| format!("{:?}: {word}", page.path)));
        }
    }
    assert_none(faults);
}
