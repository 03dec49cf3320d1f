//! Dense numbers for the names of nodes and racks.

use crate::limits::{MAX_NAME_BYTES, within};
use creel_wire::{Code, Error};
use hashbrown::HashMap;
use std::sync::Arc;

#[derive(Debug, Default)]
pub(super) struct Names {
    numbers: HashMap<Arc<str>, u32>,
    names: Vec<Arc<str>>,
}

impl Names {
    pub fn find(&self, name: &str) -> Option<u32> {
        self.numbers.get(name).copied()
    }

    pub fn all(&self) -> &[Arc<str>] {
        &self.names
    }

    pub fn name(&self, number: u32) -> &str {
        &self.names[number as usize]
    }

    /// A name's number, which is made if there would then be at most `limit`.
    pub fn intern(&mut self, name: &str, limit: usize) -> Result<u32, Error> {
        if let Some(number) = self.find(name) {
            return Ok(number);
        }
        within("the bytes in a node's or rack's name", name.len(), MAX_NAME_BYTES)?;
        within("the names of nodes or racks", self.names.len() + 1, limit)?;
        if name.is_empty() || name.contains(char::is_control) {
            let message = format!("the name {name:?} is empty or has a control character");
            return Err(Error::new(Code::Invalid, message));
        }
        let (name, number) = (Arc::<str>::from(name), self.names.len() as u32);
        self.names.push(name.clone());
        self.numbers.insert(name, number);
        Ok(number)
    }
}
