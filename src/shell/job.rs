//! What `creel run` hands to the bundled master.

use anyhow::{Context, Result, ensure};
use creel_wire::client::{MasterSpec, Submit};
use creel_wire::frame::{read_cbor, write_cbor};
use creel_wire::{Launch, Size};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

/// The master books no CPU, so that it never takes a task's place.
const MASTER_SIZE: Size = Size::new(32, 0);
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
}

impl Job {
    /// The submission that has the bundled master run this job.
    pub fn submission(&self) -> Submit {
        let launch =
            Launch { command: vec![super::ARGUMENT.into()], bundled: true, ..Launch::default() };
        let master =
            MasterSpec { launch, size: MASTER_SIZE, max_attempts: None, keep_containers: true };
        Submit {
            kind: "shell".into(),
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
