//! Ids in paths. One that is malformed is a bad request, and one that names nothing is not found.

use crate::Failure;
use creel_hadoop::records::{self, ApplicationId, AttemptId};
use creel_wire::AppId;
use creel_wire::client::NodeContact;

/// The numbers after a prefix, with `_` before each.
fn numbers<const N: usize>(text: &str, prefix: &str) -> Option<[i64; N]> {
    let parts = text.strip_prefix(prefix)?.strip_prefix('_')?.split('_');
    let number =
        |part: &str| part.parse().ok().filter(|_| part.starts_with(|c: char| c.is_ascii_digit()));
    parts.map(number).collect::<Option<Vec<_>>>()?.try_into().ok()
}

fn attempt([cluster_timestamp, app, attempt]: [i64; 3]) -> Option<AttemptId> {
    let application = ApplicationId { id: app.try_into().ok()?, cluster_timestamp };
    Some(AttemptId { application, attempt: attempt.try_into().ok()? })
}

fn malformed(text: &str, example: &str) -> Failure {
    Failure::invalid(format!("{text:?} is not an id such as {example}"))
}

pub(crate) fn app_id(text: &str) -> Result<AppId, Failure> {
    let id = numbers(text, "application").and_then(|[cluster, app]| attempt([cluster, app, 0]));
    Ok(id.ok_or_else(|| malformed(text, "application_1799079600000_0001"))?.application.native())
}

pub(super) fn attempt_id(text: &str) -> Result<(AppId, u16), Failure> {
    let id = numbers(text, "appattempt").and_then(attempt);
    Ok(id.ok_or_else(|| malformed(text, "appattempt_1799079600000_0001_000001"))?.native()?)
}

/// A node's id, which is also its web address.
pub(super) fn node_id(node: &NodeContact) -> String {
    records::NodeId::from(node).to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_whole_id_names_an_application() {
        assert_eq!(app_id("application_17_2").unwrap(), AppId { cluster: 17, number: 2 });
        for bad in ["", "last", "2", "application_17", "application_17_+2", "application_1_2_3"] {
            assert_eq!(app_id(bad).unwrap_err().status, 400, "{bad}");
        }
    }
}
