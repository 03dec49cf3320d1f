//! Amounts as people write and read them. Sizes are binary, as in YARN and Slurm: `4G` is 4 GiB.

use crate::{Code, Error};

/// The most of one resource that a node or container can have.
pub const MAX_AMOUNT: u32 = i32::MAX as u32;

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
    let cores = text.trim().parse::<f64>().ok();
    cores
        .filter(|&cores| cores == 0.0 || (0.001..1e15).contains(&cores))
        .map(|cores| (cores * 1000.0).round() as u64)
        .ok_or_else(|| invalid(format!("{text:?} is not a number of cores, such as 2 or 0.5")))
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

/// CPU for people.
pub fn cores(millicores: u64) -> String {
    format!("{} core{}", millicores as f64 / 1000.0, if millicores == 1000 { "" } else { "s" })
}

/// An amount of the resource at this place in a size. `names` are the named resources.
pub fn amount(resource: usize, amount: u64, names: &[String]) -> String {
    match resource {
        0 => memory(amount),
        1 => cores(amount),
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
    fn descriptions_are_exact() {
        assert_eq!(describe(&[1536u32, 1000, 2], &["gpu".into()]), "1.5 GiB, 1 core, 2 gpu");
        assert_eq!(describe(&[1025u32, 500, 0], &["gpu".into()]), "1025 MiB, 0.5 cores");
    }
}
