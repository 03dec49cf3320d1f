//! `creel profile`.

use super::{print_pretty, print_table};
use crate::cluster::connect_running;
use anyhow::Result;
use creel_wire::Histogram;
use creel_wire::profile::{Activity, GetProfile, Phase, ShardProfile};
use serde_json::{Value, json};
use std::io::{self, Write};
use std::path::Path;

#[derive(clap::Args)]
pub struct ProfileArgs {
    /// Cover all the time since the manager started, and not the last ten seconds
    #[arg(long)]
    total: bool,
}

const QUANTILES: [(&str, f64); 4] = [("p50", 0.5), ("p90", 0.9), ("p99", 0.99), ("max", 1.0)];

pub fn profile(dir: &Path, json: bool, args: ProfileArgs) -> Result<()> {
    let shards = connect_running(dir)?.call(GetProfile {})?;
    let period = |shard| -> (&ShardProfile, &Activity) {
        (shard, if args.total { &shard.total } else { &shard.recent })
    };
    let shards = Vec::from_iter(shards.iter().map(period));
    match json {
        true => Ok(print_pretty(&Vec::from_iter(shards.into_iter().map(object)))?),
        false => Ok(print(&shards)?),
    }
}

fn counts(done: &Activity) -> [(&'static str, u64); 6] {
    [
        ("asks", done.asks),
        ("grants", done.grants()),
        ("ends", done.ends),
        ("frames", done.frames),
        ("relayed", done.relayed),
        ("turns", done.turns.count()),
    ]
}

fn object((shard, done): (&ShardProfile, &Activity)) -> Value {
    let times = |times: &Histogram| {
        let quantile = |(name, fraction)| (format!("{name}_us"), times.quantile(fraction));
        let mut object = Value::from_iter(QUANTILES.map(quantile));
        object["sum_us"] = times.sum_us().into();
        object["buckets"] = json!(Vec::from_iter(times.buckets()));
        object
    };
    json!({
        "shard": shard.shard,
        "seconds": done.seconds(),
        "depths": shard.depths,
        "counts": Value::from_iter(counts(done)),
        "per_second": Value::from_iter(counts(done).map(|(name, count)| (name, done.rate(count)))),
        "phases": Value::from_iter(Phase::ALL.map(|phase| (phase.name(), done.share(phase)))),
        "waits": times(&done.waits),
        "turns": times(&done.turns),
    })
}

/// To about three digits, with no space, so that it is one word of its row.
fn length(us: u64) -> String {
    match us {
        ..1000 => format!("{us}us"),
        1000..1_000_000 => format!("{}ms", rough(us as f64 / 1e3)),
        _ => format!("{}s", rough(us as f64 / 1e6)),
    }
}

fn rough(number: f64) -> String {
    let decimals = usize::from(number < 100.0 && number.fract() != 0.0);
    format!("{number:.decimals$}")
}

fn print(shards: &[(&ShardProfile, &Activity)]) -> io::Result<()> {
    fn table<const N: usize>(
        title: &str,
        header: [&str; N],
        rows: impl Iterator<Item = (u16, [String; N])>,
    ) -> io::Result<()> {
        writeln!(io::stdout(), "{title}")?;
        let header = ["shard"].into_iter().chain(header).map(str::to_uppercase).collect();
        let rows = rows.map(|(shard, row)| [shard.to_string()].into_iter().chain(row).collect());
        print_table([header].into_iter().chain(rows).collect::<Vec<Vec<_>>>())
    }
    let each = || shards.iter().map(|&(profile, done)| (profile.shard, profile.depths, done));
    let seconds = each().map(|(.., done)| done.seconds()).fold(0.0, f64::max);

    let names = counts(&Activity::default()).map(|(name, _)| name);
    let rates =
        each().map(|(shard, _, done)| (shard, counts(done).map(|(_, n)| rough(done.rate(n)))));
    table(&format!("Each second, over the last {} s", rough(seconds)), names, rates)?;

    let percent = |done: &Activity, phase| format!("{:.1}%", done.share(phase) * 100.0);
    let shares =
        each().map(|(shard, _, done)| (shard, Phase::ALL.map(|phase| percent(done, phase))));
    table("\nTime by phase", Phase::ALL.map(Phase::name), shares)?;

    let lengths =
        |times: &Histogram| QUANTILES.map(|(_, at)| times.quantile(at).map_or("-".into(), length));
    let names = QUANTILES.map(|(name, _)| name);
    table(
        "\nFrom ask to grant",
        names,
        each().map(|(shard, _, done)| (shard, lengths(&done.waits))),
    )?;
    table(
        "\nA turn's length",
        names,
        each().map(|(shard, _, done)| (shard, lengths(&done.turns))),
    )?;

    let names = ["nodes", "apps", "containers", "pending", "connections", "unsent", "mail"];
    let depths = each().map(|(shard, d, _)| {
        let all = [d.nodes, d.apps, d.containers, d.pending, d.connections, d.unsent_bytes, d.mail];
        (shard, all.map(|depth| depth.to_string()))
    });
    table("\nNow", names, depths)
}
