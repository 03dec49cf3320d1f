//! The small languages: amounts, times, ids, places, Kerberos' rules, PMI and `--each-line`.

use creel::fuzzing;
use creel_storage::{Place, archive};
use creel_trust::kerberos::{Principal, Rules};
use creel_wire::units::{self, MAX_AMOUNT};
use creel_wire::{AppId, ContainerId, User};

/// Good input is text in any of them.
pub fn check(bytes: &[u8]) -> bool {
    let Ok(text) = str::from_utf8(bytes) else { return false };
    crate::any(&[memory, cores, gpus, time, date, ids, user, place, kerberos, pmi, lines], text)
}

/// An amount is shown exactly, so it reads back as itself.
fn memory(text: &str) -> bool {
    let Ok(mib) = units::parse_memory(text) else { return false };
    assert!(mib > MAX_AMOUNT.into() || units::parse_memory(&units::memory(mib)) == Ok(mib));
    true
}

fn cores(text: &str) -> bool {
    let Ok(amount) = units::parse_cores(text) else { return false };
    let again = units::parse_cores(units::cores(amount).trim_end_matches(char::is_alphabetic));
    assert!(amount > MAX_AMOUNT.into() || again == Ok(amount));
    true
}

/// A container may ask for all that a node has.
fn gpus(text: &str) -> bool {
    let asked = units::parse_container_gpus(text);
    assert!(units::parse_node_gpus(text).ok().is_none_or(|offered| asked == Ok(offered)));
    asked.is_ok()
}

fn time(text: &str) -> bool {
    let Ok(time) = fuzzing::time(text) else { return false };
    let seconds = format!("{}.{:09}s", time.as_secs(), time.subsec_nanos());
    assert!(time.as_secs() > u32::MAX.into() || fuzzing::time(&seconds) == Ok(time));
    true
}

fn date(text: &str) -> bool {
    creel_hadoop::client::date_ms(text).is_ok()
}

/// An id has one spelling.
fn ids(text: &str) -> bool {
    let app = AppId::from_file_name(text.as_ref()).map(|app| app.to_string());
    let container = text.parse::<ContainerId>().ok().map(|id| id.to_string());
    let archive = archive::parse_name(text).inspect(|&(node, part)| {
        let again = archive::name(node, part);
        assert_eq!(archive::parse_name(&again), Some((archive::stem(node), part)));
    });
    app.or(container).inspect(|id| assert_eq!(id, text)).is_some() || archive.is_some()
}

/// A user's name reaches paths, lists and logs.
fn user(text: &str) -> bool {
    let is_user = User::checked(text).is_ok();
    let is_odd = |c: char| "/,*".contains(c) || c.is_whitespace() || c.is_control();
    assert!(!is_user || !text.contains(is_odd) && !text.starts_with('.'));
    is_user
}

/// A place is shown with no secret, and that is again a place.
fn place(text: &str) -> bool {
    let Ok(place) = Place::parse(text) else { return false };
    let again = Place::parse(place.to_string());
    match &place {
        Place::Folder(_) => return text.starts_with("file://"),
        Place::Web(_) => {
            let Ok(Place::Web(url)) = again else { panic!("{place} is not a URL") };
            assert_eq!((url.username(), url.password(), url.query()), ("", None, None));
        }
        _ => assert_eq!(again.ok().as_ref(), Some(&place)),
    }
    let _ = place.join("name");
    true
}

/// A principal, and then rules. Those that `creel import` writes one by one do as the whole did.
fn kerberos(text: &str) -> bool {
    let (name, rules) = text.split_once('\n').unwrap_or((text, ""));
    let Ok(principal) = name.parse::<Principal>() else { return false };
    assert_eq!(principal.to_string(), name);
    assert!(principal.fits(name));
    let Ok(rules) = rules.parse::<Rules>() else { return false };
    let again = Rules::from_iter(rules.texts().map(|rule| rule.parse::<Rules>().unwrap()));
    assert_eq!(again, rules);
    let mapped = rules.map(&principal, "EXAMPLE.COM").ok();
    assert_eq!(again.map(&principal, "EXAMPLE.COM").ok(), mapped);
    mapped.inspect(|it| assert!(!it.user.is_empty() && !it.user.contains(['/', '@']))).is_some()
}

/// Each line is a rank's digit and its message. Each answer is one line, to a rank that has asked.
fn pmi(text: &str) -> bool {
    const RANKS: usize = 3;
    let (mut exchange, mut owed) = (fuzzing::pmi(RANKS), [0; RANKS]);
    for line in text.split('\n') {
        let Some((&[digit], _)) = line.as_bytes().split_first_chunk() else { return false };
        let rank @ ..RANKS = usize::from(digit.wrapping_sub(b'0')) else { return false };
        owed[rank] += 1;
        for (rank, answer) in exchange(rank, &line[1..]) {
            assert!(answer.starts_with("cmd=") && !answer.contains('\n') && owed[rank] > 0);
            owed[rank] -= 1;
        }
    }
    true
}

/// Each line that is not blank reaches its task.
fn lines(text: &str) -> bool {
    // Deflate is slow to start, so only an input that asks for it pays.
    let Some(text) = text.strip_prefix("lines:") else { return false };
    let kept = text.lines().filter(|line| !line.trim().is_empty());
    let kept = Vec::from_iter(kept.map(|line| line.trim_end_matches(' ')));
    assert_eq!(fuzzing::task_lines(text), kept);
    true
}
