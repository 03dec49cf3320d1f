//! Amounts of the cluster: a percentage, or a table of resources.

use super::document::{Result, Setting};
use super::value;
use creel_manager::{Guarantee, Quota};
use creel_wire::{Size, units};

const QUOTA: &str = r#"a share such as "25%", or amounts such as { cpus = 8, mem = "32G" }"#;

pub fn quota<'a>(setting: &Setting<'a>, resources: &[String]) -> Result<Quota> {
    let Ok(mut table) = setting.table(QUOTA) else {
        return fraction(setting, QUOTA).map(Quota::Fraction);
    };
    if table.rest.is_empty() {
        return Err(setting.error(format!("it is empty; write {QUOTA}")));
    }
    let mut amounts = [None; Size::RESOURCES];
    let [memory, cores, named @ ..] = &mut amounts;
    table.read("mem", memory, value::parsed(value::MEMORY, units::parse_memory));
    table.read("cpus", cores, value::parsed(value::CORES, units::parse_cores));
    for (name, amount) in resources.iter().zip(named) {
        let parse = |text: &str| units::parse_named(name, text);
        table.read(name, amount, value::parsed("a number, such as 4", parse));
    }
    table.finish("resource (others need a place in the manager's `resources`)");
    Ok(Quota::Amounts(amounts))
}

pub fn guarantee(setting: &Setting, resources: &[String]) -> Result<Guarantee> {
    match setting.value.as_str() {
        Some(text) if text.trim().eq_ignore_ascii_case("weight") => Ok(Guarantee::ByWeight),
        _ => quota(setting, resources).map(Guarantee::Fixed),
    }
}

/// A percentage, as a fraction. A bare number is refused: `0.5` could be a half, or half of 1%.
pub fn fraction(setting: &Setting, example: &str) -> Result<f64> {
    let text = setting.scalar(example)?;
    let percent = text.trim().strip_suffix('%').and_then(|n| n.trim().parse::<f64>().ok());
    percent.map(|n| n / 100.0).ok_or_else(|| setting.error(format!("{text:?} is not {example}")))
}

/// A quota for people.
pub fn describe(quota: &Quota, resources: &[String]) -> String {
    match quota {
        Quota::Fraction(fraction) => format!("{}%", (fraction * 1e6).round() / 1e4),
        Quota::Amounts(amounts) => {
            let given = amounts.iter().enumerate().filter_map(|(r, amount)| Some((r, (*amount)?)));
            Vec::from_iter(given.map(|(r, amount)| units::amount(r, amount, resources))).join(", ")
        }
    }
}
