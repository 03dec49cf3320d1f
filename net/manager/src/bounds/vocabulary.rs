//! The cluster's names for resources, labels and GPU models, and amounts in those words.

use creel_engine::{Selector, Totals};
use creel_wire::units;
use std::sync::Arc;

/// The names behind the engine's numbers.
#[derive(Clone, Debug, Default)]
pub struct Vocabulary {
    /// Those beyond memory and CPU.
    pub resources: Vec<String>,
    /// Label `n` is at `n - 1`, since 0 is none.
    pub labels: Vec<Arc<str>>,
    /// Likewise.
    pub models: Vec<Arc<str>>,
}

impl Vocabulary {
    pub(crate) fn label(&self, number: u16) -> Option<&str> {
        self.labels.get(usize::from(number).checked_sub(1)?).map(|name| &**name)
    }

    pub(crate) fn model(&self, number: u8) -> Option<&str> {
        self.models.get(usize::from(number).checked_sub(1)?).map(|name| &**name)
    }

    /// Such as `A100 or H100`.
    pub(crate) fn any_model(&self, models: u32) -> String {
        let numbers = (0..32).filter(|number| models >> number & 1 != 0);
        Vec::from_iter(numbers.map(|number| self.model(number).unwrap_or("unnamed"))).join(" or ")
    }

    /// What follows `node` to name those that a selector takes, such as ` with label ssd`.
    pub(crate) fn qualifier(&self, selector: Selector) -> String {
        let label = match self.label(selector.label) {
            Some(name) => Some(format!("label {name}")),
            None if selector.label == 0 && !self.labels.is_empty() => Some("no label".into()),
            None => None,
        };
        let models = (selector.models != 0)
            .then(|| format!("GPU model {}", self.any_model(selector.models)));
        let parts: Vec<_> = label.into_iter().chain(models).collect();
        if parts.is_empty() { String::new() } else { format!(" with {}", parts.join(" and ")) }
    }

    /// Such as `4 GiB, 2 cores`.
    pub(crate) fn all(&self, amounts: &Totals) -> String {
        units::describe(&amounts.0.map(|amount| amount.max(0) as u64), &self.resources)
    }

    /// Only these resources. A limit is shown in those that bind, since others may be unlimited.
    pub(crate) fn some(&self, amounts: &Totals, resources: &[usize]) -> String {
        let amount = |&r: &usize| units::amount(r, amounts.0[r].max(0) as u64, &self.resources);
        Vec::from_iter(resources.iter().map(amount)).join(", ")
    }
}
