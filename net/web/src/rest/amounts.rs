//! Amounts of resources, in whole cores and GPUs. `names` is the cluster's list, from its welcome.

use super::input::{Loose, Many};
use creel_hadoop::records::{MEMORY, NamedAmount, Resource, VCORES};
use creel_wire::Size;
use creel_wire::client::Total;
use serde::ser::SerializeStruct;
use serde::{Deserialize, Serialize, Serializer};

/// YARN's `ResourceInfo`.
#[derive(Clone, Default)]
pub(super) struct Amount(pub Resource);

impl Amount {
    /// What is taken, in which part of a core counts as one.
    pub fn used(total: Total, names: &[String]) -> Self {
        Self(Resource::used(total, names))
    }

    /// What could be taken, in which part of a core counts as none.
    pub fn room(total: Total, names: &[String]) -> Self {
        Self(Resource::total_room(total, names))
    }

    pub fn mb(&self) -> i64 {
        self.0.memory
    }

    pub fn cores(&self) -> i64 {
        self.0.virtual_cores.into()
    }

    /// As a map from each resource's name.
    pub fn entries(&self) -> Map {
        Map { entry: self.each().map(|(key, value)| Entry { key: key.into(), value }).collect() }
    }

    fn each(&self) -> impl Iterator<Item = (&str, i64)> {
        let named = self.0.named.iter().map(|named| (named.name.as_str(), named.value));
        [(MEMORY, self.mb()), (VCORES, self.cores())].into_iter().chain(named)
    }
}

#[derive(Default, Serialize)]
pub(super) struct Map {
    entry: Vec<Entry>,
}

#[derive(Serialize)]
struct Entry {
    key: String,
    value: i64,
}

impl Serialize for Amount {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        #[serde(rename_all = "camelCase")]
        struct Detail<'a> {
            maximum_allocation: i64,
            minimum_allocation: i64,
            name: &'a str,
            resource_type: &'a str,
            units: &'a str,
            value: i64,
        }
        #[derive(Serialize)]
        #[serde(rename_all = "camelCase")]
        struct Details<'a> {
            resource_information: Vec<Detail<'a>>,
        }
        let detail = |(name, value)| Detail {
            maximum_allocation: i64::MAX,
            minimum_allocation: 0,
            name,
            resource_type: "COUNTABLE",
            units: if name == MEMORY { "Mi" } else { "" },
            value,
        };
        let details = Details { resource_information: self.each().map(detail).collect() };
        let mut fields = to.serialize_struct("ResourceInfo", 3)?;
        fields.serialize_field("memory", &self.mb())?;
        fields.serialize_field("vCores", &self.cores())?;
        fields.serialize_field("resourceInformations", &details)?;
        fields.end()
    }
}

/// YARN's `ResourcesInfo`, with one partition. Creel keeps no sums but what is used.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Usages {
    resource_usages_by_partition: [Usage; 1],
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Usage {
    partition_name: &'static str,
    used: Amount,
    reserved: Amount,
    pending: Amount,
    am_used: Amount,
    am_limit: Amount,
    user_am_limit: Amount,
}

impl From<&Amount> for Usages {
    fn from(used: &Amount) -> Self {
        Self { resource_usages_by_partition: [Usage { used: used.clone(), ..Usage::default() }] }
    }
}

/// An amount in a request.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Asked {
    memory: Loose<i64>,
    v_cores: Option<Loose<i32>>,
    #[serde(default)]
    resource_informations: AskedDetails,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct AskedDetails {
    resource_information: Many<AskedDetail>,
}

#[derive(Debug, Deserialize)]
struct AskedDetail {
    name: String,
    value: Loose<i64>,
    #[serde(default)]
    units: String,
}

impl From<Asked> for Resource {
    fn from(asked: Asked) -> Self {
        let named = |AskedDetail { name, value, units }| NamedAmount {
            name,
            value: value.0,
            units,
            kind: 0,
        };
        let named = asked.resource_informations.resource_information.0.into_iter().map(named);
        let virtual_cores = asked.v_cores.map_or(1, |cores| cores.0);
        Self { memory: asked.memory.0, virtual_cores, named: named.collect() }
    }
}

pub(super) fn total(size: Size) -> Total {
    size.0.map(u64::from)
}

/// What is left of `whole`.
pub(super) fn rest(whole: Total, part: Total) -> Total {
    std::array::from_fn(|at| whole[at].saturating_sub(part[at]))
}
