//! One key or element of YARN's files, and what became of it.

use std::cell::RefCell;
use std::fmt::{self, Display};
use std::rc::Rc;

/// A line of a file.
#[derive(Clone, Debug)]
pub struct Place {
    pub file: Rc<str>,
    pub line: usize,
}

impl Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}:{}", self.file, self.line)
    }
}

/// A setting may serve many queues. It keeps the greatest verdict that any of them gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    Unknown,
    NotNeeded,
    NotSupported,
    Carried,
    /// The import fails.
    Invalid,
}

#[derive(Debug)]
pub struct Setting {
    pub key: String,
    /// As written, since a space at either end of an ACL has a meaning.
    pub raw: String,
    pub place: Place,
    fate: RefCell<Fate>,
}

#[derive(Debug, Default)]
struct Fate {
    verdict: Option<Verdict>,
    /// What it became, or the reasons for the verdict.
    findings: Vec<String>,
    unlisted: usize,
    caveats: Vec<String>,
}

/// The most findings that are spelled out for one setting.
const LISTED: usize = 3;

impl Setting {
    pub fn text(&self) -> &str {
        self.raw.trim()
    }

    pub fn verdict(&self) -> Option<Verdict> {
        self.fate.borrow().verdict
    }

    pub fn judge(&self, verdict: Verdict, finding: impl Display) {
        let (fate, finding) = (&mut *self.fate.borrow_mut(), finding.to_string());
        if fate.verdict < Some(verdict) {
            (fate.verdict, fate.findings, fate.unlisted) = (Some(verdict), vec![finding], 0);
        } else if fate.verdict == Some(verdict) && !fate.findings.contains(&finding) {
            match fate.findings.len() {
                LISTED => fate.unlisted += 1,
                _ => fate.findings.push(finding),
            }
        }
    }

    pub fn carry(&self, became: impl Display) {
        self.judge(Verdict::Carried, became);
    }

    pub fn not_needed(&self, why: impl Display) {
        self.judge(Verdict::NotNeeded, why);
    }

    pub fn not_supported(&self, instead: impl Display) {
        self.judge(Verdict::NotSupported, instead);
    }

    pub fn fail(&self, cause: impl Display) {
        self.judge(Verdict::Invalid, cause);
    }

    /// Says how what was carried over differs from what YARN did.
    pub fn caveat(&self, difference: impl Display) {
        let (caveats, difference) = (&mut self.fate.borrow_mut().caveats, difference.to_string());
        if caveats.len() < LISTED && !caveats.contains(&difference) {
            caveats.push(difference);
        }
    }

    pub fn note(&self) -> String {
        let fate = self.fate.borrow();
        let mut note = fate.findings.join("; ");
        if fate.unlisted > 0 {
            note += &format!("; and {} more", fate.unlisted);
        }
        if fate.verdict == Some(Verdict::Carried) && !fate.caveats.is_empty() {
            note += &format!(" ({})", fate.caveats.join("; "));
        }
        note
    }

    /// Its value as `read` understands it. Otherwise the import fails, with `example` as the remedy.
    pub fn parse<T>(&self, example: &str, read: impl FnOnce(&str) -> Option<T>) -> Option<T> {
        let value = read(self.text());
        if value.is_none() {
            self.fail(format_args!("{:?} is not {example}", self.text()));
        }
        value
    }

    pub fn flag(&self) -> Option<bool> {
        self.parse("true or false", |text| text.to_lowercase().parse().ok())
    }

    pub fn integer(&self) -> Option<i64> {
        self.parse("a whole number", |text| text.parse().ok())
    }

    pub fn number(&self) -> Option<f64> {
        self.parse("a number", number)
    }

    /// The parts of a list with commas.
    pub fn list(&self) -> impl Iterator<Item = &str> {
        self.raw.split(',').map(str::trim).filter(|part| !part.is_empty())
    }
}

/// A number as Java reads one, which may end in `f` or `d`.
pub fn number(text: &str) -> Option<f64> {
    let text = text.trim();
    let digits = text.strip_suffix(['f', 'F', 'd', 'D']).unwrap_or(text);
    digits.parse().ok().filter(|number: &f64| number.is_finite())
}

/// Every setting that was read.
#[derive(Debug, Default)]
pub struct Ledger(RefCell<Vec<Rc<Setting>>>);

impl Ledger {
    pub fn add(&self, key: impl Into<String>, raw: &str, place: &Place) -> Rc<Setting> {
        let (key, raw, place) = (key.into(), raw.into(), place.clone());
        let setting = Rc::new(Setting { key, raw, place, fate: RefCell::default() });
        self.0.borrow_mut().push(setting.clone());
        setting
    }

    /// In the order of files and lines.
    pub fn settings(&self) -> Vec<Rc<Setting>> {
        let mut settings = self.0.borrow().clone();
        settings.sort_by_key(|setting| (setting.place.file.clone(), setting.place.line));
        settings
    }
}
