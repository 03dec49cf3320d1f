//! Checking an allocate call, before any of it takes effect.

use super::messages::{AllocateRequest, BlacklistRequest, UpdateRequest};
use super::places::ANYWHERE;
use super::table::{Count, Key};
use crate::Exception;
use crate::records::{Resource, ResourceRequest};
use creel_wire::{AppId, ContainerNumber, Size};

pub const BAD_CALL: &str =
    "org.apache.hadoop.yarn.exceptions.InvalidApplicationMasterRequestException";
pub const BAD_ASK: &str = "org.apache.hadoop.yarn.exceptions.InvalidResourceRequestException";
pub const BAD_LABEL: &str =
    "org.apache.hadoop.yarn.exceptions.InvalidLabelResourceRequestException";
pub const BAD_BLACKLIST: &str =
    "org.apache.hadoop.yarn.exceptions.InvalidResourceBlacklistRequestException";
pub const BAD_RELEASE: &str = "org.apache.hadoop.yarn.exceptions.InvalidContainerReleaseException";

/// The rows in a table, and the names on a blacklist.
pub const MAX_ROWS: usize = 1 << 20;
const MAX_NAME_BYTES: usize = 512;
/// Masters count on YARN to round tiny sizes up: DistributedShell asks for 10 MiB.
const LEAST: Size = Size::new(128, 1000);
/// What no memory at all stands for, which is YARN's smallest container.
const UNSTATED_MIB: u32 = 1024;

/// How Hadoop's sizes become the cluster's.
#[derive(Debug)]
pub struct Sizing<'a> {
    pub resources: &'a [String],
    pub maximum: Size,
}

impl Sizing<'_> {
    pub fn size(&self, resource: &Resource) -> Result<Size, Exception> {
        let size = resource.native(self.resources);
        let mut size = size.map_err(|error| Exception::new(BAD_ASK, error.message))?;
        let mut least = LEAST;
        if size.memory_mib() == 0 {
            least.0[0] = UNSTATED_MIB;
        }
        for ((amount, least), most) in size.0.iter_mut().zip(least.0).zip(self.maximum.0) {
            // The maximum is nothing until a node has joined.
            *amount = (*amount).max(if most == 0 { least } else { least.min(most) });
        }
        Ok(size)
    }
}

/// A `*` row.
#[derive(Debug)]
pub struct Total {
    pub key: Key,
    pub count: Count,
    pub size: Size,
    pub label: Option<String>,
}

/// What a call is to do.
#[derive(Debug, Default)]
pub struct Checked {
    pub totals: Vec<Total>,
    pub places: Vec<(Key, String, Count)>,
    pub releases: Vec<ContainerNumber>,
    pub blacklist: BlacklistRequest,
    pub updates: Vec<UpdateRequest>,
    pub tracking_url: Option<String>,
}

impl Checked {
    pub fn new(call: AllocateRequest, app: AppId, sizing: &Sizing<'_>) -> Result<Self, Exception> {
        let AllocateRequest { blacklist, updates, .. } = call;
        if !call.scheduling_requests.is_empty() {
            let what = "A SchedulingRequest, in place of a ResourceRequest,";
            return Err(Exception::not_supported(what));
        }
        if blacklist.additions.iter().any(|name| name == ANYWHERE) {
            return Err(Exception::new(BAD_BLACKLIST, "a blacklist cannot have `*`"));
        }
        let tracking_url = page(call.tracking_url);
        let mut checked = Self { blacklist, updates, tracking_url, ..Self::default() };
        for id in call.releases {
            if id.attempt.application.native() != app {
                let message = format!("{app} cannot release a container of {}", id.attempt);
                return Err(Exception::new(BAD_RELEASE, message));
            }
            checked.releases.extend(id.native().ok().map(|id| id.number));
        }
        call.asks.into_iter().try_for_each(|row| checked.add(row, sizing))?;
        if checked.names().any(|name| name.len() > MAX_NAME_BYTES) {
            let message = format!("a host's or rack's name has at most {MAX_NAME_BYTES} bytes");
            return Err(Exception::new(BAD_ASK, message));
        }
        Ok(checked)
    }

    fn add(&mut self, row: ResourceRequest, sizing: &Sizing<'_>) -> Result<(), Exception> {
        let key = Key { priority: row.priority.priority, id: row.allocation_request_id };
        let count = Count { left: row.count.try_into().unwrap_or(0), is_open: row.relax_locality };
        if row.place != ANYWHERE {
            self.places.push((key, row.place, count));
        } else if count.left == 0 {
            // A master must be able to take back an ask that was refused.
            self.totals.push(Total { key, count, size: Size::default(), label: None });
        } else {
            let size = sizing.size(&row.capability)?;
            self.totals.push(Total { key, count, size, label: row.label });
        }
        Ok(())
    }

    /// The hosts and racks that it adds.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        let wanted = self.places.iter().filter(|(_, _, count)| count.left > 0);
        wanted.map(|(_, name, _)| name).chain(&self.blacklist.additions).map(String::as_str)
    }
}

/// A tracking URL, unless it is blank.
pub fn page(url: Option<String>) -> Option<String> {
    url.map(|url| url.trim().to_owned()).filter(|url| !url.is_empty())
}
