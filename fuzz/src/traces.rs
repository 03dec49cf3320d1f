//! The traces and lists of nodes of `creel sim`, and the replay of those that are small.

use crate::folder;
use creel::fuzzing::{Outcome, simulate};
use std::ffi::OsString;

const TRACES: [&str; 4] = ["trace.swf", "trace.json", "trace.csv", "trace.csv.gz"];
const OPTIONS: [(&str, &str); 3] =
    [("--node-list", "nodes.csv"), ("--node-list", "nodes.json"), ("--config", "creel.toml")];
/// The most nodes, and the most containers, that are worth the time of a replay.
const MOST: u64 = 300;

/// Good input is a folder with a trace that is replayed, and perhaps nodes and a configuration.
pub fn check(bytes: &[u8]) -> bool {
    !is_huge(bytes)
        && folder::with(bytes, |folder| {
            let find = |name| Some(folder.join(name)).filter(|path| path.exists());
            let Some(trace) = TRACES.into_iter().find_map(find) else { return false };
            let mut words = vec![OsString::from(trace)];
            for (option, name) in OPTIONS {
                words.extend(find(name).into_iter().flat_map(|path| [option.into(), path.into()]));
            }
            simulate(words, MOST).is_some_and(|Outcome { audit, jobs, ended }| {
                assert_eq!(audit, "clean");
                assert_eq!(jobs, ended, "not every job has finished, timed out or never run");
                true
            })
        })
}

/// A few bytes may rightly ask for millions of copies of a job, which fill more than a fuzzer's memory.
fn is_huge(bytes: &[u8]) -> bool {
    String::from_utf8_lossy(bytes).split("job.count").skip(1).any(|rest| {
        let value = rest.split([',', '}']).next().unwrap_or_default();
        value.bytes().filter(u8::is_ascii_digit).count() > 3 || value.contains(['e', 'E'])
    })
}
