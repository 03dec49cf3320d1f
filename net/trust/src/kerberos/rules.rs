//! Which user a principal is: Hadoop's `auth_to_local`.

use super::java_regex::{Template, compile, replace};
use super::{Error, Principal};
use regex::bytes::Regex;
use std::str::FromStr;
use std::sync::LazyLock;

const MAX_RULES: usize = 10_000;

/// Rules of which the first that applies decides. With none, a principal of one part in the
/// service's realm is the user of that name, and no other is anybody.
#[derive(Clone, Debug, Default)]
pub struct Rules(Vec<Rule>);

/// The user that a principal is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mapped {
    /// The account's name.
    pub user: String,
    /// Whether the rule spells that name out, so that it was not the principal's to choose.
    pub is_outright: bool,
}

#[derive(Clone, Debug)]
struct Rule {
    text: String,
    /// `DEFAULT` has none.
    rewrite: Option<Rewrite>,
}

/// `RULE:[parts:format](filter)s/from/to/g/L`
#[derive(Clone, Debug)]
struct Rewrite {
    parts: usize,
    format: Template,
    filter: Option<Regex>,
    substitution: Option<(Regex, Template)>,
    is_global: bool,
    is_lowered: bool,
}

impl Rules {
    /// Each rule, as it was written.
    pub fn texts(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|rule| rule.text.as_str())
    }

    /// The user that `principal` is to a service of the realm `home`.
    pub fn map(&self, principal: &Principal, home: &str) -> Result<Mapped, Error> {
        let local = (principal.realm() == home)
            .then(|| Mapped { user: principal.parts[0].clone(), is_outright: false });
        if self.0.is_empty() {
            let why = format!("no rule makes {principal} a user: only NAME@{home} needs none");
            return local.filter(|_| principal.parts.len() == 1).ok_or_else(|| Error::new(why));
        }
        let apply = |rule: &Rule| match &rule.rewrite {
            Some(rewrite) => rewrite.apply(principal),
            None => local.clone(),
        };
        match self.0.iter().find_map(|rule| Some((rule, apply(rule)?))) {
            None => Err(Error::new(format!("no rule makes {principal} a user"))),
            Some((Rule { text, .. }, Mapped { user, .. }))
                if user.is_empty() || user.contains(['/', '@', char::REPLACEMENT_CHARACTER]) =>
            {
                Err(Error::new(format!(
                    "`{text}` makes {principal} `{user}`, which is no user's name"
                )))
            }
            Some((_, mapped)) => Ok(mapped),
        }
    }
}

impl Rewrite {
    fn apply(&self, principal: &Principal) -> Option<Mapped> {
        if principal.parts.len() != self.parts {
            return None;
        }
        let part = |number: usize| match number {
            0 => principal.realm().as_bytes(),
            _ => principal.parts[number - 1].as_bytes(),
        };
        let mut name = Vec::new();
        self.format.fill(part, &mut name);
        if self.filter.as_ref().is_some_and(|filter| !filter.is_match(&name)) {
            return None;
        }
        if let Some((from, to)) = &self.substitution {
            name = replace(&name, from, to, self.is_global);
        }
        let name = String::from_utf8_lossy(&name);
        let is_outright = self.format.spells(&name)
            || self.substitution.as_ref().is_some_and(|(_, to)| to.spells(&name));
        let user = if self.is_lowered { name.to_lowercase() } else { name.into() };
        Some(Mapped { user, is_outright })
    }

    fn parse(found: &regex::Captures<'_>) -> Result<Self, String> {
        let parts = found["parts"].parse().map_err(|_| "it has too many parts")?;
        let substitution = |from: regex::Match<'_>| {
            let from = compile(from.as_str(), false)?;
            let to = Template::parse(&found["to"], from.captures_len() - 1, Some(&from))?;
            Ok::<_, String>((from, to))
        };
        Ok(Self {
            parts,
            format: Template::parse(&found["format"], parts, None)?,
            filter: found
                .name("filter")
                .map(|filter| compile(filter.as_str(), true))
                .transpose()?,
            substitution: found.name("from").map(substitution).transpose()?,
            is_global: found.name("global").is_some(),
            is_lowered: found.name("lower").is_some(),
        })
    }
}

/// Reads rules that stand one to a line, or between spaces.
impl FromStr for Rules {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        static RULE: LazyLock<regex::Regex> = LazyLock::new(|| {
            let rule = r"(?x) \A (?: DEFAULT | RULE: \[ (?<parts>[0-9]+) : (?<format>[^\]]*) \]
                (?: \( (?<filter>[^)]*) \) )?
                (?: s/ (?<from>[^/]*) / (?<to>[^/]*) / (?<global>g)? )?
            ) /? (?<lower>L)?";
            regex::Regex::new(rule).expect("it is valid")
        });
        let (mut rules, mut rest) = (Vec::new(), text.trim());
        while !rest.is_empty() {
            let found = RULE.captures(rest).ok_or_else(|| {
                let word: String =
                    rest.chars().take_while(|c| !c.is_whitespace()).take(200).collect();
                let after = rules.last().map(|rule: &Rule| format!(", after `{}`,", rule.text));
                Error::new(format!(
                    "`{word}`{} is neither DEFAULT nor RULE:[n:format](pattern)s/from/to/",
                    after.unwrap_or_default()
                ))
            })?;
            if rules.len() == MAX_RULES {
                return Err(Error::new(format!("there may be at most {MAX_RULES} rules")));
            }
            let rewrite = found.name("parts").map(|_| Rewrite::parse(&found)).transpose();
            let rewrite =
                rewrite.map_err(|why| Error::new(format!("in `{}`: {why}", &found[0])))?;
            rules.push(Rule { text: found[0].into(), rewrite });
            rest = rest[found[0].len()..].trim_start();
        }
        Ok(Self(rules))
    }
}

impl FromIterator<Self> for Rules {
    fn from_iter<T: IntoIterator<Item = Self>>(lists: T) -> Self {
        Self(lists.into_iter().flat_map(|list| list.0).collect())
    }
}

impl PartialEq for Rules {
    fn eq(&self, other: &Self) -> bool {
        self.texts().eq(other.texts())
    }
}

impl Eq for Rules {}
