//! Two agents that claim one name.

use super::*;
use creel_wire::Code;
use creel_wire::channel::{Channel, Stamp};
use creel_wire::report::Report;

fn rival() -> Join {
    Join { instance: 2, ..join("n") }
}

/// The holder of a name, and a rival that has been told to try again.
fn contest(served: &Served) -> [Peer<UnixStream>; 2] {
    let (mut holder, mut other) = (served.connect(Hello::Agent), served.connect(Hello::Agent));
    holder.call(join("n")).unwrap();
    for _ in 0..2 {
        assert_eq!(other.call(rival()).unwrap_err().code, Code::Unavailable);
    }
    [holder, other]
}

#[test]
fn a_rival_is_refused_once_the_holder_has_answered() {
    let served = Served::new(Topology::Flat);
    let ([mut holder, mut other], mut channel) = (contest(&served), Channel::new(0));
    assert!(channel.receive(Stamp::split(&holder.receive(Kind::Orders)).unwrap().0).unwrap());
    let mut beat = Vec::new();
    channel.beat(&mut beat, Kind::Report, |out| Report::default().write(out)).unwrap();
    holder.0.write_all(&beat).unwrap();
    holder.receive(Kind::Orders);
    assert_eq!(other.call(rival()).unwrap_err().code, Code::Invalid);
}

#[test]
fn a_rival_takes_the_name_once_the_holders_connection_has_ended() {
    let served = Served::new(Topology::Flat);
    let [holder, mut other] = contest(&served);
    drop(holder);
    let is_unsure =
        |answer: &Result<_, Error>| answer.as_ref().is_err_and(|why| why.code == Code::Unavailable);
    let mut answers = std::iter::repeat_with(|| other.call(rival())).take(100_000);
    assert!(!answers.find(|answer| !is_unsure(answer)).unwrap().unwrap().resumed);
}
