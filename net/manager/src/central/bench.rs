//! What lets `creel bench` load a manager that is in service, and leave no trace in its reports.

use super::Central;
use super::nodes::Node;
use creel_wire::agent::BENCH_LABEL;
use creel_wire::client::Submit;
use creel_wire::{Code, Error, Size, User};

impl Central {
    /// Whether a submission is a bench's, if it may be. Its label is then no concern of its queue's.
    pub(super) fn check_bench(&self, user: &User, submit: &Submit) -> Result<bool, Error> {
        match submit.label.as_deref() {
            Some(BENCH_LABEL) if submit.master.is_some() => Err(Error::new(
                Code::Denied,
                format!("the label {BENCH_LABEL} is kept for `creel bench`"),
            )),
            Some(BENCH_LABEL) => self.check_agent(user).map(|()| true),
            _ => Ok(false),
        }
    }

    pub(super) fn is_bench(&self, label: u16) -> bool {
        self.nodes.words().label(label) == Some(BENCH_LABEL)
    }

    /// What is remembered of a node that has left. A bench's must not count towards what could fit.
    pub(super) fn capacity_when_gone(&self, node: &Node) -> Size {
        if self.is_bench(node.traits.label) { Size::default() } else { node.capacity }
    }

    pub(super) fn is_shown(&self, node: &Node) -> bool {
        node.state.is_joined() || !self.is_bench(node.traits.label)
    }
}
