//! Fetches from the manager's depot, which must not fail a task because that manager has ended.
//!
//! Such a fetch's failure is held back until it is known whose fault it was. If the manager speaks
//! again, the failure stands. If the node joins again first, the file is fetched again.

use super::cache::Outcome;
use super::entry::Place;
use std::collections::{BTreeMap, VecDeque};

/// The first may have left the manager before it ended.
const WORDS: u8 = 2;

#[derive(Debug, Default)]
pub struct Uploads {
    /// Each with whether the node has joined since it began.
    running: BTreeMap<Place, bool>,
    /// Each with how often the manager has spoken since.
    failed: Vec<(Place, Outcome, u8)>,
    settled: VecDeque<(Place, Outcome)>,
}

impl Uploads {
    pub fn handle_start(&mut self, place: Place) {
        self.running.insert(place, false);
    }

    /// Takes the end of any fetch, of an upload or not.
    pub fn handle_end(&mut self, place: Place, outcome: Outcome) {
        match (self.running.remove(&place), outcome) {
            (Some(true), Outcome::Failed(_)) => {
                self.settled.push_back((place, Outcome::Interrupted))
            }
            (Some(false), outcome @ Outcome::Failed(_)) => self.failed.push((place, outcome, 0)),
            (_, outcome) => self.settled.push_back((place, outcome)),
        }
    }

    /// Nobody waits for this fetch any longer.
    pub fn handle_abandon(&mut self, place: Place) {
        self.running.remove(&place);
        let failed = self.failed.extract_if(.., |failed| failed.0 == place);
        self.settled.extend(failed.map(|(place, outcome, _)| (place, outcome)));
    }

    pub fn handle_word(&mut self) {
        self.failed.iter_mut().for_each(|failed| failed.2 += 1);
        let proven = self.failed.extract_if(.., |failed| failed.2 >= WORDS);
        self.settled.extend(proven.map(|(place, outcome, _)| (place, outcome)));
    }

    /// Gives the fetches that are still under way.
    pub fn handle_join(&mut self) -> Vec<Place> {
        self.settled.extend(self.failed.drain(..).map(|failed| (failed.0, Outcome::Interrupted)));
        self.running.values_mut().for_each(|has_joined| *has_joined = true);
        self.running.keys().copied().collect()
    }

    pub fn poll_outcome(&mut self) -> Option<(Place, Outcome)> {
        self.settled.pop_front()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failure_stands_only_if_the_manager_has_outlived_it() {
        let [early, late, real] = [1, 2, 3].map(|number| Place { number, disk: 0 });
        let (mut uploads, failure) = (Uploads::default(), || Outcome::Failed("reset".into()));
        [early, late].into_iter().for_each(|place| uploads.handle_start(place));
        uploads.handle_end(early, failure());
        uploads.handle_word();
        assert!(uploads.poll_outcome().is_none());
        assert_eq!(uploads.handle_join(), [late]);
        uploads.handle_end(late, failure());
        uploads.handle_start(real);
        uploads.handle_end(real, failure());
        (0..WORDS).for_each(|_| uploads.handle_word());
        let outcomes = std::iter::from_fn(|| uploads.poll_outcome());
        let repeats = outcomes.map(|(place, it)| (place, matches!(it, Outcome::Interrupted)));
        assert_eq!(Vec::from_iter(repeats), [(early, true), (late, true), (real, false)]);
    }
}
