//! Applications, and where in the tree each one sits.

use super::Cluster;
use crate::mail::{Change, Seat};
use crate::policy::Terms;
use crate::{AppId, Error, Level, QueueId, UserId};
use std::sync::Arc;

#[derive(Debug)]
pub(super) struct App {
    generation: u32,
    queue: QueueId,
    user: UserId,
    sequence: u64,
    priority: i16,
    /// What the shards were last told. A vacant slot has none.
    seat: Option<Seat>,
}

impl Cluster {
    /// Adds an application to a queue that holds no queues.
    pub fn add_app(&mut self, queue: QueueId, user: UserId) -> Result<AppId, Error> {
        self.check_leaf(queue)?;
        self.groups[queue.index()].apps += 1;
        let sequence = self.next_sequence();
        let app = |generation| App { generation, queue, user, sequence, priority: 0, seat: None };
        let index = self.apps.claim(|| app(0));
        self.apps[index] = app(self.apps[index].generation.wrapping_add(1));
        let id = AppId { index, generation: self.apps[index].generation };
        self.together(|cluster| {
            let seat = cluster.seat(index);
            cluster.apps[index].seat = Some(seat.clone());
            cluster.unsent.push(Change::App { id, seat, common: Arc::default() });
        });
        Ok(id)
    }

    /// Changes an application's priority, which starts at 0. As with asks, smaller is served first.
    pub fn set_priority(&mut self, app: AppId, priority: i16) -> Result<(), Error> {
        self.app(app)?.priority = priority;
        self.together(|cluster| cluster.reseat(app.index));
        Ok(())
    }

    /// Moves an application, with its asks and containers. If that takes its new queue past a hard
    /// limit, the queue is granted nothing until it is below it again.
    pub fn move_app(&mut self, app: AppId, queue: QueueId) -> Result<(), Error> {
        self.check_leaf(queue)?;
        let old = std::mem::replace(&mut self.app(app)?.queue, queue);
        self.groups[old.index()].apps -= 1;
        self.groups[queue.index()].apps += 1;
        self.together(|cluster| cluster.reseat(app.index));
        Ok(())
    }

    /// Removes an application and its asks. Containers that it has been told of stay booked until
    /// they are released, since their processes may still be running. So does a grant that was
    /// already on its way out.
    pub fn remove_app(&mut self, id: AppId) -> Result<(), Error> {
        let app = self.app(id)?;
        app.seat = None;
        let queue = app.queue;
        self.groups[queue.index()].apps -= 1;
        self.apps.free(id.index);
        self.together(|cluster| cluster.unsent.push(Change::RemoveApp(id)));
        Ok(())
    }

    pub(super) fn app(&mut self, id: AppId) -> Result<&mut App, Error> {
        let is_it = |app: &App| app.generation == id.generation && app.seat.is_some();
        let known = self.apps.get(id.index).is_some_and(is_it);
        known.then(|| &mut self.apps[id.index]).ok_or(Error::UnknownApp)
    }

    fn seat(&mut self, index: u32) -> Seat {
        let App { queue, user, sequence, priority, .. } = self.apps[index];
        let user = self.user_group(queue, user);
        let spec = &self.groups[queue.index()].spec;
        Seat {
            group: if spec.by_user { user } else { queue.0 },
            terms: Terms { priority, ..Terms::new(Level::App, sequence, 1.0, spec.order) },
            limits: self.lineage(user).filter_map(|group| group.limit).collect(),
        }
    }

    /// Tells the shards if an application's place, terms or limits have changed.
    pub(super) fn reseat(&mut self, index: u32) {
        let Some(old) = self.apps[index].seat.take() else { return };
        let seat = self.seat(index);
        for &limit in seat.limits.iter().filter(|limit| !old.limits.contains(limit)) {
            self.limits[limit as usize].allowance.await_reports(self.config.shards as u32);
        }
        if seat != old {
            let id = AppId { index, generation: self.apps[index].generation };
            self.unsent.push(Change::Reseat(id, seat.clone()));
        }
        self.apps[index].seat = Some(seat);
    }
}
