//! The shards' profiles, as rates and shares.

use super::Answer;
use crate::Viewer;
use axum::Json;
use axum::extract::Query;
use creel_wire::Histogram;
use creel_wire::profile::{Activity, GetProfile, Phase, ShardProfile};
use serde::Deserialize;
use serde_json::{Value, json};

/// A histogram's bars reach at least 2 to this power of microseconds, so that they seldom move.
const LEAST_DOUBLINGS: usize = 17;

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(super) struct Choice {
    /// `total`, or else the recent one.
    period: String,
    /// The only one to count in `all`.
    shard: Option<u16>,
}

pub(super) async fn profile(viewer: Viewer, Query(choice): Query<Choice>) -> Answer<Value> {
    let shards = viewer.call(GetProfile {}).await?;
    let periods = shards.into_iter().map(|ShardProfile { shard, depths, total, recent }| {
        (shard, depths, if choice.period == "total" { total } else { recent })
    });
    let periods = Vec::from_iter(periods);
    let chosen =
        periods.iter().filter(|(shard, ..)| choice.shard.is_none_or(|only| only == *shard));
    let all = summary(&Vec::from_iter(chosen.map(|(.., activity)| activity)));
    let shards = periods.iter().map(|(shard, depths, activity)| {
        json!({ "shard": shard, "depths": depths, "activity": summary(&[activity]) })
    });
    Ok(Json(json!({ "all": all, "shards": Value::from_iter(shards) })))
}

/// The sums of some shards' rates, and the means of their shares.
fn summary(shards: &[&Activity]) -> Value {
    let rate = |count: fn(&Activity) -> u64| -> f64 {
        shards.iter().map(|shard| shard.rate(count(shard))).sum()
    };
    let share = |phase: Phase| {
        let shares = shards.iter().map(|shard| shard.share(phase) / shards.len() as f64);
        (phase.name(), shares.sum::<f64>())
    };
    json!({
        "frames": rate(|shard| shard.frames),
        "relayed": rate(|shard| shard.relayed),
        "asks": rate(|shard| shard.asks),
        "grants": rate(Activity::grants),
        "ends": rate(|shard| shard.ends),
        "phases": Value::from_iter(Phase::ALL.map(share)),
        "waits": times(shards.iter().map(|shard| &shard.waits)),
        "turns": times(shards.iter().map(|shard| &shard.turns)),
    })
}

/// `doublings[n]` counts the times that are under 2 to the power of `n` microseconds, and no lower one.
fn times<'a>(histograms: impl Iterator<Item = &'a Histogram>) -> Value {
    let mut all = Histogram::default();
    histograms.for_each(|histogram| all.add(histogram));
    let mut doublings = vec![0; LEAST_DOUBLINGS + 1];
    for (longest_us, count) in all.buckets() {
        let power = (u64::BITS - longest_us.leading_zeros()) as usize;
        doublings.resize(doublings.len().max(power + 1), 0);
        doublings[power] += count;
    }
    json!({ "p50_us": all.quantile(0.5), "p99_us": all.quantile(0.99), "doublings": doublings })
}
