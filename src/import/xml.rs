//! An XML file as a tree of elements that know their lines, with XInclude resolved.

use super::setting::Place;
use crate::config::read_text;
use anyhow::{Context, Result, anyhow, bail, ensure};
use quick_xml::events::{BytesStart, Event};
use quick_xml::{Reader, XmlVersion, escape};
use std::path::Path;

/// For a file together with all that it includes.
const MAX_MIB: u64 = 16;
const MAX_FILES: usize = 256;
const MAX_DEPTH: usize = 64;

#[derive(Debug)]
pub struct Element {
    /// Without any namespace prefix.
    pub name: String,
    pub attributes: Vec<(String, String)>,
    pub text: String,
    pub children: Vec<Element>,
    pub place: Place,
}

impl Element {
    pub fn attribute(&self, name: &str) -> Option<&str> {
        self.attributes.iter().find(|(key, _)| key == name).map(|(_, value)| value.as_str())
    }

    /// Of several, Hadoop takes the last.
    pub fn child(&self, name: &str) -> Option<&Element> {
        self.children.iter().rfind(|child| child.name == name)
    }
}

pub fn read(path: &Path) -> Result<Element> {
    Includes::default().read(path, 0)
}

/// What a file and its inclusions have used of the limits.
#[derive(Default)]
struct Includes {
    files: usize,
    bytes: u64,
}

impl Includes {
    fn read(&mut self, path: &Path, depth: usize) -> Result<Element> {
        let text = read_text(path, MAX_MIB)?;
        self.files += 1;
        self.bytes += text.len() as u64;
        ensure!(
            self.files <= MAX_FILES && self.bytes <= MAX_MIB << 20,
            "{}: the included files are over the limit of {MAX_FILES} files or {MAX_MIB} MiB",
            path.display()
        );
        let mut root = parse(&text, path)?;
        root.children = self.resolve(root.children, path, depth + 1)?;
        Ok(root)
    }

    fn resolve(
        &mut self,
        elements: Vec<Element>,
        path: &Path,
        depth: usize,
    ) -> Result<Vec<Element>> {
        let mut resolved = Vec::with_capacity(elements.len());
        for mut element in elements {
            ensure!(
                depth < MAX_DEPTH,
                "{}: elements and includes nest over {MAX_DEPTH} deep; does a file include itself?",
                element.place
            );
            if element.name == "include" {
                resolved.extend(self.include(element, path, depth)?);
            } else {
                element.children = self.resolve(element.children, path, depth + 1)?;
                resolved.push(element);
            }
        }
        Ok(resolved)
    }

    fn include(&mut self, element: Element, from: &Path, depth: usize) -> Result<Vec<Element>> {
        let place = element.place.clone();
        let href = element.attribute("href").unwrap_or_default();
        let local = href.strip_prefix("file://").or(href.strip_prefix("file:")).unwrap_or(href);
        ensure!(!local.contains("://"), "{place}: only local files are included; copy {href} here");
        let is_whole = element.attribute("xpointer").is_none()
            && element.attribute("parse").is_none_or(|parse| parse == "xml");
        ensure!(is_whole, "{place}: only whole XML files are included; paste that part here");
        let path = from.with_file_name("").join(local);
        // A pipe or a device might never end.
        if path.is_file() {
            return Ok(vec![self.read(&path, depth)?]);
        }
        let fallback = element.children.into_iter().find(|child| child.name == "fallback");
        let fallback =
            fallback.with_context(|| format!("{place}: there is no file {path:?} to include"))?;
        self.resolve(fallback.children, from, depth + 1)
    }
}

fn parse(text: &str, path: &Path) -> Result<Element> {
    let mut reader = Reader::from_str(text);
    reader.config_mut().expand_empty_elements = true;
    let mut place = Place { file: path.display().to_string().into(), line: 1 };
    let (mut open, mut root, mut counted) = (Vec::new(), None, 0);
    loop {
        let start = reader.buffer_position() as usize;
        place.line += text.as_bytes()[counted..start].iter().filter(|&&b| b == b'\n').count();
        counted = start;
        let event = reader.read_event().with_context(|| place.to_string())?;
        if event == Event::Eof {
            break;
        }
        grow(event, &place, &mut open, &mut root).with_context(|| place.to_string())?;
    }
    if let Some(Element { name, place, .. }) = open.last() {
        bail!("{place}: <{name}> is never closed");
    }
    root.with_context(|| format!("{}:1: there is no XML element in this file", place.file))
}

fn grow(
    event: Event,
    at: &Place,
    open: &mut Vec<Element>,
    root: &mut Option<Element>,
) -> Result<()> {
    match (event, open.last_mut()) {
        (Event::Start(tag), _) => {
            ensure!(root.is_none(), "<{}> comes after the outermost element's end", tag.name().0);
            ensure!(open.len() < MAX_DEPTH, "elements nest over {MAX_DEPTH} deep");
            open.push(element(&tag, at)?);
        }
        (Event::End(_), _) => match (open.pop(), open.last_mut()) {
            (closed, Some(parent)) => parent.children.extend(closed),
            (closed, None) => *root = closed,
        },
        (Event::Text(text), Some(element)) => element.text += &text,
        (Event::CData(text), Some(element)) => element.text += &text,
        (Event::GeneralRef(name), Some(element)) => {
            element.text += &escape::unescape(&format!("&{};", &*name)).map_err(|_| {
                anyhow!("&{}; is not one of XML's own entities; write its text instead", &*name)
            })?;
        }
        _ => {}
    }
    Ok(())
}

fn element(tag: &BytesStart, place: &Place) -> Result<Element> {
    let mut attributes = Vec::new();
    for attribute in tag.attributes() {
        let attribute = attribute?;
        let value = attribute.normalized_value(XmlVersion::Implicit1_0)?;
        attributes.push((attribute.key.0.into(), value.into()));
    }
    let name = tag.local_name().into_inner().into();
    Ok(Element { name, attributes, text: String::new(), children: vec![], place: place.clone() })
}
