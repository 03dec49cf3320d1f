//! Numbers for labels and GPU models.
//!
//! Agents and the settings make them. A caller can name one that nobody has made only until the
//! first node joins, and only a few, so that a slip is refused and nobody can use the numbers up.

use super::{Central, Command};
use crate::check_label;
use crate::limits::{MAX_LABELS, MAX_LIST_ENTRIES, MAX_NAME_BYTES, MAX_UNSEEN_NAMES, within};
use crate::message::Bulletin;
use creel_engine::{MAX_MODELS, Traits};
use creel_wire::agent::Join;
use creel_wire::{Code, Error};
use std::sync::Arc;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Sort {
    Label,
    Model,
}

impl Sort {
    fn name(self) -> &'static str {
        if self == Self::Label { "label" } else { "GPU model" }
    }

    fn limit(self) -> usize {
        if self == Self::Label { MAX_LABELS } else { usize::from(MAX_MODELS) - 1 }
    }

    fn check(self, name: &str) -> Result<(), Error> {
        within(&format!("the bytes in a {}", self.name()), name.len(), MAX_NAME_BYTES)?;
        let checked = match self {
            Self::Label => check_label(name),
            Self::Model if !name.is_empty() && !name.contains(char::is_control) => Ok(()),
            Self::Model => {
                Err(format!("the GPU model {name:?} is empty or has a control character"))
            }
        };
        checked.map_err(|message| Error::new(Code::Invalid, message))
    }
}

impl Central {
    /// The traits of a node that joins.
    pub(super) fn traits_of(&mut self, join: &Join) -> Result<Traits, Error> {
        let mut number = |sort, name: &Option<String>| match name.as_deref() {
            None | Some("") => Ok(0),
            Some(name) => self.intern(sort, name),
        };
        Ok(Traits {
            label: number(Sort::Label, &join.label)? as u16,
            model: number(Sort::Model, &join.gpu_model)? as u8,
            lent: join.label.as_ref().is_some_and(|own| self.config.shared_labels.contains(own)),
        })
    }

    /// The number of a label that a caller names, or 0 for none.
    pub(super) fn label_number(&mut self, label: Option<&str>) -> Result<u16, Error> {
        let Some(label) = label else { return Ok(0) };
        let number = match self.find(Sort::Label, label) {
            Some(number) => number,
            None if self.is_configured(label) => self.intern(Sort::Label, label)?,
            None => self.foresee(Sort::Label, label)?,
        };
        Ok(number as u16)
    }

    /// The numbers of GPU models that a caller names.
    pub(super) fn model_numbers(&mut self, models: &[String]) -> Result<Vec<u8>, Error> {
        within("the GPU models named", models.len(), MAX_LIST_ENTRIES)?;
        let number = |model: &String| match self.find(Sort::Model, model) {
            Some(number) => Ok(number as u8),
            None => self.foresee(Sort::Model, model).map(|number| number as u8),
        };
        models.iter().map(number).collect()
    }

    fn is_configured(&self, label: &str) -> bool {
        let mut queues = self.queues.iter().map(|(_, queue)| &queue.config);
        self.config.shared_labels.iter().any(|shared| shared == label)
            || queues.any(|queue| {
                let queues = std::iter::successors(Some(queue), |queue| queue.template.as_deref());
                let mut named =
                    queues.flat_map(|q| q.labels.iter().flatten().chain(&q.default_label));
                named.any(|named| named == label)
            })
    }

    fn foresee(&mut self, sort: Sort, name: &str) -> Result<usize, Error> {
        sort.check(name)?;
        let known = self.names(sort);
        if self.nodes.table.is_empty() && known.len() < MAX_UNSEEN_NAMES {
            return self.intern(sort, name);
        }
        let others = match known {
            [] => "none has any".into(),
            _ => format!("there are {}", known[..known.len().min(MAX_MODELS.into())].join(", ")),
        };
        let message = format!("no node has the {} {name:?}; {others}", sort.name());
        Err(Error::new(Code::NotFound, message))
    }

    fn names(&self, sort: Sort) -> &[Arc<str>] {
        let words = self.nodes.words();
        if sort == Sort::Label { &words.labels } else { &words.models }
    }

    /// Vendors and people spell models in either case.
    fn find(&self, sort: Sort, name: &str) -> Option<usize> {
        let is_it = |known: &Arc<str>| match sort {
            Sort::Label => **known == *name,
            Sort::Model => known.eq_ignore_ascii_case(name),
        };
        self.names(sort).iter().position(is_it).map(|place| place + 1)
    }

    fn intern(&mut self, sort: Sort, name: &str) -> Result<usize, Error> {
        if let Some(number) = self.find(sort, name) {
            return Ok(number);
        }
        sort.check(name)?;
        let number = self.names(sort).len() + 1;
        within(&format!("the cluster's {}s", sort.name()), number, sort.limit())?;
        let words = self.nodes.words_mut();
        if sort == Sort::Label { &mut words.labels } else { &mut words.models }.push(name.into());
        // At once, since an ask may use the number as soon as its master hears it.
        self.commands.push(Command::Announce(Bulletin::Bounds(self.nodes.known_bounds().clone())));
        Ok(number)
    }
}
