//! What the checks' results add up to. No I/O and no clock.

use super::Settings;
use std::time::{Duration, Instant};

/// How long past its timeout a check is given to report that itself.
const MARGIN: Duration = Duration::from_secs(1);
/// A longer problem is cut.
const MAX_PROBLEM_BYTES: usize = 400;

/// What a check is of.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Subject {
    /// Something that the node cannot do without.
    Node,
    /// The disk with this place in the node's list.
    Disk(usize),
}

#[derive(Debug)]
struct Check {
    name: String,
    subject: Subject,
    /// What is wrong, if anything; the outer `None` before its first result.
    problem: Option<Option<String>>,
    /// How many results in a row have gone against that.
    streak: u32,
    /// By when its next result must come. A hung disk gives none.
    due: Option<Instant>,
}

#[derive(Debug)]
pub struct Verdict {
    settings: Settings,
    checks: Vec<Check>,
}

impl Verdict {
    pub fn new(settings: Settings, checks: Vec<(String, Subject)>, now: Instant) -> Self {
        let due = now.checked_add(settings.timeout.saturating_add(MARGIN));
        let check = |(name, subject)| Check { name, subject, problem: None, streak: 0, due };
        Self { settings, checks: checks.into_iter().map(check).collect() }
    }

    /// Takes a check's result. The first counts at once, and later ones when enough agree.
    pub fn hear(&mut self, index: usize, mut problem: Option<String>, now: Instant) {
        let Settings { interval, timeout, sick_after, well_after, .. } = self.settings;
        let check = &mut self.checks[index];
        check.due = now.checked_add(interval.saturating_add(timeout).saturating_add(MARGIN));
        let agrees = check.problem.as_ref().is_none_or(|old| old.is_some() == problem.is_some());
        check.streak += 1;
        if agrees || check.streak >= if problem.is_some() { sick_after } else { well_after } {
            problem
                .iter_mut()
                .for_each(|text| text.truncate(text.floor_char_boundary(MAX_PROBLEM_BYTES)));
            (check.problem, check.streak) = (Some(problem), 0);
        }
    }

    /// Fails the checks that are overdue, and returns whether there were any.
    pub fn pass_time(&mut self, now: Instant) -> bool {
        let overdue = |&index: &usize| self.checks[index].due.is_some_and(|due| due <= now);
        let overdue = Vec::from_iter((0..self.checks.len()).filter(overdue));
        for &index in &overdue {
            self.hear(index, Some(format!("no answer within {:?}", self.settings.timeout)), now);
        }
        !overdue.is_empty()
    }

    pub fn deadline(&self) -> Option<Instant> {
        self.checks.iter().filter_map(|check| check.due).min()
    }

    /// Whether every check has had a result.
    pub fn is_known(&self) -> bool {
        self.checks.iter().all(|check| check.problem.is_some())
    }

    /// The disks that are fit for use.
    pub fn good_disks(&self) -> Vec<usize> {
        let good = self.checks.iter().filter(|check| check.problem == Some(None));
        good.filter_map(
            |check| if let Subject::Disk(disk) = check.subject { Some(disk) } else { None },
        )
        .collect()
    }

    /// Every bad check's problem, and whether they make the node sick. It goes on without some
    /// disks, while a quarter are good.
    pub fn problems(&self) -> (Vec<String>, bool) {
        let bad = || self.checks.iter().filter(|check| check.problem != Some(None));
        let disks = self.checks.iter().filter(|check| check.subject != Subject::Node).count();
        let is_sick = bad().any(|check| check.subject == Subject::Node)
            || self.good_disks().len() * 4 < disks;
        let describe = |check: &Check| {
            let problem = check.problem.as_ref().and_then(Option::as_deref);
            format!("{}: {}", check.name, problem.unwrap_or("its first check has yet to end"))
        };
        (bad().map(describe).collect(), is_sick)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn verdict(subjects: &[Subject], now: Instant) -> Verdict {
        let checks = subjects.iter().map(|&subject| ("it".to_string(), subject)).collect();
        Verdict::new(Settings::default(), checks, now)
    }

    #[test]
    fn a_flicker_changes_nothing() {
        let now = Instant::now();
        for (results, states) in [("+-+-+--+-+++", "wwwwwwsssssw"), ("-+++", "sssw")] {
            let mut verdict = verdict(&[Subject::Node], now);
            assert!(verdict.problems().1 && !verdict.is_known());
            let state = |result| {
                verdict.hear(0, (result == '-').then(|| "bad".into()), now);
                if verdict.problems().1 { 's' } else { 'w' }
            };
            assert_eq!(results.chars().map(state).collect::<String>(), states);
        }
    }

    #[test]
    fn a_node_goes_on_with_a_quarter_of_its_disks() {
        let now = Instant::now();
        for (disks, is_sick) in [(4, false), (5, true)] {
            let mut verdict = verdict(&Vec::from_iter((0..disks).map(Subject::Disk)), now);
            (0..disks).for_each(|disk| verdict.hear(disk, (disk != 2).then(|| "full".into()), now));
            assert_eq!((verdict.good_disks(), verdict.problems().1), (vec![2], is_sick));
        }
    }

    #[test]
    fn a_check_that_hangs_has_failed() {
        let mut verdict = verdict(&[Subject::Disk(0)], Instant::now());
        verdict.hear(0, None, Instant::now());
        for _ in 0..2 {
            assert!(!verdict.problems().1 && verdict.pass_time(verdict.deadline().unwrap()));
        }
        assert_eq!(verdict.problems(), (vec!["it: no answer within 60s".into()], true));
    }
}
