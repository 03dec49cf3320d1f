//! What a page of the manual holds.

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};
use std::fs;
use std::path::{Path, PathBuf};

pub fn root() -> &'static Path {
    env!("CARGO_MANIFEST_DIR").as_ref()
}

#[derive(Default)]
pub struct Page {
    /// From the repository's root.
    pub path: PathBuf,
    pub blocks: Vec<Block>,
    /// Code within a line.
    pub spans: Vec<String>,
    pub links: Vec<String>,
    pub headings: Vec<String>,
}

pub struct Block {
    /// The words after the opening fence.
    pub kind: String,
    pub text: String,
}

/// A line for the shell, and in a `console` block the output that is shown for it.
pub struct Step {
    pub line: String,
    pub shown: Option<String>,
}

impl Page {
    pub fn all() -> Vec<Self> {
        let docs = fs::read_dir(root().join("docs")).unwrap();
        let docs = docs.map(|entry| Path::new("docs").join(entry.unwrap().file_name()));
        let docs = docs.filter(|path| path.extension().is_some_and(|it| it == "md"));
        docs.chain(["README.md".into()]).map(Self::read).collect()
    }

    pub fn read(path: impl Into<PathBuf>) -> Self {
        let mut page = Self { path: path.into(), ..Self::default() };
        let source = fs::read_to_string(root().join(&page.path)).unwrap();
        // Since the start of the last heading or block.
        let (mut kind, mut text) = (String::new(), String::new());
        for event in Parser::new_ext(&source, Options::ENABLE_TABLES) {
            match event {
                Event::Start(Tag::Heading { .. }) => text.clear(),
                Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(words))) => {
                    (kind, text) = (words.to_string(), String::new());
                }
                Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                    page.links.push(dest_url.to_string());
                }
                Event::Text(part) => text += &part,
                Event::Code(span) => {
                    text += &span;
                    page.spans.push(span.to_string());
                }
                Event::End(TagEnd::Heading(_)) => page.headings.push(text.clone()),
                Event::End(TagEnd::CodeBlock) => {
                    page.blocks.push(Block { kind: std::mem::take(&mut kind), text: text.clone() });
                }
                _ => {}
            }
        }
        page
    }
}

impl Block {
    pub fn steps(&self) -> Vec<Step> {
        let (text, mut steps) = (self.text.replace("\\\n", ""), Vec::<Step>::new());
        for line in text.lines().filter(|line| !line.is_empty()) {
            // A prompt may name its machine.
            let typed = line.trim_start_matches(char::is_alphabetic).strip_prefix("$ ");
            match (self.kind.split(' ').next(), typed) {
                (Some("sh"), _) => steps.push(Step { line: line.into(), shown: None }),
                (Some("console"), Some(line)) => {
                    steps.push(Step { line: line.into(), shown: Some(String::new()) });
                }
                (Some("console"), None) => {
                    let step = steps.last_mut().expect("a console block starts with a command");
                    *step.shown.get_or_insert_default() += &format!("{line}\n");
                }
                _ => {}
            }
        }
        steps
    }
}

/// Fails with all the faults at once.
#[track_caller]
pub fn assert_none(faults: Vec<String>) {
    assert!(faults.is_empty(), "\n{}\n", faults.join("\n"));
}
