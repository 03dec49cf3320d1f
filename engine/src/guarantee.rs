//! What each queue's guarantee comes to on a cluster of some capacity.

use crate::{Guarantee, Quota, Totals};

/// What a queue's guarantee depends on.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Promise {
    /// Its parent's place in the list, which is before its own. The root is first.
    pub parent: usize,
    pub weight: f64,
    pub guarantee: Guarantee,
}

/// The guarantee of each queue. The root's is the cluster.
pub(crate) fn resolve(queues: &[Promise], capacity: &Totals) -> Vec<Totals> {
    let mut amounts = vec![Totals::default(); queues.len()];
    // For each queue, its other children's guarantees, and the weights of those that share the rest.
    let mut children = vec![(Totals::default(), 0.0); queues.len()];
    let add = |a: Totals, b: Totals| a.zip(b, |a, b| (a + b).min(Quota::UNLIMITED));
    for (index, queue) in queues.iter().enumerate().skip(1).rev() {
        let own = queue.guarantee.fixed().map(|quota| quota.floor(capacity)).unwrap_or_default();
        amounts[index] = amounts[index].zip(own, i64::max);
        amounts[queue.parent] = add(amounts[queue.parent], amounts[index]);
        let (others, weights) = &mut children[queue.parent];
        match queue.guarantee {
            Guarantee::ByWeight => *weights += queue.weight,
            _ => *others = add(*others, amounts[index]),
        }
    }
    amounts[0] = *capacity;
    for (index, queue) in queues.iter().enumerate().skip(1) {
        if queue.guarantee == Guarantee::ByWeight {
            let (others, weights) = children[queue.parent];
            let part = (amounts[queue.parent] - others).times(queue.weight / weights);
            amounts[index] = amounts[index].zip(part, i64::max);
        }
    }
    amounts
}
