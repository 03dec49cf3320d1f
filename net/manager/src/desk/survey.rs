//! A desk's part of the loads that reports show.

use super::Desk;
use crate::clock::Now;
use crate::message::{Load, Survey};
use creel_engine::{NodeId, Totals};
use hashbrown::HashMap;

fn using(used: Option<Totals>) -> Load {
    Load { used: used.unwrap_or_default(), ..Load::default() }
}

impl Desk {
    /// One load for each thing in the survey, in order.
    pub fn survey(&mut self, survey: &Survey, now: Now) -> Vec<Load> {
        match survey {
            Survey::Apps(apps) => {
                let load = |&(number, app): &(u32, _)| {
                    let books = self.shelf.find(number);
                    let (containers, pending) =
                        books.map_or((0, 0), |b| (b.containers.len() as u64, b.pending()));
                    let (whys, time) = (self.shard.explain(app).into_iter().collect(), now.uptime);
                    Load { containers, pending, whys, time, ..using(self.shard.app_usage(app)) }
                };
                apps.iter().map(load).collect()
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
