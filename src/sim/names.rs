//! Numbers for the names in a file.

use std::borrow::Cow;
use std::collections::HashMap;
use std::ops::Index;
use unicode_normalization::UnicodeNormalization;

/// A name with each accent joined to its letter, as keyboards type it. Some programs save them apart.
pub fn composed(name: &str) -> Cow<'_, str> {
    if name.is_ascii() { name.into() } else { name.nfc().collect() }
}

/// Names, numbered from 0 as they first appear. Each is kept [`composed`].
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Names {
    list: Vec<String>,
    numbers: HashMap<String, u32>,
}

impl Names {
    pub fn number(&mut self, name: &str) -> u32 {
        self.find(name).unwrap_or_else(|| {
            let name = composed(name).into_owned();
            self.numbers.insert(name.clone(), self.list.len() as u32);
            self.list.push(name);
            self.list.len() as u32 - 1
        })
    }

    pub fn find(&self, name: &str) -> Option<u32> {
        self.numbers.get(&*composed(name)).copied()
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = &str> {
        self.list.iter().map(String::as_str)
    }

    pub fn len(&self) -> usize {
        self.list.len()
    }
}

impl Index<u32> for Names {
    type Output = str;

    fn index(&self, number: u32) -> &str {
        &self.list[number as usize]
    }
}
