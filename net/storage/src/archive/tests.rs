use super::*;
use crate::{Store, Variables};
use creel_wire::ContainerNumber;
use creel_wire::logs::{LogName, Stream};
use std::io::Result;

fn archive(texts: &[Vec<u8>]) -> Vec<u8> {
    let mut writer = Writer::new(Vec::new()).unwrap();
    for (text, task) in texts.iter().zip(0..) {
        let (role, container) = (Role::Task(task), ContainerNumber(task));
        let mut log = LogInfo::new(LogName { role, container, stream: Stream::Stdout });
        log.hold(0..text.len() as u64);
        writer.append(text).unwrap();
        writer.end_log(log);
    }
    writer.finish(Summary { ending: Ending::Closed, warnings: Vec::new() }).unwrap()
}

fn text_of(bytes: &[u8], task: u64) -> Result<Vec<u8>> {
    let dir = tempfile::tempdir()?;
    std::fs::write(dir.path().join("a"), bytes)?;
    let store: &dyn Store = &*crate::open(dir.path(), &Variables::default())?;
    let reader = Reader::open(store, "a".into(), bytes.len() as u64)?;
    let [record] = &reader.records(store, Role::Task(task)..=Role::Task(task))?[..] else {
        panic!("task {task} has one log");
    };
    let (start, end) = (record.at, record.at + record.log.held_bytes());
    let blocks = start / BLOCK_BYTES..end.div_ceil(BLOCK_BYTES);
    let blocks = blocks.map(|index| reader.block(store, index as usize));
    let bytes = blocks.collect::<Result<Vec<_>>>()?.concat();
    Ok(bytes[(start % BLOCK_BYTES) as usize..][..(end - start) as usize].to_vec())
}

#[test]
fn any_log_comes_back_across_pages_and_blocks() {
    let mut texts: Vec<_> = (0..2000).map(|task| format!("task {task}\n").into_bytes()).collect();
    texts[700] = (0..3 * BLOCK_BYTES).map(|at| (at % 251) as u8).collect();
    let bytes = archive(&texts);
    assert!(bytes.len() < 100_000, "{} bytes", bytes.len());
    for task in [0, 511, 512, 700, 701, 1999] {
        assert!(text_of(&bytes, task).unwrap() == texts[task as usize], "task {task}");
    }
}

#[test]
fn damage_anywhere_is_an_error_or_harmless() {
    let bytes = archive(&[b"one line\n".to_vec()]);
    for at in 0..bytes.len() {
        let mut changed = bytes.clone();
        changed[at] ^= 0x21;
        assert!(text_of(&changed, 0).ok().is_none_or(|text| text == b"one line\n"), "byte {at}");
        assert!(text_of(&bytes[..at], 0).is_err(), "cut at {at}");
    }
}

#[test]
fn a_name_gives_back_its_node_and_part() {
    let part = Part { series: 17, number: 3 };
    assert_eq!(parse_name(&name("a.1.example", part)), Some(("a.1.example", part)));
    assert!(name(&"n".repeat(253), Part { series: u64::MAX, number: u32::MAX }).len() <= 255);
}
