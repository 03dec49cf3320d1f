//! One answer to Prometheus: values that have been read already, in families.

use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use creel_wire::{Histogram, units};
use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, NoLabelSet, prometheus_text};
use prometheus_client::metrics::MetricType;
use prometheus_client::registry::Registry;
use serde::Serialize;

/// Bounds are powers of four, in microseconds: from 4 µs to over an hour.
const BUCKETS: u32 = 16;

pub(super) type Labels = Vec<(&'static str, String)>;

#[derive(Debug)]
enum Value {
    Gauge(f64),
    Counter(f64),
    Histogram(Histogram),
}

#[derive(Debug)]
struct Family {
    name: String,
    help: String,
    series: Vec<(Labels, Value)>,
}

#[derive(Debug, Default)]
pub(super) struct Scrape(Vec<Family>);

/// A label whose value is a state's name, as the protocol spells it.
pub(super) fn named(label: &'static str, state: impl Serialize) -> Labels {
    let name = serde_json::to_value(state).unwrap_or_default();
    vec![(label, name.as_str().unwrap_or_default().into())]
}

impl Scrape {
    fn add(&mut self, name: &str, help: &str, labels: &[(&'static str, String)], value: Value) {
        let at = self.0.iter().position(|family| family.name == name).unwrap_or_else(|| {
            self.0.push(Family { name: name.into(), help: help.into(), series: Vec::new() });
            self.0.len() - 1
        });
        self.0[at].series.push((labels.into(), value));
    }

    pub fn gauge(&mut self, name: &str, help: &str, labels: &Labels, value: u64) {
        self.add(name, help, labels, Value::Gauge(value as f64));
    }

    /// Its name gains `_total`.
    pub fn counter(&mut self, name: &str, help: &str, labels: &Labels, value: f64) {
        self.add(name, help, labels, Value::Counter(value));
    }

    pub fn histogram(&mut self, name: &str, help: &str, labels: &Labels, value: &Histogram) {
        self.add(name, help, labels, Value::Histogram(value.clone()));
    }

    /// A size or a total, whose `resources` follow memory and CPU. `what` ends each help text.
    pub fn amounts(
        &mut self,
        (prefix, what): (&str, &str),
        labels: &Labels,
        amounts: &[u64],
        resources: &[String],
    ) {
        let mut add = |unit, noun, labels: &Labels, value| {
            let (name, help) = (format!("{prefix}_{unit}"), format!("{noun} {what}."));
            self.add(&name, &help, labels, Value::Gauge(value));
        };
        add("memory_bytes", "Memory", labels, amounts[0] as f64 * f64::from(1 << 20));
        add("cores", "Cores", labels, amounts[1] as f64 / 1000.0);
        for (name, &amount) in resources.iter().zip(&amounts[2..]) {
            let amount = if name == units::GPU { units::gpus(amount) } else { amount as f64 };
            let labels = [&labels[..], &[("resource", name.clone())]].concat();
            add("resources", "Other resources", &labels, amount);
        }
    }
}

/// Each bound in seconds, with the count between it and the one before.
fn buckets(histogram: &Histogram) -> Vec<(f64, u64)> {
    let mut fine = histogram.buckets().peekable();
    let bucket = |power| {
        // Times are rounded down, so one that reads as a bound has passed it.
        let bound = 4u64.pow(power);
        let counts = std::iter::from_fn(|| fine.next_if(|&(top, _)| top < bound));
        (bound as f64 / 1e6, counts.map(|(_, count)| count).sum())
    };
    (1..=BUCKETS).map(bucket).collect()
}

impl Collector for Scrape {
    fn encode(&self, mut encoder: DescriptorEncoder) -> std::fmt::Result {
        for Family { name, help, series } in &self.0 {
            let kind = match series[0].1 {
                Value::Gauge(_) => MetricType::Gauge,
                Value::Counter(_) => MetricType::Counter,
                Value::Histogram(_) => MetricType::Histogram,
            };
            let mut family = encoder.encode_descriptor(name, help, None, kind)?;
            for (labels, value) in series {
                let mut one = family.encode_family(labels)?;
                match value {
                    Value::Gauge(value) => one.encode_gauge(value)?,
                    Value::Counter(value) => {
                        one.encode_counter::<NoLabelSet, _, u64>(value, None)?
                    }
                    Value::Histogram(times) => {
                        let (sum, count) = (times.sum_us() as f64 / 1e6, times.count());
                        one.encode_histogram::<NoLabelSet>(sum, count, &buckets(times), None)?
                    }
                }
            }
        }
        Ok(())
    }
}

impl IntoResponse for Scrape {
    fn into_response(self) -> Response {
        let (mut registry, mut text) = (Registry::with_prefix("creel"), String::new());
        registry.register_collector(Box::new(self));
        prometheus_text::encode(&mut text, &registry).expect("a string takes any text");
        ([(CONTENT_TYPE, prometheus_text::CONTENT_TYPE)], text).into_response()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_falls_under_the_first_bound_that_it_cannot_have_passed() {
        let mut times = Histogram::default();
        [0, 3, 4, 1023, 1024, u64::MAX].into_iter().for_each(|us| times.record(us));
        let used = Vec::from_iter(buckets(&times).into_iter().filter(|&(_, count)| count > 0));
        assert_eq!(used, [(4e-6, 2), (16e-6, 1), (1024e-6, 1), (4096e-6, 1)]);
    }
}
