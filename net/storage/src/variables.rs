//! Where credentials and settings come from.

use std::collections::BTreeMap;
use std::ffi::OsStr;

/// A job's environment, or a daemon's. It holds secrets, so it cannot be printed.
#[derive(Clone, Default)]
pub struct Variables(BTreeMap<String, String>);

impl Variables {
    /// This process's own.
    pub fn of_process() -> Self {
        std::env::vars_os().collect()
    }

    /// A variable's value, unless it is unset or empty.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str).filter(|value| !value.is_empty())
    }
}

/// The last of a name counts. What is not UTF-8 is no store's setting, and is left out.
impl<K: AsRef<OsStr>, V: AsRef<OsStr>> FromIterator<(K, V)> for Variables {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(pairs: I) -> Self {
        let text = |text: &OsStr| text.to_str().map(String::from);
        let pairs = pairs.into_iter();
        Self(pairs.filter_map(|(k, v)| Some((text(k.as_ref())?, text(v.as_ref())?))).collect())
    }
}
