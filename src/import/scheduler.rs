//! Which of YARN's schedulers the files are for.

use super::properties::Properties;
use super::setting::{Ledger, Place};
use super::sources::{FAIR_FILE, Sources, locate, read_as};
use super::xml::Element;
use super::{capacity, fair};
use anyhow::Result;
use std::fmt;

pub enum Scheduler {
    Capacity,
    /// With its allocation file, if there is one.
    Fair(Option<Element>),
    Fifo,
}

impl Scheduler {
    /// The one that is named. Otherwise capacity, as in Hadoop, unless only fair has any settings:
    /// some distributions make it their default.
    pub fn choose(properties: &Properties, sources: &mut Sources, ledger: &Ledger) -> Result<Self> {
        if let Some(file) = sources.allocations.take() {
            return Ok(Self::Fair(Some(file)));
        }
        let class = properties.get("yarn.resourcemanager.scheduler.class");
        let named = properties.peek(&format!("{}allocation.file", fair::PREFIX));
        let name = named.map_or(FAIR_FILE, |setting| setting.text());
        let path = locate(&sources.folder, name).filter(|_| sources.is_whole_folder);
        let has_fair = path.is_some() || properties.has_any(fair::PREFIX);
        let has_capacity = properties.has_any(&format!("{}root.", capacity::PREFIX));
        let kind = |class: &str| match class.rsplit('.').next()?.trim_start_matches("SLS") {
            "CapacityScheduler" => Some(Self::Capacity),
            "FairScheduler" => Some(Self::Fair(None)),
            "FifoScheduler" => Some(Self::Fifo),
            _ => None,
        };
        let example = "CapacityScheduler, FairScheduler or FifoScheduler";
        let mut scheduler = match class.and_then(|class| class.parse(example, kind)) {
            Some(scheduler) => scheduler,
            None if has_fair && !has_capacity => Self::Fair(None),
            None => Self::Capacity,
        };
        class.inspect(|class| {
            class.carry(format_args!("the {scheduler} scheduler's settings are read"))
        });
        match (&mut scheduler, path) {
            (Self::Fair(file), Some(path)) => {
                named.inspect(|named| named.carry(format_args!("{} is read", path.display())));
                *file = Some(read_as(&path, "allocations")?);
            }
            (Self::Fair(_), None) => {
                let remedy = format!("no queue is imported; import a folder that has {name} too");
                named.inspect(|named| named.not_supported(&remedy));
                class.inspect(|class| class.caveat(&remedy));
            }
            (_, Some(path)) => {
                let place = Place { file: path.display().to_string().into(), line: 1 };
                let why =
                    format!("the {scheduler} scheduler is in use; to import this file, name it");
                ledger.add("<allocations>", "", &place).not_needed(why);
            }
            (_, None) => {}
        }
        Ok(scheduler)
    }

    /// Whether a key is another scheduler's.
    pub fn ignores(&self, key: &str) -> bool {
        let of_capacity =
            [capacity::PREFIX, capacity::PREEMPTION, "yarn.resourcemanager.scheduler.monitor."];
        !matches!(self, Self::Capacity) && of_capacity.iter().any(|prefix| key.starts_with(prefix))
            || !matches!(self, Self::Fair(_)) && key.starts_with(fair::PREFIX)
    }
}

impl fmt::Display for Scheduler {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Capacity => "capacity",
            Self::Fair(_) => "fair",
            Self::Fifo => "FIFO",
        })
    }
}
