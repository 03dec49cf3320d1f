//! What a node's free space is worth: how much of it the expected asks could use.

use super::demand::Kind;
use super::{Gauge, NodeState};
use crate::{DEVICE, RESOURCES, Selector, Traits};
use fearless_simd::{f32x16, prelude::*};
use smallvec::SmallVec;

const LANES: usize = 16;
/// How many containers fit in one unit of a resource that they do not need.
const PLENTY: f32 = 1e12;
/// Fractions of a GPU below this gain no more say, or a few tiny asks would drown the rest.
const SMALLEST_FRACTION: u32 = DEVICE / 10;
/// The toll on an average node's GPUs. A higher one keeps more nodes whole, and strands more GPUs.
const GPU_TOLL: f32 = 0.1;

/// A number for each of 16 kinds.
type Lanes = [f32; LANES];

#[derive(Debug)]
struct Batch {
    /// By resource, how many containers fit in one unit of it.
    per_unit: [Lanes; RESOURCES],
    /// The size of one container: its GPUs, or else its dominant share of a node.
    amount: Lanes,
}

/// Typical asks, laid out to be tried on a node 16 at a time.
#[derive(Debug)]
pub(super) struct Forecast {
    /// Either all of the kinds need GPUs, or none does.
    for_gpus: bool,
    batches: Vec<Batch>,
    /// Each kind's selector, and its weight. The weights add up to 1.
    parts: Vec<(Selector, f32)>,
    /// For the traits met so far, in order, those weights with zeros for the kinds that refuse them.
    weights: Vec<(Traits, Vec<Lanes>)>,
}

impl Forecast {
    pub fn new(kinds: &[(Kind, f32)], gauge: &Gauge) -> Self {
        let batch = |kinds: &[(Kind, f32)]| {
            let mut batch = Batch { per_unit: Default::default(), amount: Default::default() };
            for (lane, (Kind { size, .. }, _)) in kinds.iter().enumerate() {
                for (per_unit, &need) in batch.per_unit.iter_mut().zip(&size.0) {
                    per_unit[lane] = (1.0 / need as f32).min(PLENTY);
                }
                batch.amount[lane] = match gauge.gpus(size) {
                    0 => gauge.dominant_share(size),
                    gpus => gpus as f32,
                };
            }
            batch
        };
        // Only fractions can use up a part-filled GPU, so each counts once for every one of it
        // that a GPU would hold.
        let say = |(kind, part): &(Kind, f32)| {
            part / gauge.gpus(&kind.size).clamp(SMALLEST_FRACTION, DEVICE) as f32
        };
        let total: f32 = kinds.iter().map(say).sum();
        Self {
            batches: kinds.chunks(LANES).map(batch).collect(),
            for_gpus: kinds.iter().any(|(kind, _)| gauge.gpus(&kind.size) > 0),
            parts: kinds.iter().map(|kind| (kind.0.selector, say(kind) / total)).collect(),
            weights: Vec::new(),
        }
    }

    /// The forecast as it bears on nodes of these traits.
    pub fn on(&mut self, traits: Traits) -> Outlook<'_> {
        let found = self.weights.binary_search_by_key(&traits, |(traits, _)| *traits);
        let at = found.unwrap_or_else(|at| {
            let mut weights = vec![Lanes::default(); self.batches.len()];
            for (weight, (selector, part)) in weights.as_flattened_mut().iter_mut().zip(&self.parts)
            {
                *weight = if selector.accepts(&traits) { *part } else { 0.0 };
            }
            self.weights.insert(at, (traits, weights));
            at
        });
        Outlook { for_gpus: self.for_gpus, batches: &self.batches, weights: &self.weights[at].1 }
    }
}

pub(super) struct Outlook<'a> {
    for_gpus: bool,
    batches: &'a [Batch],
    weights: &'a [Lanes],
}

impl Outlook<'_> {
    /// The cost, per unit of an ask's size, of breaking into this much room. It sends work to the
    /// fuller nodes, so that the emptier ones drain and can take a large ask.
    #[inline(always)]
    pub fn toll(&self, node: &NodeState, gauge: &Gauge) -> f32 {
        if self.for_gpus {
            GPU_TOLL * node.devices.largest() as f32 * gauge.gpu_unit()
        } else {
            gauge.basic_share(&node.free)
        }
    }

    /// The share of a node that a typical ask can expect to use on this one.
    #[inline(always)]
    pub fn worth<S: Simd>(&self, simd: S, node: &NodeState, gauge: &Gauge) -> f32 {
        if self.for_gpus {
            return self.usable_gpus(simd, node, gauge) * gauge.gpu_unit();
        }
        self.expect(
            simd,
            node,
            gauge,
            #[inline(always)]
            |amount, copies| copies.floor() * amount,
        )
    }

    /// The mean of the GPU that a kind can reach, and of as much of that as it can also feed.
    #[inline(always)]
    fn usable_gpus<S: Simd>(&self, simd: S, node: &NodeState, gauge: &Gauge) -> f32 {
        // Whole GPUs serve together, and each of the others alone.
        let mut pieces: SmallVec<[f32; 16]> = SmallVec::from_elem(0.0, 1);
        for free in node.devices.free() {
            match free {
                0 => {}
                DEVICE => pieces[0] += DEVICE as f32,
                _ => pieces.push(free as f32),
            }
        }
        self.expect(
            simd,
            node,
            gauge,
            #[inline(always)]
            |amount, copies| {
                let zero = f32x16::splat(simd, 0.0);
                let mut reachable = zero;
                for &piece in &pieces {
                    let piece = f32x16::splat(simd, piece);
                    reachable += piece.simd_ge(amount).select(piece, zero);
                }
                (reachable + reachable.min(copies * amount)) * 0.5
            },
        )
    }

    /// The mean, over the demand, of what a kind could use, given its amount and how many of it
    /// the free totals would hold. A kind that does not fit can use nothing.
    #[inline(always)]
    fn expect<S: Simd>(
        &self,
        simd: S,
        node: &NodeState,
        gauge: &Gauge,
        usable: impl Fn(f32x16<S>, f32x16<S>) -> f32x16<S>,
    ) -> f32 {
        // The half keeps an exact fit from being rounded into a miss.
        let free = node.free.0.map(|free| free as f32 + 0.5);
        let zero = f32x16::splat(simd, 0.0);
        let mut sum = zero;
        for (batch, weights) in self.batches.iter().zip(self.weights) {
            let mut copies = f32x16::splat(simd, PLENTY);
            gauge.width.each(
                #[inline(always)]
                |r| copies = copies.min(f32x16::load_array_ref(simd, &batch.per_unit[r]) * free[r]),
            );
            let usable = usable(f32x16::load_array_ref(simd, &batch.amount), copies);
            sum += copies.simd_ge(1.0).select(usable, zero) * f32x16::load_array_ref(simd, weights);
        }
        sum.reduce_sum()
    }
}
