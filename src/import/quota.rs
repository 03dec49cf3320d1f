//! Amounts of resources, in each of YARN's spellings and in Creel's.

use super::draft::decimal;
use super::setting::{Setting, number};
use std::collections::BTreeMap;
use toml::Value;

pub const MEMORY: &str = "mem";
pub const CPUS: &str = "cpus";
/// YARN's way to write "no limit".
const UNLIMITED: f64 = i32::MAX as f64;

#[derive(Clone, Debug, PartialEq)]
pub enum Quota {
    /// Of the whole cluster.
    Percent(f64),
    /// By Creel's names. Memory is in MiB.
    Amounts(BTreeMap<String, f64>),
}

impl Quota {
    pub fn amounts(amounts: impl IntoIterator<Item = (String, f64)>) -> Self {
        Self::Amounts(amounts.into_iter().filter(|&(_, amount)| amount < UNLIMITED).collect())
    }

    /// Rounded down, so that parts never add up to more than their whole.
    pub fn times(&self, factor: f64) -> Self {
        match self {
            Self::Percent(percent) => Self::Percent((percent * factor * 1e6 + 1e-4).floor() / 1e6),
            Self::Amounts(amounts) => Self::amounts(amounts.iter().map(|(name, amount)| {
                let step = if name == CPUS { 1000.0 } else { 1.0 };
                (name.clone(), (amount * factor * step + 1e-6).floor() / step)
            })),
        }
    }

    /// Lowered to `ceiling`, where the two can be compared without knowing the cluster's size.
    pub fn within(&self, ceiling: &Self) -> Self {
        match (self, ceiling) {
            (Self::Percent(own), Self::Percent(most)) => Self::Percent(own.min(*most)),
            (Self::Percent(own), _) => Self::Percent(own.min(100.0)),
            (Self::Amounts(own), Self::Amounts(most)) => Self::amounts(
                own.iter().map(|(n, own)| (n.clone(), own.min(*most.get(n).unwrap_or(own)))),
            ),
            _ => self.clone(),
        }
    }

    /// With the amounts of `base` that it does not give itself.
    pub fn over(self, base: Option<&Self>) -> Self {
        match (self, base) {
            (Self::Amounts(own), Some(Self::Amounts(base))) => {
                Self::amounts(base.clone().into_iter().chain(own))
            }
            (own, _) => own,
        }
    }

    /// Only the amounts that `keep` accepts, given each name and amount.
    pub fn only(mut self, keep: impl Fn(&str, f64) -> bool) -> Self {
        if let Self::Amounts(amounts) = &mut self {
            amounts.retain(|name, amount| keep(name, *amount));
        }
        self
    }

    pub fn is_nothing(&self) -> bool {
        match self {
            Self::Percent(percent) => *percent == 0.0,
            Self::Amounts(amounts) => amounts.values().all(|&amount| amount == 0.0),
        }
    }

    /// Whether, as a maximum, it would hold anything back.
    pub fn is_a_limit(&self) -> bool {
        match self {
            Self::Percent(percent) => *percent < 100.0,
            Self::Amounts(amounts) => !amounts.is_empty(),
        }
    }

    pub fn named_resources(&self) -> Vec<String> {
        let Self::Amounts(amounts) = self else { return Vec::new() };
        amounts.keys().filter(|&name| name != MEMORY && name != CPUS).cloned().collect()
    }
}

impl From<&Quota> for Value {
    fn from(quota: &Quota) -> Self {
        let amount = |(name, &amount): (&String, &f64)| {
            (name.clone(), if name == MEMORY { memory(amount).into() } else { decimal(amount) })
        };
        match quota {
            Quota::Percent(percent) => format!("{}%", decimal(*percent)).into(),
            Quota::Amounts(amounts) => Value::Table(amounts.iter().map(amount).collect()),
        }
    }
}

pub fn memory(mib: f64) -> String {
    match mib as u64 {
        mib @ 1.. if mib.is_multiple_of(1024) => format!("{}G", mib / 1024),
        mib => format!("{mib}M"),
    }
}

/// Creel's name for a resource: `gpu` for `yarn.io/gpu`.
pub fn resource(name: &str) -> String {
    match name.to_lowercase().as_str() {
        "memory" | "memory-mb" | "mb" => MEMORY.into(),
        "vcores" | "vcore" | "cpu" => CPUS.into(),
        _ => name.rsplit('/').next().unwrap_or(name).replace('.', "_"),
    }
}

/// How much of one resource.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Term {
    Amount(f64),
    Percent(f64),
    Weight(f64),
}

impl Term {
    /// Reads `12`, `50%`, `2w`, or for memory `4Gi`.
    pub fn read(resource: &str, text: &str) -> Option<Self> {
        let digits = text.trim().trim_end_matches(|c: char| c.is_alphabetic() || c == '%');
        let amount = number(digits).filter(|&amount| amount >= 0.0)?;
        let bytes = match &text.trim()[digits.len()..] {
            "" => return Some(Self::Amount(amount)),
            "%" => return Some(Self::Percent(amount)),
            "w" | "W" => return Some(Self::Weight(amount)),
            "k" => 1e3,
            "M" => 1e6,
            "G" => 1e9,
            "T" => 1e12,
            "Ki" => 1024.0,
            "Mi" => 1024f64.powi(2),
            "Gi" => 1024f64.powi(3),
            "Ti" => 1024f64.powi(4),
            _ => return None,
        };
        let unit = if resource == MEMORY { 1024f64.powi(2) } else { 1.0 };
        Some(Self::Amount((amount * bytes / unit).floor()))
    }

    pub fn amount(self) -> Option<f64> {
        if let Self::Amount(amount) = self { Some(amount) } else { None }
    }
}

/// Reads `name=value, name=value`, in brackets or not.
pub fn terms(text: &str) -> Option<Vec<(String, Term)>> {
    let list = text.strip_prefix('[').and_then(|text| text.strip_suffix(']')).unwrap_or(text);
    let term = |part: &str| {
        let (name, value) = part.split_once('=')?;
        let name = resource(name.trim());
        Term::read(&name, value).map(|term| (name, term))
    };
    let terms: Vec<_> = list.split(',').filter(|part| !part.trim().is_empty()).map(term).collect();
    terms.into_iter().collect::<Option<Vec<_>>>().filter(|terms| !terms.is_empty())
}

/// Reads `1024 mb, 2 vcores`, `50% memory, 25% cpu` or `50%`.
fn worded_terms(text: &str) -> Option<Vec<(String, Term)>> {
    let (mut terms, mut rest) = (Vec::new(), text);
    while !rest.is_empty() {
        let (value, after) = rest.split_at(rest.find(char::is_alphabetic).unwrap_or(rest.len()));
        let word = after.find(|c: char| !c.is_alphabetic()).unwrap_or(after.len());
        let name = resource(&after[..word]);
        let term = Term::read(&name, value)?;
        let is_bare_percent = name.is_empty() && matches!(term, Term::Percent(_));
        (name == MEMORY || name == CPUS || is_bare_percent).then(|| terms.push((name, term)))?;
        rest = after[word..].trim_start_matches(|c: char| c == ',' || c.is_whitespace());
    }
    Some(terms).filter(|terms| !terms.is_empty())
}

/// Reads amounts, or percentages, of several resources.
pub fn read(setting: &Setting) -> Option<Quota> {
    const EXAMPLE: &str =
        r#"a size such as "1024 mb, 2 vcores", "memory-mb=1024, vcores=2" or "50%""#;
    setting.parse(EXAMPLE, |text| {
        let terms = terms(text).or_else(|| worded_terms(text))?;
        let amounts = terms.iter().map(|(name, term)| Some((name.clone(), term.amount()?)));
        if let Some(amounts) = amounts.collect::<Option<Vec<_>>>() {
            return Some(Quota::amounts(amounts));
        }
        let percent =
            |(_, term): &(_, Term)| if let Term::Percent(p) = *term { Some(p) } else { None };
        let percents = terms.iter().map(percent).collect::<Option<Vec<_>>>()?;
        let least = percents.iter().copied().fold(100.0, f64::min);
        if percents.iter().any(|&percent| percent != least) {
            setting.caveat("one percentage holds for all resources, so it is the smallest");
        }
        Some(Quota::Percent(least))
    })
}
