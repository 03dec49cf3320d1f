//! The writer's groups and reports.

use std::sync::mpsc::{Receiver, Sender, channel};

use creel_store::{Batch, Contents, Error, MemoryStore, Report, Store, Writer};

use crate::model::{contents, new_work, put};

/// Shows each commit to the test, which decides its result.
struct Gate(Sender<Batch>, Receiver<Result<(), Error>>);

impl Store for Gate {
    fn load(&mut self) -> Result<Contents, Error> {
        unreachable!("a writer does not load")
    }

    fn commit(&mut self, batch: &Batch) -> Result<(), Error> {
        self.0.send(batch.clone()).unwrap();
        self.1.recv().unwrap()
    }
}

fn spawn(store: impl Store + 'static) -> (Writer, Receiver<Report>) {
    let (sender, reports) = channel();
    (Writer::spawn(Box::new(store), move |report| sender.send(report).unwrap()).unwrap(), reports)
}

/// Sends `batches`, numbered from 1, during a commit of number 0. Then expects each of `commits`,
/// answers it, and returns the reports about them.
fn play(batches: Vec<Batch>, commits: Vec<(Batch, Result<(), Error>)>) -> Vec<Report> {
    let (show, shown) = channel();
    let (answer, answers) = channel();
    let (writer, reports) = spawn(Gate(show, answers));
    let answer = answer; // Dropped before the writer, so that a failed test does not hang.
    writer.send(0, Batch::new());
    shown.recv().unwrap();
    (1..).zip(batches).for_each(|(number, batch)| writer.send(number, batch));
    answer.send(Ok(())).unwrap();
    for (expected, result) in commits {
        assert_eq!(shown.recv().unwrap(), expected);
        answer.send(result).unwrap();
    }
    drop((answer, writer));
    reports.iter().skip(1).collect()
}

fn full() -> Error {
    Error::Full { place: "here".into(), cause: "no space".into() }
}

#[test]
fn what_arrives_during_a_commit_is_one_group_in_which_the_last_change_wins() {
    let batches = vec![put("a", "1"), put("b", "1"), put("a", "2").delete("b").clone()];
    assert_eq!(
        play(batches, vec![(put("a", "2").delete("b").clone(), Ok(()))]),
        [Report::Durable(3)]
    );
}

#[test]
fn only_new_work_is_refused_and_the_rest_waits_for_room() {
    let batches = vec![put("a", "1"), new_work("a", "2"), put("b", "3")];
    let rest = put("a", "1").put("b", "3").clone();
    let commits = vec![
        (new_work("a", "2").put("b", "3").clone(), Err(full())),
        (rest.clone(), Err(full())),
        (rest, Ok(())),
    ];
    assert_eq!(play(batches, commits), [Report::Refused(2, full()), Report::Durable(3)]);
}

#[test]
fn a_fenced_writer_stops_and_stores_nothing() {
    let old = MemoryStore::new();
    let mut new = old.take_over();
    let (writer, reports) = spawn(old);
    (1..4).for_each(|number| writer.send(number, put("a", "1")));
    assert!(matches!(
        reports.iter().collect::<Vec<_>>()[..],
        [Report::Stopped(Error::Fenced { .. })]
    ));
    assert_eq!(new.load().unwrap(), contents(&[]));
}

#[test]
fn dropping_a_writer_stores_what_was_sent() {
    let mut store = MemoryStore::new();
    let (writer, reports) = spawn(store.clone());
    (0..1000).for_each(|number| writer.send(number, put("a", number.to_string())));
    drop(writer);
    assert_eq!(reports.iter().last(), Some(Report::Durable(999)));
    assert_eq!(store.load().unwrap(), contents(&[("a", "999")]));
}
