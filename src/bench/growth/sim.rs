//! Replaying random traces: on a cluster with room, and on one where a backlog grows throughout.

use super::at_both_scales;
use super::table::{Table, Work, same};
use crate::bench::program::Program;
use anyhow::Result;
use serde_json::Value;

const JOBS: usize = 10_000;

pub fn measure(program: &Program, table: &mut Table) -> Result<()> {
    // The jobs keep about 50 nodes of 64 cores busy.
    for (operation, nodes, jobs_per_user) in
        [("with room", 1000, JOBS), ("backlog, many users", 32, 10)]
    {
        let mut traces = at_both_scales(|scale| {
            let (folder, jobs) = (program.folder()?, JOBS * scale);
            folder.write("jobs.csv", &trace(jobs, (jobs / jobs_per_user).max(30)))?;
            Ok((folder, jobs))
        })?;
        table.time(
            (operation, "CLI", Work::Tenfold),
            &mut traces,
            |(folder, _)| folder.run(&format!("sim jobs.csv --nodes {nodes} --json")),
            |(_, jobs), text| {
                let report: Value = serde_json::from_str(&text)?;
                same((&report["finished"], &report["audit"]), (&(*jobs).into(), &"clean".into()))
            },
        )?;
    }
    Ok(())
}

fn trace(jobs: usize, users: usize) -> String {
    let mut random = fastrand::Rng::with_seed(1);
    let rows = (0..jobs).map(|second| {
        let (duration, count, cpus) =
            (random.u32(10..560), random.u32(1..=5), 1 << random.u32(..4));
        let (gib, user) = (cpus << random.u32(..3), random.usize(..users));
        format!("{second},{duration},{count},{cpus},{gib}G,user{user},queue{}\n", user % 10)
    });
    format!("submit,duration,count,cpus,memory,user,queue\n{}", String::from_iter(rows))
}
