//! The size of a task or a node, and the CSV columns that give it.

use super::table::{Column, Names, Row, Table};
use anyhow::{Result, ensure};
use creel_engine::{DEVICE, MAX_AMOUNT};
use creel_wire::units;

pub const CPUS: Names = &["cpus", "cpu", "cores", "vcores", "cpu_milli"];
pub const MEMORY: Names = &[
    "mem",
    "memory",
    "mem_mib",
    "memory_mib",
    "mem_mb",
    "memory_mb",
    "mem_gib",
    "memory_gib",
    "mem_gb",
    "memory_gb",
];
pub const GPUS: Names = &["gpus", "gpu", "num_gpu"];
/// Thousandths of one GPU, beside a count of 1.
pub const GPU_PART: Names = &["gpu_milli"];

/// The most GPUs that can be counted in thousandths.
pub const MAX_GPUS: u32 = MAX_AMOUNT / DEVICE;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Amounts {
    /// `None` if the file does not say.
    pub memory_mib: Option<u32>,
    pub millicores: u32,
    pub milligpus: u32,
}

#[derive(Debug)]
pub struct SizeColumns {
    cpus: Option<Column>,
    memory: Option<Column>,
    gpus: Option<Column>,
    gpu_part: Option<Column>,
    /// What a bare number in `memory` is a fraction of, in the one format where it is.
    pub whole_mib: Option<u32>,
}

impl SizeColumns {
    pub fn find(table: &Table) -> Result<Self> {
        Ok(Self {
            cpus: table.column(CPUS)?,
            memory: table.column(MEMORY)?,
            gpus: table.column(GPUS)?,
            gpu_part: table.column(GPU_PART)?,
            whole_mib: None,
        })
    }

    /// With no column for them, there is one core and no GPU.
    pub fn read(&self, row: &Row) -> Result<Amounts> {
        let millicores = match self.cpus {
            None => 1000,
            Some(cpus) if cpus.name == "cpu_milli" => row.whole(cpus, 0, MAX_AMOUNT.into())? as u32,
            Some(cpus) => thousandths(row, cpus)?,
        };
        let memory_mib = row.filled(self.memory).map(|c| self.memory(row, c)).transpose()?;
        let mut milligpus = row.filled(self.gpus).map_or(Ok(0), |gpus| thousandths(row, gpus))?;
        if let Some(part) = row.filled(self.gpu_part)
            && (milligpus == DEVICE || self.gpus.is_none())
        {
            milligpus = row.whole(part, 0, DEVICE.into())? as u32;
        }
        ensure!(
            milligpus < DEVICE || milligpus.is_multiple_of(DEVICE),
            "{} GPUs are neither whole ones nor a fraction of one",
            f64::from(milligpus) / f64::from(DEVICE)
        );
        Ok(Amounts { memory_mib, millicores, milligpus })
    }

    fn memory(&self, row: &Row, column: Column) -> Result<u32> {
        let mib = match (column.name.rsplit('_').next(), self.whole_mib) {
            (Some("mib" | "mb"), _) => row.whole(column, 0, MAX_AMOUNT.into())? as f64,
            (Some("gib" | "gb"), _) => row.number(column, (MAX_AMOUNT / 1024).into())? * 1024.0,
            (Some("memory"), Some(whole)) => {
                let fraction = row.number(column, 1.0);
                fraction.map_err(|error| error.context("memory is a fraction of a node"))?
                    * f64::from(whole)
            }
            _ => {
                let mib = units::parse_memory(&row.decimal(column)?).ok();
                mib.filter(|&mib| mib <= MAX_AMOUNT.into()).ok_or_else(|| {
                    let bare = "for bare numbers, name the column mem_mib or mem_gib";
                    row.refuse(column, format_args!("a size with a unit, such as 4G; {bare}"))
                })? as f64
            }
        };
        Ok(mib.ceil() as u32)
    }
}

/// An amount that is more than none is at least a thousandth.
fn thousandths(row: &Row, column: Column) -> Result<u32> {
    let amount = row.number(column, MAX_GPUS.into())?;
    Ok(((amount * 1000.0).round() as u32).max((amount > 0.0).into()))
}
