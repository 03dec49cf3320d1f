//! `creel bench --growth`: what people ask of a cluster, at a usual size and at ten times that.
//!
//! The daemons and commands are real processes, and every answer is checked.

mod calls;
mod cluster;
mod import;
mod logs;
mod rpc;
mod shape;
mod sim;
mod table;

use super::Args;
use super::program::Program;
use anyhow::Result;
use clap::ValueEnum;
use shape::Shape;
use table::Table;

/// The two sizes, as multiples of the usual one.
const SCALES: [usize; 2] = [1, 10];

/// A part of the benchmark that can be run alone.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Part {
    Usual,
    OneUser,
    ManyUsers,
    ManyQueues,
    DeepTree,
    ManyRules,
    Logs,
    Import,
    Sim,
}

pub fn run(json: bool, args: &Args) -> Result<()> {
    crate::daemon::raise_open_files();
    let (program, mut table) = (Program::new(args.program.as_deref())?, Table::default());
    let parts = args.growth.as_deref().unwrap_or_default();
    for &part in if parts.is_empty() { Part::value_variants() } else { parts } {
        table.part = part.to_possible_value().expect("none is hidden").get_name().into();
        match part {
            Part::Logs => logs::measure(&program, &mut table)?,
            Part::Import => import::measure(&program, &mut table)?,
            Part::Sim => sim::measure(&program, &mut table)?,
            _ => {
                let start = |scale| cluster::Cluster::start(&program, Shape::of(part, scale));
                let mut clusters = at_both_scales(start)?;
                calls::by_sdk(&mut clusters, &mut table)?;
                if part == Part::Usual {
                    calls::by_others(&mut clusters, &mut table)?;
                }
                calls::kills(&mut clusters, &mut table)?;
            }
        }
    }
    table.print(json)
}

fn at_both_scales<T>(mut make: impl FnMut(usize) -> Result<T>) -> Result<[T; 2]> {
    Ok([make(SCALES[0])?, make(SCALES[1])?])
}
