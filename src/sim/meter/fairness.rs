//! What each user is due at one moment, worked out apart from the engine's own ranking.
//!
//! All that is held is dealt out again down the tree: guarantees first, then by weight, and never
//! past what is wanted or allowed. Idle room is not dealt, since that is packing and not fairness.
//! An amount is its dominant share of the cluster.

use super::Member;
use creel_engine::{Cluster, RESOURCES, Totals};
use creel_manager::queues::{Queues, ROOT};
use std::collections::BTreeMap;

type Vector = [f64; RESOURCES];

/// A user or a queue, among its siblings.
#[derive(Clone, Copy, Debug, Default)]
struct Claim {
    weight: f64,
    guarantee: f64,
    wanted: f64,
}

#[derive(Clone, Copy)]
enum Claimant {
    Member(usize),
    Queue(usize),
}

/// What is directly beneath a queue.
#[derive(Default)]
struct Family {
    claimants: Vec<Claimant>,
    claims: Vec<Claim>,
    wanted: Vector,
}

impl Family {
    /// Adds a claim on these amounts, cut down to what `maximum` allows.
    fn add(&mut self, who: Claimant, claim: Claim, amounts: Vector, maximum: Option<Totals>) {
        let limits = maximum.iter().flat_map(|maximum| maximum.0).zip(amounts);
        let part = limits.map(|(limit, amount)| limit as f64 / amount).fold(1.0, f64::min);
        self.wanted.iter_mut().zip(amounts).for_each(|(sum, amount)| *sum += amount * part);
        self.claimants.push(who);
        self.claims.push(Claim { wanted: claim.wanted * part, ..claim });
    }
}

/// Each member's share, and the share that it is due.
pub(super) fn shares(members: &[&Member], queues: &Queues, cluster: &Cluster) -> Vec<(f64, f64)> {
    let share = |amounts: &Totals| {
        let pairs = amounts.0.into_iter().zip(cluster.capacity().0).filter(|&(_, all)| all > 0);
        pairs.map(|(amount, all)| amount as f64 / all as f64).fold(0.0, f64::max)
    };
    let mut shares: Vec<_> =
        members.iter().map(|m| share(&m.held)).map(|held| (held, held)).collect();
    if members.iter().all(|member| member.held == member.wanted) {
        return shares;
    }
    let mut families = BTreeMap::<_, Family>::new();
    for (place, member) in members.iter().enumerate() {
        let claim = Claim { weight: member.weight, guarantee: 0.0, wanted: share(&member.wanted) };
        let (who, amounts) = (Claimant::Member(place), member.wanted.0.map(|amount| amount as f64));
        families.entry(member.queue).or_default().add(who, claim, amounts, member.maximum);
    }
    // A parent's number is below its children's, so each family is whole when its turn comes.
    let (guarantees, mut whole) = (cluster.guarantees(), Vec::new());
    while let Some((number, family)) = families.pop_last() {
        let queue = &queues[number];
        if let Some(parent) = queue.parent {
            let claim = Claim {
                weight: queue.config.weight,
                guarantee: share(&guarantees[queue.engine.index()]),
                wanted: family.claims.iter().map(|claim| claim.wanted).sum(),
            };
            let maximum = queue.config.maximum.map(|quota| quota.ceiling(cluster.capacity()));
            families.entry(parent).or_default().add(
                Claimant::Queue(number),
                claim,
                family.wanted,
                maximum,
            );
        }
        whole.push((number, family));
    }
    let mut dues = BTreeMap::from([(ROOT, shares.iter().map(|&(held, _)| held).sum())]);
    for (number, family) in whole.iter().rev() {
        for (&who, due) in family.claimants.iter().zip(deal(dues[number], &family.claims)) {
            match who {
                Claimant::Member(place) => shares[place].1 = due,
                Claimant::Queue(queue) => drop(dues.insert(queue, due)),
            }
        }
    }
    shares
}

/// Gives each claim its weight times one level, but at least its guarantee and at most its want.
fn deal(amount: f64, claims: &[Claim]) -> Vec<f64> {
    let floor = |claim: &Claim| claim.guarantee.min(claim.wanted);
    let floors: f64 = claims.iter().map(floor).sum();
    if floors > amount {
        return claims.iter().map(|claim| floor(claim) * amount / floors).collect();
    }
    // As the level rises, a claim starts to grow at one bend and stops at another.
    let bends = |c: &Claim| [(floor(c) / c.weight, c.weight), (c.wanted / c.weight, -c.weight)];
    let mut bends: Vec<_> = claims.iter().flat_map(bends).collect();
    bends.sort_by(|a, b| a.0.total_cmp(&b.0));
    let (mut level, mut slope, mut left) = (0.0, 0.0, amount - floors);
    for (bend, change) in bends {
        if (bend - level) * slope > left {
            level += left / slope;
            break;
        }
        (level, slope, left) = (bend, slope + change, left - (bend - level) * slope);
    }
    claims.iter().map(|claim| (level * claim.weight).clamp(floor(claim), claim.wanted)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn guarantees_come_first_and_nobody_gets_more_than_it_wants() {
        let claim = |weight, guarantee, wanted| Claim { weight, guarantee, wanted };
        let claims = [claim(1.0, 0.0, 1.0), claim(3.0, 0.0, 99.0), claim(1.0, 4.0, 99.0)];
        assert_eq!(deal(2.0, &claims), [0.0, 0.0, 2.0]);
        assert_eq!(deal(6.0, &claims), [0.5, 1.5, 4.0]);
        assert_eq!(deal(11.0, &claims), [1.0, 6.0, 4.0]);
        assert_eq!(deal(21.0, &claims), [1.0, 15.0, 5.0]);
        assert_eq!(deal(500.0, &claims), [1.0, 99.0, 99.0]);
    }
}
