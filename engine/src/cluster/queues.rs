//! Queues, the users in them, and their hard limits.

use super::Cluster;
use crate::guarantee::{self, Promise};
use crate::ids::bits;
use crate::mail::{Batch, Change, Charter, Mail, Note};
use crate::policy::Terms;
use crate::shared::Allowance;
use crate::{Error, Level, Party, QueueId, QueueSpec, Quota, RESOURCES, Totals, UserId};
use std::collections::BTreeMap;
use std::sync::Arc;

/// How deep queues nest beneath the root.
pub const MAX_DEPTH: usize = 32;
const NO_LIMIT: Quota = Quota::Amounts([None; RESOURCES]);

/// A queue, or a user in one.
#[derive(Debug)]
pub(super) struct Group {
    parent: Option<u32>,
    party: Party,
    sequence: u64,
    /// For a user, what its queue's settings make of it.
    pub spec: QueueSpec,
    /// A limit that has once been set stays, though it may come to limit nothing.
    pub limit: Option<u32>,
    users: BTreeMap<UserId, u32>,
    queues: usize,
    pub apps: usize,
    removed: bool,
}

#[derive(Debug)]
pub(super) struct Limit {
    quota: Quota,
    pub allowance: Arc<Allowance>,
}

impl Cluster {
    /// Adds a queue beneath one that holds no applications.
    pub fn add_queue(&mut self, parent: QueueId, spec: QueueSpec) -> Result<QueueId, Error> {
        spec.check()?;
        if self.queue(parent)?.apps > 0 {
            return Err(Error::MixedQueue);
        }
        if self.lineage(parent.0).count() > MAX_DEPTH {
            return Err(Error::TooDeep);
        }
        self.groups[parent.index()].queues += 1;
        Ok(QueueId(self.together(|cluster| cluster.add_group(Some(parent.0), None, spec))))
    }

    /// Changes a queue's settings. Containers keep running, even past a lowered maximum. Each call
    /// looks at every queue and application, but many within [`Cluster::together`] do so once.
    pub fn set_queue(&mut self, queue: QueueId, spec: QueueSpec) -> Result<(), Error> {
        spec.check()?;
        let users = self.queue(queue)?.users.clone();
        self.together(|cluster| {
            users
                .into_iter()
                .for_each(|(user, group)| cluster.specify(group, of_user(&spec, user)));
            cluster.specify(queue.0, spec);
            cluster.respecified = true;
        });
        Ok(())
    }

    /// Removes a queue that holds no queue and no application.
    pub fn remove_queue(&mut self, queue: QueueId) -> Result<(), Error> {
        let group = self.queue(queue)?;
        let is_empty = group.queues + group.apps == 0;
        let parent = group.parent.filter(|_| is_empty).ok_or(Error::QueueInUse)?;
        self.set_queue(queue, QueueSpec::default())?;
        self.groups[queue.index()].removed = true;
        self.groups[parent as usize].queues -= 1;
        Ok(())
    }

    /// Each queue's guarantee on today's cluster, by [`QueueId::index`].
    pub fn guarantees(&self) -> Vec<Totals> {
        let promises: Vec<_> = self.groups.iter().map(Group::promise).collect();
        guarantee::resolve(&promises, &self.capacity)
    }

    fn queue(&self, queue: QueueId) -> Result<&Group, Error> {
        self.groups.get(queue.index()).filter(|group| !group.removed).ok_or(Error::UnknownQueue)
    }

    /// Checks that a queue can hold applications.
    pub(super) fn check_leaf(&self, queue: QueueId) -> Result<(), Error> {
        (self.queue(queue)?.queues == 0).then_some(()).ok_or(Error::MixedQueue)
    }

    /// A group and those above it.
    pub(super) fn lineage(&self, group: u32) -> impl Iterator<Item = &Group> {
        let at = |group: u32| &self.groups[group as usize];
        std::iter::successors(Some(at(group)), move |group| group.parent.map(at))
    }

    /// The group of a user in a queue, which is made if need be.
    pub(super) fn user_group(&mut self, queue: QueueId, user: UserId) -> u32 {
        let Group { users, spec, .. } = &self.groups[queue.index()];
        if let Some(&group) = users.get(&user) {
            return group;
        }
        let group = self.add_group(Some(queue.0), Some(user), of_user(spec, user));
        *self.groups[queue.index()].users.entry(user).or_insert(group)
    }

    pub(super) fn add_group(
        &mut self,
        parent: Option<u32>,
        user: Option<UserId>,
        spec: QueueSpec,
    ) -> u32 {
        let number = self.groups.len() as u32;
        let party = match parent.zip(user) {
            Some((queue, user)) => Party::User(QueueId(queue), user),
            None => Party::Queue(QueueId(number)),
        };
        let (sequence, (blank, limit, users, queues, apps, removed)) =
            (self.next_sequence(), Default::default());
        self.groups.push(Group {
            parent,
            party,
            sequence,
            spec: blank,
            limit,
            users,
            queues,
            apps,
            removed,
        });
        self.specify(number, spec);
        let charter = self.charter(number);
        self.unsent.push(Change::Group { parent, party, charter, common: Arc::default() });
        number
    }

    fn specify(&mut self, group: u32, spec: QueueSpec) {
        let index = group as usize;
        if self.groups[index].limit.is_none() && spec.maximum.is_some() {
            let allowance = Arc::new(Allowance::default());
            if self.awaits_adoptions {
                self.close_limit(&allowance);
            }
            let group = &mut self.groups[index];
            group.limit = Some(self.limits.len() as u32);
            self.limits.push(Limit { quota: NO_LIMIT, allowance: allowance.clone() });
            self.unsent.push(Change::Limit(group.party, allowance));
        }
        let group = &mut self.groups[index];
        let quota = spec.maximum.unwrap_or(NO_LIMIT);
        group.spec = spec;
        if let Some(limit) = group.limit {
            self.limits[limit as usize].quota = quota;
            self.apply_limit(limit);
        }
    }

    fn charter(&self, number: u32) -> Box<Charter> {
        let group = &self.groups[number as usize];
        let order = self.groups[group.parent.unwrap_or(0) as usize].spec.order;
        let level = if matches!(group.party, Party::User(..)) { Level::User } else { Level::Queue };
        Box::new(Charter {
            terms: Terms::new(level, group.sequence, group.spec.weight, order),
            promise: group.promise(),
            preemptable: self.lineage(number).all(|group| group.spec.preemptable),
        })
    }

    pub(super) fn restate_groups(&mut self) {
        for group in 0..self.groups.len() as u32 {
            self.unsent.push(Change::Charter(group, self.charter(group)));
        }
    }

    /// Brings the limits that are fractions up to date with the capacity.
    pub(super) fn rescale_limits(&self) {
        for (number, limit) in (0..).zip(&self.limits) {
            if matches!(limit.quota, Quota::Fraction(_)) {
                self.apply_limit(number);
            }
        }
    }

    fn apply_limit(&self, number: u32) {
        let Limit { quota, allowance } = &self.limits[number as usize];
        for shard in bits(allowance.set_limit(&quota.ceiling(&self.capacity))) {
            let notes = vec![Note::Headroom(number)];
            self.posts[shard].inbox.send(Mail::Batch(Batch { notes, ..Batch::default() }));
        }
    }
}

impl Group {
    fn promise(&self) -> Promise {
        let QueueSpec { weight, guarantee, .. } = self.spec;
        Promise { parent: self.parent.unwrap_or(0) as usize, weight, guarantee }
    }
}

fn of_user(queue: &QueueSpec, user: UserId) -> QueueSpec {
    let own = queue.user(user);
    QueueSpec { weight: own.weight, maximum: own.maximum, ..QueueSpec::default() }
}
