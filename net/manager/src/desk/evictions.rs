//! Preemption: the engine chooses and keeps the time, and a desk warns masters and stops containers.

use super::{Desk, Ports};
use creel_engine::Stage;
use creel_wire::Cause;
use creel_wire::master::MasterNotice;
use hashbrown::HashMap;

/// Far fewer than fill a frame.
const CONTAINERS_PER_NOTICE: usize = 1 << 16;

impl Desk {
    /// Containers are not indexed by the engine's ids, which spares every grant the upkeep.
    pub(super) fn take_evictions(&mut self, ports: &mut impl Ports) {
        // Stable, since one container may have several turns.
        self.output.evictions.sort_by_key(|eviction| eviction.app);
        for evictions in self.output.evictions.chunk_by(|a, b| a.app == b.app) {
            let Some(books) = self.shelf.touch_by_engine(evictions[0].app) else { continue };
            let mut numbers: HashMap<_, _> =
                evictions.iter().map(|e| (e.container, None)).collect();
            for (number, container) in books.containers.iter() {
                numbers.entry(container.id).and_modify(|found| *found = Some(number));
            }
            for run in evictions.chunk_by(|a, b| a.stage == b.stage) {
                let containers = Vec::from_iter(run.iter().filter_map(|e| numbers[&e.container]));
                for containers in containers.chunks(CONTAINERS_PER_NOTICE).map(<[_]>::to_vec) {
                    let notice = match run[0].stage {
                        Stage::Notice => {
                            MasterNotice::Preempting { containers, notice_ms: self.notice_ms }
                        }
                        Stage::Spared => MasterNotice::Spared { containers },
                        Stage::Kill => {
                            for number in containers {
                                books.stop(number, Cause::Preempted, &mut self.shard, ports);
                            }
                            continue;
                        }
                    };
                    if let Some(attempt) = &mut books.attempt {
                        // A notice must not overtake the completions before it.
                        let headroom = || self.shard.headroom(books.engine).unwrap_or_default();
                        attempt.session.flush(&[], headroom, self.resources, ports);
                        attempt.session.notify(&notice, ports);
                    }
                }
            }
        }
        self.output.evictions.clear();
    }
}
