//! Amounts as people write and read them. Sizes are binary, as in YARN and Slurm: `4G` is 4 GiB.

use crate::{Code, Error};

/// The most of one resource that a node or container can have.
pub const MAX_AMOUNT: u32 = i32::MAX as u32;

/// The name of the resource that is devices. People write `2` or `0.5`, and a size holds thousandths.
pub const GPU: &str = "gpu";
/// One whole GPU, in a size.
pub const WHOLE_GPU: u32 = 1000;
/// The most GPUs that a node can have.
pub const MAX_NODE_GPUS: u32 = 32;

/// Where a size holds GPUs, if the cluster has them. `names` are the named resources.
pub fn gpu_place(names: &[String]) -> Option<usize> {
    names.iter().position(|name| name == GPU).map(|named| named + 2)
}

/// Reads memory such as `512M`, `4G` or `1.5 GiB`, in MiB rounded up. A bare number is refused,
/// since YARN would take it for MiB and most other tools for bytes.
pub fn parse_memory(text: &str) -> Result<u64, Error> {
    let text = text.trim();
    let bytes = parse_size::Config::new().with_binary().parse_size(text).ok();
    bytes
        .filter(|&bytes| bytes == 0 || text.ends_with(char::is_alphabetic))
        .map(|bytes| bytes.div_ceil(1 << 20))
        .ok_or_else(|| invalid(format!("{text:?} is not a size with a unit, such as 512M or 4G")))
}

/// Reads cores such as `2` or `0.5`, in thousandths.
pub fn parse_cores(text: &str) -> Result<u64, Error> {
    thousandths(text, "cores")
}

/// Reads a sum of GPUs, such as a queue's `2.5`, in thousandths.
pub fn parse_gpus(text: &str) -> Result<u64, Error> {
    thousandths(text, "GPUs")
}

/// Reads a container's GPUs, in thousandths: whole devices, or a fraction of one.
pub fn parse_container_gpus(text: &str) -> Result<u32, Error> {
    let amount = within_a_node(parse_gpus(text)?)?;
    if amount < WHOLE_GPU || amount.is_multiple_of(WHOLE_GPU) {
        return Ok(amount);
    }
    Err(invalid(format!("{text:?} is neither whole GPUs nor a fraction of one, such as 2 or 0.5")))
}

/// Reads a node's GPUs, in thousandths: whole devices.
pub fn parse_node_gpus(text: &str) -> Result<u32, Error> {
    let amount = within_a_node(parse_gpus(text)?)?;
    if amount.is_multiple_of(WHOLE_GPU) {
        return Ok(amount);
    }
    Err(invalid(format!("{text:?} is not a whole number of GPUs, which a node must have")))
}

/// Reads an amount of a named resource as a size holds it: GPUs in thousandths, and others whole.
pub fn parse_named(name: &str, text: &str) -> Result<u64, Error> {
    if name == GPU {
        return parse_gpus(text);
    }
    text.trim().parse().map_err(|_| invalid(format!("{text:?} is not a whole number, such as 4")))
}

fn within_a_node(amount: u64) -> Result<u32, Error> {
    let fitting = u32::try_from(amount).ok().filter(|&amount| amount <= MAX_NODE_GPUS * WHOLE_GPU);
    fitting.ok_or_else(|| invalid(format!("a node can have at most {MAX_NODE_GPUS} GPUs")))
}

fn thousandths(text: &str, unit: &str) -> Result<u64, Error> {
    let number = text.trim().parse::<f64>().ok();
    number
        .filter(|&number| number == 0.0 || (0.001..1e15).contains(&number))
        .map(|number| (number * 1000.0).round() as u64)
        .ok_or_else(|| invalid(format!("{text:?} is not a number of {unit}, such as 2 or 0.5")))
}

fn invalid(message: String) -> Error {
    Error::new(Code::Invalid, message)
}

/// Memory for people. It is exact, so that two amounts that differ never read the same.
pub fn memory(mib: u64) -> String {
    match mib {
        1.. if mib.is_multiple_of(1 << 20) => format!("{} TiB", mib >> 20),
        1024.. if mib.is_multiple_of(256) => format!("{} GiB", mib as f64 / 1024.0),
        _ => format!("{mib} MiB"),
    }
}

/// The time as messages give it, in milliseconds since 1970.
pub fn now_ms() -> u64 {
    std::time::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as u64
}

/// CPU for people.
pub fn cores(millicores: u64) -> String {
    format!("{} core{}", millicores as f64 / 1000.0, if millicores == 1000 { "" } else { "s" })
}

/// GPUs as people count them, from thousandths.
pub fn gpus(amount: u64) -> f64 {
    amount as f64 / f64::from(WHOLE_GPU)
}

/// An amount of the resource at this place in a size. `names` are the named resources.
pub fn amount(resource: usize, amount: u64, names: &[String]) -> String {
    match resource {
        0 => memory(amount),
        1 => cores(amount),
        _ if names[resource - 2] == GPU => format!("{} {GPU}", gpus(amount)),
        _ => format!("{amount} {}", names[resource - 2]),
    }
}

/// A size or total for people, such as `4 GiB, 2 cores, 1 gpu`. `names` are the named resources.
pub fn describe<A: Into<u64> + Copy>(amounts: &[A], names: &[String]) -> String {
    let all = amounts.iter().map(|&amount| amount.into()).take(2 + names.len()).enumerate();
    let shown = all.filter(|&(resource, held)| resource < 2 || held > 0);
    shown.map(|(resource, held)| amount(resource, held, names)).collect::<Vec<_>>().join(", ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_are_binary_and_need_a_unit() {
        for (text, mib) in [("4G", 4096), ("4gb", 4096), (" 1.5 GiB", 1536), ("1k", 1), ("0", 0)] {
            assert_eq!(parse_memory(text), Ok(mib), "{text}");
        }
        for text in ["512", "", "-1G", "4 cores", "1,5G"] {
            assert!(parse_memory(text).is_err(), "{text}");
        }
    }

    #[test]
    fn cores_are_read_in_thousandths() {
        assert_eq!(parse_cores("0.5"), Ok(500));
        for text in ["-1", "nan", "inf", "0.0001", "two"] {
            assert!(parse_cores(text).is_err(), "{text}");
        }
    }

    #[test]
    fn gpus_are_whole_or_a_fraction_of_one() {
        for (text, container, node) in [
            ("2", Some(2000), Some(2000)),
            ("0.25", Some(250), None),
            ("1.5", None, None),
            ("32", Some(32_000), Some(32_000)),
            ("33", None, None),
            ("-1", None, None),
        ] {
            assert_eq!(parse_container_gpus(text).ok(), container, "{text}");
            assert_eq!(parse_node_gpus(text).ok(), node, "{text}");
        }
        assert_eq!((parse_named("gpu", "1.5"), parse_named("disk", "3")), (Ok(1500), Ok(3)));
        let names = ["disk".into(), "gpu".into()];
        assert_eq!(describe(&[0u32, 0, 500, 500], &names), "0 MiB, 0 cores, 500 disk, 0.5 gpu");
    }

    #[test]
    fn descriptions_are_exact() {
        assert_eq!(describe(&[1536u32, 1000, 2000], &["gpu".into()]), "1.5 GiB, 1 core, 2 gpu");
        assert_eq!(describe(&[1025u32, 500, 0], &["gpu".into()]), "1025 MiB, 0.5 cores");
    }
}
