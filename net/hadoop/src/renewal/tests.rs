use super::ledger::Chore::{self, Cancel, Renew};
use super::ledger::{Ledger, Outcome};
use super::*;

fn token(renewer: &str, service: &str) -> Token {
    let identifier = [b"\0\x03ann", &[renewer.len() as u8][..], renewer.as_bytes()].concat();
    Token { identifier, password: b"secret".into(), kind: KIND.into(), service: service.into() }
}

fn held_by(apps: &[(u32, bool)]) -> Ledger {
    let mut ledger = Ledger::default();
    for &(app, keep) in apps {
        ledger.add(app, [token("creel", &format!("name-{app}"))], keep);
    }
    ledger
}

/// Does what is due with this outcome, and says what that was.
fn step(ledger: &mut Ledger, unfinished: &[u32], now_ms: u64, outcome: Outcome) -> Vec<Chore> {
    let due = ledger.due(unfinished, now_ms);
    due.iter().for_each(|(_, token, _)| ledger.record(token, outcome, now_ms));
    due.into_iter().map(|(chore, ..)| chore).collect()
}

#[test]
fn a_token_is_renewed_at_once_and_at_half_its_time_until_its_life_is_over() {
    let ledger = &mut held_by(&[(1, false)]);
    assert_eq!(step(ledger, &[1], 0, Outcome::Renewed(10_000)), [Renew]);
    assert_eq!(step(ledger, &[1], 4_999, Outcome::Over), []);
    assert_eq!(step(ledger, &[1], 5_000, Outcome::Failed), [Renew]);
    assert_eq!(step(ledger, &[1], 5_499, Outcome::Over), []);
    assert_eq!(step(ledger, &[1], 5_500, Outcome::Renewed(15_000)), [Renew]);
    assert_eq!(step(ledger, &[1], 11_000, Outcome::Renewed(15_000)), [Renew]);
    assert_eq!(step(ledger, &[1], 14_999, Outcome::Over), []);
    assert_eq!(step(ledger, &[], 15_000, Outcome::Over), []);
}

#[test]
fn a_shared_token_is_cancelled_after_its_last_holder_unless_one_said_not_to() {
    for (keep, chores) in [(false, &[Cancel][..]), (true, &[])] {
        let ledger = &mut held_by(&[(1, keep), (2, false)]);
        assert_eq!(step(ledger, &[1, 2], 0, Outcome::Renewed(10_000)), [Renew]);
        assert_eq!(step(ledger, &[2], 5_000, Outcome::Renewed(15_000)), [Renew]);
        assert_eq!(step(ledger, &[], 6_000, Outcome::Failed), chores);
        assert_eq!(step(ledger, &[], 7_000, Outcome::Over), chores);
        assert_eq!(step(ledger, &[], 8_000, Outcome::Over), []);
    }
}

#[test]
fn a_token_whose_password_was_never_proved_is_never_cancelled() {
    for outcome in [Outcome::Over, Outcome::Failed] {
        let ledger = &mut held_by(&[(1, false)]);
        assert_eq!(step(ledger, &[1], 0, outcome), [Renew]);
        assert_eq!(step(ledger, &[], 60_000, Outcome::Over), []);
    }
}

#[test]
fn a_payload_has_only_the_hdfs_tokens_that_name_a_renewer() {
    let mut credentials = Credentials::default();
    let other = Token { kind: "kms-dt".into(), ..token("creel", "c") };
    [token("creel", "a"), token("", "b"), other].into_iter().for_each(|it| credentials.add(it));
    let master =
        ContainerLaunchContext { tokens: Some(credentials.to_bytes()), ..Default::default() };
    let note = Note::read(&payload(&master, false).unwrap());
    assert_eq!((note.tokens, note.keep), (vec![token("creel", "a")], true));
    assert_eq!(payload(&ContainerLaunchContext::default(), true), Ok(Vec::new()));
}
