//! The node's GPUs: how much of each is in use, and how a container is told which are its own.

use creel_wire::OsText;
use creel_wire::units::{MAX_NODE_GPUS, WHOLE_GPU};

/// Each lists a container's GPUs.
const VARIABLES: [&str; 2] = [crate::config::VISIBLE_GPUS, "CREEL_GPUS"];

/// The GPUs of one container.
#[derive(Clone, Copy, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Share {
    /// A bit for each device.
    pub devices: u32,
    /// The thousandths that it has of each.
    each: u32,
}

impl Share {
    pub fn new(devices: u32, thousandths: u32) -> Self {
        Self { devices, each: thousandths.min(WHOLE_GPU) }
    }

    fn numbers(self) -> impl Iterator<Item = usize> {
        (0..MAX_NODE_GPUS as usize).filter(move |device| self.devices >> device & 1 == 1)
    }

    /// The variables that show these devices, and hide the rest. `names` are as in the settings.
    pub fn variables(self, names: Option<&[String]>) -> [(OsText, OsText); 2] {
        let name = |device: usize| match names {
            Some(names) => names.get(device).cloned(),
            None => Some(device.to_string()),
        };
        let list = Vec::from_iter(self.numbers().filter_map(name)).join(",");
        VARIABLES.map(|variable| (variable.into(), (&list).into()))
    }
}

/// The thousandths of each device that containers with processes hold.
#[derive(Debug, Default)]
pub struct Devices([u32; MAX_NODE_GPUS as usize]);

impl Devices {
    pub fn has_room(&self, share: Share) -> bool {
        share.numbers().all(|device| self.0[device] + share.each <= WHOLE_GPU)
    }

    pub fn take(&mut self, share: Share) {
        share.numbers().for_each(|device| self.0[device] += share.each);
    }

    pub fn free(&mut self, share: Share) {
        share.numbers().for_each(|device| self.0[device] -= share.each);
    }
}
