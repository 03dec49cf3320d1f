//! What became of each setting, for people or as JSON.

use super::setting::{Setting, Verdict};
use crate::terminal::printable;
use std::fmt::Write;
use std::rc::Rc;

/// Those that need attention come last, next to the prompt.
const VERDICTS: [(Verdict, &str); 4] = [
    (Verdict::Carried, "carried over"),
    (Verdict::NotNeeded, "not needed"),
    (Verdict::NotSupported, "not supported"),
    (Verdict::Unknown, "unknown"),
];

pub fn line(setting: &Setting) -> String {
    printable(&format!("{}: {}: {}", setting.place, setting.key, setting.note()))
}

pub fn text(settings: &[Rc<Setting>]) -> String {
    let (mut text, mut counts) = (String::new(), Vec::new());
    for (verdict, name) in VERDICTS {
        let group: Vec<_> = settings.iter().filter(|s| s.verdict() == Some(verdict)).collect();
        counts.push(format!("{} {name}", group.len()));
        if !group.is_empty() {
            let lines: String =
                group.iter().map(|setting| format!("  {}\n", line(setting))).collect();
            let _ = writeln!(text, "{name}:\n{lines}");
        }
    }
    text + &counts.join(", ")
        + "\nWhere YARN's files are silent, Creel's defaults hold; see docs/migration.md.\n"
}

pub fn json(settings: &[Rc<Setting>]) -> String {
    let entry = |setting: &Rc<Setting>| {
        let verdict = VERDICTS.iter().find(|(verdict, _)| setting.verdict() == Some(*verdict));
        serde_json::json!({
            "file": *setting.place.file,
            "line": setting.place.line,
            "key": setting.key,
            "verdict": verdict.map(|(_, name)| name),
            "note": setting.note(),
        })
    };
    format!("{:#}\n", serde_json::Value::from_iter(settings.iter().map(entry)))
}
