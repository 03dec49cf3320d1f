//! `creel import`, from YARN's files to the TOML and the report.

mod capacity;
mod fair;
mod files;
mod kerberos;
mod site;
mod standby;

use serde_json::Value;
use std::fs;
use std::process::{Command, Output};

/// A property file from lines of `key=value`. The property of line N is on line N + 1.
fn properties(prefix: &str, lines: &str) -> String {
    let property = |line: &str| {
        let (key, value) = line.trim_start().split_once('=').unwrap();
        format!("<property><name>{prefix}{key}</name><value>{value}</value></property>\n")
    };
    format!("<configuration>\n{}</configuration>\n", String::from_iter(lines.lines().map(property)))
}

fn site(lines: &str) -> (&'static str, String) {
    ("yarn-site.xml", properties("yarn.", lines))
}

fn capacity(lines: &str) -> (&'static str, String) {
    ("capacity-scheduler.xml", properties("yarn.scheduler.capacity.", lines))
}

fn fair(elements: &str) -> (&'static str, String) {
    ("fair-scheduler.xml", format!("<allocations>\n{elements}\n</allocations>\n"))
}

/// Runs the command in a folder that has these files.
fn run(files: &[(&str, impl AsRef<[u8]>)], arguments: &[&str]) -> Output {
    let folder = tempfile::tempdir().unwrap();
    files.iter().for_each(|(name, text)| fs::write(folder.path().join(name), text).unwrap());
    let mut command = Command::new(env!("CARGO_BIN_EXE_creel"));
    command.current_dir(&folder).env("NODE_CORES", "12").arg("import").args(arguments);
    command.output().unwrap()
}

struct Imported {
    text: String,
    report: Vec<Value>,
}

#[track_caller]
fn import(files: &[(&str, impl AsRef<[u8]>)]) -> Imported {
    let output = run(files, &[".", "--json"]);
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let report = serde_json::from_slice(&output.stderr).unwrap();
    Imported { text: String::from_utf8(output.stdout).unwrap(), report }
}

impl Imported {
    /// Compares all of the output, whatever the order and layout of its keys.
    #[track_caller]
    fn is(&self, expected: &str) -> &Self {
        let [got, expected] = [&*self.text, expected].map(|t| t.parse::<toml::Table>().unwrap());
        assert!(got == expected, "got:\n{}", self.text);
        self
    }

    /// Finds a key that ends with `key`, and has this verdict and these words in its note.
    #[track_caller]
    fn says(&self, key: &str, verdict: &str, words: &str) -> &Self {
        let text = |entry: &Value, field| entry[field].as_str().unwrap().to_owned();
        let found: Vec<_> = self.report.iter().filter(|e| text(e, "key").ends_with(key)).collect();
        let fits = |e: &&Value| text(e, "verdict") == verdict && text(e, "note").contains(words);
        assert!(found.iter().any(fits), "{key}: {found:#?}");
        self
    }
}

/// The import fails with these words, and prints no configuration.
#[track_caller]
fn refused(files: &[(&str, impl AsRef<[u8]>)], words: &[&str]) {
    let output = run(files, &["."]);
    let said = String::from_utf8(output.stderr).unwrap();
    assert_eq!((output.status.code(), &*output.stdout), (Some(1), &[][..]), "{said}");
    assert!(words.iter().all(|words| said.contains(words)), "{said}");
}
