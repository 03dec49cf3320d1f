//! What `creel run` hands to the bundled master.

use super::mpi::exchange::TABLE_BYTES_PER_RANK;
use anyhow::{Context, Result, ensure};
use creel_wire::client::{MasterSpec, Submit};
use creel_wire::frame::{read_cbor, write_cbor};
use creel_wire::{Launch, Size};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

/// The master books no CPU, so that it never takes a task's place.
const MASTER_MIB: u32 = 32;
/// The first byte of a job and of a checkpoint.
const VERSION: u8 = 1;

/// One program, to be run a number of times.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Job {
    pub launch: Launch,
    pub tasks: u32,
    /// Of each task.
    pub size: Size,
    /// How many more times a task that fails is run.
    pub retries: u32,
    /// End the job when a task has failed for good.
    pub fail_fast: bool,
    /// Run all the tasks at once, or none.
    pub gang: bool,
    /// The GPU models that will do; any if empty.
    pub gpu_models: Vec<String>,
    /// The most tasks that may run at a time.
    pub at_once: Option<u32>,
    pub places: Places,
    /// One for each task.
    pub lines: Option<super::lines::Packed>,
    /// Whether the tasks, which are a gang, are the ranks of an MPI program.
    pub mpi: bool,
}

/// Where tasks should run.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Places {
    pub nodes: Vec<String>,
    pub racks: Vec<String>,
    /// Whether they must.
    pub strict: bool,
}

impl Job {
    /// Differs between jobs whose indices stand for different lines.
    pub(super) fn checksum(&self) -> u32 {
        self.lines.as_ref().map_or(0, |lines| lines.checksum)
    }

    /// The submission that has the bundled master run this job.
    pub fn submission(&self) -> Submit {
        let launch = creel_agent::keeper::bundled_master();
        let for_lines = self.lines.as_ref().map_or(0, |lines| lines.memory_mib());
        // The table, and as much again for a connection.
        let for_ranks =
            if self.mpi { self.tasks / ((1 << 20) / 2 / TABLE_BYTES_PER_RANK) as u32 } else { 0 };
        let size = Size::new(MASTER_MIB + for_lines + for_ranks, 0);
        // Ranks cannot finalize without the master that they started with.
        let master =
            MasterSpec { launch, size, keep_containers: !self.mpi, ..MasterSpec::default() };
        Submit {
            kind: if self.mpi { "mpi" } else { super::KIND }.into(),
            master: Some(master),
            will_ask: vec![self.size],
            gpu_models: self.gpu_models.clone(),
            gang: if self.gang { self.tasks } else { 0 },
            tasks: Some(self.tasks.into()),
            payload: encode(self).into(),
            ..Submit::default()
        }
    }
}

pub(super) fn encode(value: &impl Serialize) -> Vec<u8> {
    let mut bytes = vec![VERSION];
    write_cbor(&mut bytes, value);
    bytes
}

pub(super) fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    let (&version, cbor) = bytes.split_first().context("it is empty")?;
    ensure!(version == VERSION, "it has version {version}, and this node's creel reads {VERSION}");
    Ok(read_cbor(cbor)?)
}

/// A job's first attempt has an empty checkpoint.
pub(super) fn decode_or_default<T: DeserializeOwned + Default>(bytes: &[u8]) -> Result<T> {
    if bytes.is_empty() { Ok(T::default()) } else { decode(bytes) }
}
