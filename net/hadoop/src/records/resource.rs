//! Amounts of resources. `names` is always the cluster's list, from its welcome.
//!
//! Hadoop counts whole cores and GPUs, where Creel counts thousandths.

use creel_wire::client::Total;
use creel_wire::{Code, Error, Size};
use prost::Message;

pub const MEMORY: &str = "memory-mb";
pub const VCORES: &str = "vcores";
const GPU: &str = "gpu";
const WHOLE: u64 = 1000;

#[derive(Clone, PartialEq, Eq, Hash, Message)]
pub struct Resource {
    #[prost(int64, required, tag = "1")]
    pub memory: i64,
    #[prost(int32, required, tag = "2")]
    pub virtual_cores: i32,
    /// A caller repeats memory and cores here.
    #[prost(message, repeated, tag = "3")]
    pub named: Vec<NamedAmount>,
}

#[derive(Clone, PartialEq, Eq, Hash, Message)]
pub struct NamedAmount {
    #[prost(string, required, tag = "1")]
    pub name: String,
    #[prost(int64, required, tag = "2")]
    pub value: i64,
    #[prost(string, required, tag = "3")]
    pub units: String,
    /// Always 0, for countable.
    #[prost(int32, required, tag = "4")]
    pub kind: i32,
}

#[derive(Clone, PartialEq, Eq, Message)]
pub struct ResourceTypeInfo {
    #[prost(string, required, tag = "1")]
    pub name: String,
    #[prost(string, required, tag = "2")]
    pub units: String,
    /// Always 0, for countable.
    #[prost(int32, required, tag = "3")]
    pub kind: i32,
}

impl ResourceTypeInfo {
    /// Every resource of the cluster, memory and cores first.
    pub fn all(names: &[String]) -> Vec<Self> {
        let info = |name, units: &str| Self { name, units: units.into(), kind: 0 };
        let named = names.iter().map(|name| info(hadoop_name(name), ""));
        [info(MEMORY.into(), "Mi"), info(VCORES.into(), "")].into_iter().chain(named).collect()
    }
}

/// Creel's name for one of Hadoop's named resources: `gpu` for `yarn.io/gpu`.
pub fn native_resource_name(name: &str) -> String {
    name.rsplit('/').next().unwrap_or(name).replace('.', "_")
}

fn hadoop_name(name: &str) -> String {
    match name {
        GPU | "fpga" => format!("yarn.io/{name}"),
        _ => name.into(),
    }
}

/// How many of Creel's units of a named resource make one of Hadoop's.
fn scale(name: &str) -> u64 {
    if name == GPU { WHOLE } else { 1 }
}

impl Resource {
    /// What a container takes, in which part of a core counts as one.
    pub fn of(size: Size, names: &[String]) -> Self {
        Self::used(size.0.map(u64::from), names)
    }

    /// Likewise for several containers.
    pub fn used(total: Total, names: &[String]) -> Self {
        Self::rounded(total, names, u64::div_ceil)
    }

    /// A capacity, maximum or headroom, in which part of a core counts as none.
    pub fn room(size: Size, names: &[String]) -> Self {
        Self::total_room(size.0.map(u64::from), names)
    }

    /// Likewise for several nodes.
    pub fn total_room(total: Total, names: &[String]) -> Self {
        Self::rounded(total, names, u64::div_euclid)
    }

    fn rounded(total: Total, names: &[String], divide: fn(u64, u64) -> u64) -> Self {
        let [memory, millicores, named @ ..] = total;
        let long = |amount: u64| amount.try_into().unwrap_or(i64::MAX);
        // A client warns of each name that it has not been told of, so zeros stay out.
        let named = names.iter().zip(named).filter(|&(_, amount)| amount > 0);
        let entry = |(name, amount): (&String, u64)| NamedAmount {
            name: hadoop_name(name),
            value: long(divide(amount, scale(name))),
            ..NamedAmount::default()
        };
        Self {
            memory: long(memory),
            virtual_cores: divide(millicores, WHOLE).try_into().unwrap_or(i32::MAX),
            named: named.map(entry).collect(),
        }
    }

    /// As a size. It fails for an amount that is out of range, or of a resource that the cluster lacks.
    pub fn native(&self, names: &[String]) -> Result<Size, Error> {
        let mut size = Size::new(
            amount(MEMORY, self.memory, 1)?,
            amount(VCORES, self.virtual_cores.into(), WHOLE)?,
        );
        for NamedAmount { name, value, units, .. } in &self.named {
            if *value == 0 || [MEMORY, VCORES].contains(&name.as_str()) {
                continue;
            }
            let own = native_resource_name(name);
            let Some(at) = names.iter().position(|known| *known == own) else {
                return Err(invalid(format!("the cluster has no resource {name:?}")));
            };
            size.0[2 + at] = amount(name, *value, multiple(units)? * scale(&own))?;
        }
        Ok(size)
    }

    /// As a node's new capacity, in which a named resource that is left out stays as it was.
    pub fn in_place_of(&self, old: Size, names: &[String]) -> Result<Size, Error> {
        let mut size = self.native(names)?;
        let named = size.0.iter_mut().zip(old.0).skip(2);
        named.filter(|(new, _)| **new == 0).for_each(|(new, old)| *new = old);
        Ok(size)
    }
}

fn amount(name: &str, value: i64, scale: u64) -> Result<u32, Error> {
    u32::try_from(i128::from(value) * i128::from(scale)).map_err(|_| {
        invalid(format!("{name} must be from 0 to {}, not {value}", u64::from(u32::MAX) / scale))
    })
}

fn multiple(units: &str) -> Result<u64, Error> {
    let power = |all: [&str; 4]| all.iter().position(|&known| known == units).map(|at| at as u32);
    let decimal = power(["", "k", "M", "G"]).map(|power| 1000u64.pow(power));
    decimal
        .or(power(["", "Ki", "Mi", "Gi"]).map(|power| 1024u64.pow(power)))
        .ok_or_else(|| invalid(format!("a resource cannot be counted in units of {units:?}")))
}

fn invalid(message: String) -> Error {
    Error::new(Code::Invalid, message)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parts_of_a_core_or_gpu_round_to_the_safe_side() {
        let (names, size) = (["disk".into(), "gpu".into()], Size([64, 1500, 0, 500, 0, 0, 0, 0]));
        let taken = Resource::of(size, &names);
        assert_eq!((taken.named[0].name.as_str(), taken.named.len()), ("yarn.io/gpu", 1));
        assert_eq!(taken.native(&names), Ok(Size([64, 2000, 0, 1000, 0, 0, 0, 0])));
        assert_eq!(Resource::room(size, &names).native(&names), Ok(Size::new(64, 1000)));
    }

    #[test]
    fn what_no_size_can_hold_is_refused() {
        let named = |name: &str, value, units: &str| {
            let named =
                vec![NamedAmount { name: name.into(), value, units: units.into(), kind: 0 }];
            Resource { memory: 1, virtual_cores: 1, named }.native(&["disk".into()])
        };
        assert_eq!(named("a.b/disk", 2, "Ki").unwrap().0[2], 2048);
        assert_eq!(named("other", 0, ""), Ok(Size::new(1, 1000)));
        for (name, value, units) in [("other", 1, ""), ("disk", -1, ""), ("disk", 5, "G")] {
            assert_eq!(named(name, value, units).unwrap_err().code, Code::Invalid);
        }
        assert!(Resource { memory: -1, ..Resource::default() }.native(&[]).is_err());
    }
}
