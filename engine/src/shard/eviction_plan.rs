//! Choosing whom to preempt for one container: a set on one node whose room serves it, newest first,
//! with none to spare, and others anywhere if a hard limit needs them.

use super::Shard;
use super::kind::{Duty, Kind, Reach};
use super::ledger::Container;
use super::nodes::Sketch;
use super::preemption::{exceeds, is_guaranteed};
use crate::ids::NONE;
use crate::{Party, Policy, RESOURCES, Resources, Totals};
use hashbrown::HashMap;

/// A patrol ends once it has looked at each candidate about this often.
const LOOKS: usize = 2;

#[derive(Clone, Copy, Debug)]
struct Candidate {
    /// Its record in the ledger.
    index: u32,
    /// The account above its application, which spares most candidates a look at that record.
    group: u32,
}

/// The containers of queues above their guarantee, when a patrol began.
#[derive(Debug)]
pub(super) struct Candidates {
    /// Nodes, by their newest. On each: tasks before gangs before masters, then the newest first.
    nodes: Vec<(u32, Vec<Candidate>)>,
    /// For a queue, shape and dearest victim, the nodes before this have nothing more to give.
    exhausted: HashMap<(u32, u32, u8), usize>,
    effort: usize,
}

#[derive(Debug)]
pub(super) struct Plan {
    pub slot: u32,
    pub devices: u32,
    /// Records in the ledger.
    pub victims: Vec<u32>,
}

/// What is to be served, and at whose cost.
#[derive(Clone, Copy)]
struct Need {
    size: Resources,
    queue: u32,
    dearest: Duty,
}

impl<P: Policy> Shard<P> {
    pub(super) fn candidates(&self) -> Candidates {
        let table = &self.accounts.table;
        let mut is_exposed = vec![false; table.slots().len()];
        for &group in &self.accounts.groups {
            is_exposed[group as usize] = match table[group].party {
                Party::User(..) => is_exposed[table[group].parent as usize],
                _ => table[group].preemptable && self.has_excess(group),
            };
        }
        let records = (0..).zip(self.ledger.table.slots());
        let exposed = records
            .filter(|(_, one)| one.app != NONE && is_exposed[table[one.app].parent as usize]);
        let mut all: Vec<(_, _, _, u32, _)> = exposed
            .map(|(index, one)| {
                (one.slot, one.mark.duty(), one.mark.age(self.mark), !index, table[one.app].parent)
            })
            .collect();
        all.sort_unstable();
        let mut nodes: Vec<_> = all.chunk_by(|a, b| a.0 == b.0).collect();
        nodes.sort_by_key(|on_node| (on_node[0].1, on_node[0].2));
        let nodes = nodes.iter().map(|on_node| {
            (
                on_node[0].0,
                on_node.iter().map(|one| Candidate { index: !one.3, group: one.4 }).collect(),
            )
        });
        Candidates {
            nodes: nodes.collect(),
            exhausted: HashMap::new(),
            effort: LOOKS * all.len() + (1 << 16),
        }
    }

    /// Finds room for the next container of a line in `queue`, from victims no dearer than `dearest`.
    pub(super) fn plan(
        &mut self,
        line: u32,
        queue: u32,
        dearest: Duty,
        candidates: &mut Candidates,
    ) -> Option<Plan> {
        let Kind { app, shape, ref reach, .. } = self.lines.table[line].kind;
        let need = Need { size: self.shapes.table[shape].size, queue, dearest };
        let goes_anywhere =
            *reach == Reach::Anywhere && self.accounts.table[app].app.blacklist.is_none();
        let Candidates { nodes, exhausted, effort } = candidates;
        let mut own_start = 0;
        let start = if goes_anywhere {
            exhausted.entry((queue, shape, dearest as u8)).or_default()
        } else {
            &mut own_start
        };
        // If only a limit is in the way, some node has room already.
        let has_room = self.nodes.room.has(&need.size, self.shapes.table[shape].selector);
        let mut roomy = self
            .nodes
            .slots()
            .take_while(|_| has_room)
            .filter(|&slot| self.nodes.room.fits(slot, &need.size));
        let mut plan = roomy
            .find(|&slot| self.could_host(line, slot))
            .and_then(|slot| self.clear(slot, &[], need));
        while plan.is_none() {
            let (slot, on_node) = nodes.get(*start)?;
            *effort = effort.checked_sub(on_node.len())?;
            plan = self.could_host(line, *slot).then(|| self.clear(*slot, on_node, need)).flatten();
            *start += usize::from(plan.is_none());
            // Only fruitless looks count.
            *effort += if plan.is_some() { on_node.len() } else { 0 };
        }
        let mut plan = plan?;
        for limit in &self.accounts.table[app].limits {
            let is_under = |index: &u32| {
                self.accounts.table[self.ledger.table[*index].app].limits.contains(limit)
            };
            let limit = &self.limits.table[*limit as usize];
            let coming = (limit.headroom() + limit.victims).at_least_zero();
            let planned = plan.victims.iter().filter(|index| is_under(index));
            let mut headroom =
                planned.fold(coming, |sum, &index| sum + self.footprint(index).0.into());
            let mut others = nodes
                .iter()
                .flat_map(|(_, on_node)| on_node)
                .map(|one| &one.index)
                .filter(|index| is_under(index));
            while !headroom.covers(&need.size) {
                let &index = others.next()?;
                *effort = effort.checked_sub(1)?;
                if self.may_take(index, &headroom, &plan.victims, need) {
                    headroom = headroom + self.footprint(index).0.into();
                    plan.victims.push(index);
                }
            }
        }
        Some(plan)
    }

    /// Picks victims among a node's containers until it has room.
    fn clear(&self, slot: u32, on_node: &[Candidate], need: Need) -> Option<Plan> {
        let without = |mut sketch: Sketch, index: &u32| {
            let (size, devices) = self.footprint(*index);
            sketch.give(&size, devices);
            sketch
        };
        let leaving =
            self.victims.by_slot.get(&slot).into_iter().flatten().map(|victim| &victim.index);
        let start = leaving.fold(self.nodes.sketch(slot), without);
        let parent = self.accounts.table[need.queue].parent;
        let is_a_siblings = |one: &&Candidate| {
            let mut above = self.accounts.lineage(one.group);
            above
                .find(|&queue| self.accounts.table[queue].parent == parent)
                .is_some_and(|sibling| sibling != need.queue)
        };
        let mut others = on_node.iter().filter(is_a_siblings).map(|one| &one.index);
        let (mut sketch, mut victims) = (start, Vec::new());
        while !sketch.free.covers(&need.size) {
            let index =
                others.find(|&&index| self.may_take(index, &sketch.free, &victims, need))?;
            sketch = without(sketch, index);
            victims.push(*index);
        }
        // A later victim may have made an earlier one needless.
        for position in (0..victims.len()).rev() {
            let spared = victims.remove(position);
            match victims.iter().fold(start, without) {
                less if less.free.covers(&need.size) => sketch = less,
                _ => victims.insert(position, spared),
            }
        }
        Some(Plan { slot, devices: sketch.devices.tightest(self.nodes.gpus(&need.size)), victims })
    }

    /// Whether a container has something that `free` lacks, and can be taken as well as `taken`.
    fn may_take(&self, index: u32, free: &Totals, taken: &[u32], need: Need) -> bool {
        let (Container { app, mark, .. }, (size, _)) =
            (self.ledger.table[index], self.footprint(index));
        let helps = |r: usize| size.0[r] > 0 && i64::from(need.size.0[r]) > free.0[r].max(0);
        if mark.is_victim()
            || mark.duty() > need.dearest
            || taken.contains(&index)
            || !(0..RESOURCES).any(helps)
        {
            return false;
        }
        for queue in self.accounts.lineage(app).take_while(|&queue| queue != need.queue) {
            let account = &self.accounts.table[queue];
            if let Some(floor) = &account.terms.guarantee {
                let beneath = |index: &&u32| {
                    self.accounts
                        .lineage(self.ledger.table[**index].app)
                        .any(|other| other == queue)
                };
                let used = taken
                    .iter()
                    .filter(beneath)
                    .fold(account.used, |used, &index| used - self.footprint(index).0.into());
                let can_spare = match mark.is_protected() {
                    true => exceeds(&(used - size.into()), &floor.amounts, 0),
                    false => exceeds(&used, &floor.amounts, 1),
                };
                if !can_spare && is_guaranteed(&size, &floor.amounts) {
                    return false;
                }
            }
            if account.parent == self.accounts.table[need.queue].parent {
                return true;
            }
        }
        false
    }
}
