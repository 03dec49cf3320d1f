//! The containers of masters that poll, which are the only ones that are stored.
//!
//! Such a master cannot say after a restart what it holds, and may not call for minutes. So each
//! container is stored from its start until its master has collected its end. Nothing waits for that.

use super::Central;
use super::records::{FOLLOWED, encode, key};
use super::saving::Urgency;
use crate::clock::Now;
use crate::message::{Fate, Followed};
use creel_store::Batch;
use creel_wire::{Cause, ContainerNumber, Exit, NodeId};
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::Duration;

/// Far longer than an agent keeps an end that it would tell the next manager again.
const COLLECTED_KEPT: Duration = Duration::from_secs(30);

/// Those of one application.
#[derive(Debug, Default)]
pub(super) struct Following {
    table: BTreeMap<ContainerNumber, Followed>,
    changed: BTreeSet<ContainerNumber>,
    /// With when each can be forgotten.
    collected: VecDeque<(Duration, ContainerNumber)>,
}

impl Following {
    pub fn restore(&mut self, followed: Followed) {
        if followed.fate == Fate::Collected {
            self.collected.push_back((COLLECTED_KEPT, followed.container));
        }
        self.table.insert(followed.container, followed);
    }

    pub fn all(&self) -> impl Iterator<Item = &Followed> {
        self.table.values()
    }

    fn set_fate(&mut self, container: ContainerNumber, fate: Fate, now: Now) {
        while let Some((_, old)) = self.collected.pop_front_if(|(due, _)| *due <= now.uptime) {
            self.table.remove(&old);
            self.changed.insert(old);
        }
        let Some(known) = self.table.get_mut(&container).filter(|f| f.fate != Fate::Collected)
        else {
            return;
        };
        if fate == Fate::Collected {
            self.collected.push_back((now.uptime + COLLECTED_KEPT, container));
        }
        known.fate = fate;
        self.changed.insert(container);
    }
}

impl Central {
    pub(super) fn follow_start(&mut self, number: u32, container: ContainerNumber, node: NodeId) {
        let app = self.app(number);
        if app.polls && !app.is_decided() && !app.is_master(container) {
            let following = self.apps.following.entry(number).or_default();
            let followed = Followed { container, node, fate: Fate::Running };
            following.table.entry(container).or_insert(followed);
            following.changed.insert(container);
            self.save(number, Urgency::Leisurely);
        }
    }

    pub(super) fn follow_end(
        &mut self,
        app: u32,
        container: ContainerNumber,
        exit: Exit,
        now: Now,
    ) {
        let Some(following) = self.apps.following.get_mut(&app) else { return };
        let is_awaited = !matches!(exit.cause, Cause::Released | Cause::AppEnded);
        following.set_fate(
            container,
            if is_awaited { Fate::Ended(exit) } else { Fate::Collected },
            now,
        );
        self.save(app, Urgency::Leisurely);
    }

    pub(super) fn on_collected(&mut self, app: u32, containers: &[ContainerNumber], now: Now) {
        let Some(following) = self.apps.following.get_mut(&app) else { return };
        containers.iter().for_each(|&one| following.set_fate(one, Fate::Collected, now));
        // A master may count an end twice if it is told twice.
        self.save(app, Urgency::Prompt);
    }

    /// Stores what has changed, in the batch that has the application's record.
    pub(super) fn write_following(&mut self, number: u32, batch: &mut Batch) {
        let Some(following) = self.apps.following.get_mut(&number) else { return };
        let is_over = self.apps.table.get(&number).is_none_or(|app| app.is_decided());
        if is_over {
            following.changed.extend(std::mem::take(&mut following.table).into_keys());
        }
        for container in std::mem::take(&mut following.changed) {
            let key = key(&key(FOLLOWED, number), container.0);
            match following.table.get(&container) {
                Some(followed) => batch.put(key, encode(&(number, followed))),
                None => batch.delete(key),
            };
        }
        if is_over {
            self.apps.following.remove(&number);
        }
    }
}
