//! A desk's part of the loads that reports show.

use super::Desk;
use crate::clock::Now;
use crate::message::{Load, Survey};
use crate::profile::Holdings;
use creel_engine::{AppId, NodeId, QueueId, Shard, Totals, Why};
use hashbrown::HashMap;

fn using(used: Option<Totals>) -> Load {
    Load { used: used.unwrap_or_default(), ..Load::default() }
}

impl Desk {
    /// An application's load, for a list.
    pub fn glance(&mut self, app: (u32, AppId), now: Now) -> Load {
        self.app_load(app, Shard::explain_briefly, now)
    }

    fn app_load(
        &mut self,
        (number, app): (u32, AppId),
        explain: fn(&mut Shard, AppId) -> Option<Why>,
        now: Now,
    ) -> Load {
        let books = self.shelf.find(number);
        let (containers, pending) =
            books.map_or((0, 0), |b| (b.containers.len() as u64, b.pending()));
        let (whys, time) = (explain(&mut self.shard, app).into_iter().collect(), now.uptime);
        Load { containers, pending, whys, time, ..using(self.shard.app_usage(app)) }
    }

    pub fn holdings(&self) -> Holdings {
        let used = self.shard.queue_usage(QueueId::ROOT).unwrap_or_default();
        let mut sum = Holdings { capacity: self.shard.capacity(), used, ..Holdings::default() };
        for books in self.shelf.iter() {
            sum.apps += 1;
            sum.containers += books.containers.len() as u64;
            sum.pending += books.pending();
        }
        sum
    }

    /// One load for each thing in the survey, in order.
    pub fn survey(&mut self, survey: &Survey, now: Now) -> Vec<Load> {
        match survey {
            Survey::Apps(apps) => {
                apps.iter().map(|&app| self.app_load(app, Shard::explain, now)).collect()
            }
            Survey::Usage(apps) => {
                apps.iter().map(|&app| using(self.shard.app_usage(app))).collect()
            }
            Survey::Queues(queues) => {
                let mut pending = HashMap::<_, u64>::new();
                self.shelf.iter_mut().for_each(|books| {
                    *pending.entry(books.berth.queue).or_default() += books.pending()
                });
                let load = |&queue| Load {
                    pending: pending.remove(&queue).unwrap_or(0),
                    ..using(self.shard.queue_usage(queue))
                };
                queues.iter().map(load).collect()
            }
            Survey::Nodes(nodes) => {
                nodes.iter().map(|node| using(self.shard.node_usage(NodeId(node.0)))).collect()
            }
        }
    }
}
