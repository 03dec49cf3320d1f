use super::*;
use crate::keeper::CHUNK_BYTES;
use bytes::BytesMut;
use creel_wire::ContainerNumber;
use creel_wire::frame::{self, Kind};
use creel_wire::node::NodeNotice;

const APP: AppId = AppId { cluster: 5, number: 1 };
const READER: ConnId = ConnId(1);

fn logs(max_bytes: u64) -> (Logs, tempfile::TempDir) {
    let dir = tempfile::tempdir().unwrap();
    let layout = Layout(dir.path().into());
    crate::folder::create(&layout.app_logs(APP)).unwrap();
    (Logs::new(layout, max_bytes), dir)
}

fn begin(logs: &mut Logs, task: u64) -> ContainerId {
    let container = ContainerId { app: APP, number: ContainerNumber::new(1, task + 2) };
    logs.begin(container, Some(task), false);
    container
}

fn end(logs: &mut Logs, container: ContainerId) -> Exit {
    let mut exit = Exit { cause: Cause::Exited, code: 0, note: String::new() };
    logs.end(container, &mut exit);
    exit
}

/// All that is due, as `task:bytes`, with `.` after a stream's last.
fn drain(logs: &mut Logs) -> Vec<String> {
    let mut heard = Vec::new();
    while !logs.take_due().is_empty() {
        let mut out = Vec::new();
        logs.send(READER, &mut out).unwrap();
        assert!(out.len() < creel_wire::hub::SLOW_BACKLOG_BYTES);
        let mut input = BytesMut::from(&out[..]);
        while let Some(frame) = frame::decode(&mut input, usize::MAX).unwrap() {
            heard.push(if frame.kind == Kind::Output {
                let (head, bytes) = Output::split(&frame.body).unwrap();
                let text = str::from_utf8(bytes).unwrap();
                format!("{}:{text}{}", head.task, if head.last { "." } else { "" })
            } else {
                format!("{:?}", frame::read_cbor::<NodeNotice>(&frame.body).unwrap())
            });
        }
    }
    heard
}

#[test]
fn a_follower_gets_the_past_then_the_present_then_the_end() {
    let (mut logs, _dir) = logs(u64::MAX);
    let [a, b, silent] = [0, 1, 2].map(|task| begin(&mut logs, task));
    logs.append(a, Stream::Stdout, b"x");
    logs.read(READER, APP, &ReadLogs { follow: true, ..ReadLogs::default() });
    assert_eq!(drain(&mut logs), ["0:x"]);
    [a, b].into_iter().for_each(|container| logs.warn(container, "once".into()));
    logs.append(b, Stream::Stderr, b"y");
    [a, silent].into_iter().for_each(|container| drop(end(&mut logs, container)));
    logs.stop_following(READER);
    logs.append(b, Stream::Stderr, b"late");
    assert_eq!(drain(&mut logs), ["Warning(\"once\")", "1:y", "0:.", "LogsEnd"]);
    assert!(logs.readers.is_empty());
}

#[test]
fn a_long_log_is_sent_in_steps_and_can_be_filtered() {
    let (mut logs, _dir) = logs(u64::MAX);
    let [loud, quiet] = [0, 1].map(|task| begin(&mut logs, task));
    (0..40).for_each(|_| assert!(logs.append(loud, Stream::Stdout, &[b'x'; CHUNK_BYTES])));
    logs.append(quiet, Stream::Stdout, b"y");
    logs.read(READER, APP, &ReadLogs::default());
    assert_eq!(drain(&mut logs).concat().matches('x').count(), 40 * CHUNK_BYTES);
    logs.read(READER, APP, &ReadLogs { task: Some(1), ..ReadLogs::default() });
    assert_eq!(drain(&mut logs), ["1:y", "LogsEnd"]);
    logs.read(READER, APP, &ReadLogs { masters: true, ..ReadLogs::default() });
    assert_eq!(drain(&mut logs), ["LogsEnd"]);
}

#[test]
fn lost_output_fails_its_container_and_leaves_no_hole() {
    let (mut logs, _dir) = logs(100);
    let container = begin(&mut logs, 0);
    assert!(logs.append(container, Stream::Stdout, b"kept"));
    assert!(!logs.append(container, Stream::Stdout, &[b'x'; 100]));
    logs.append(container, Stream::Stdout, b"after");
    let exit = end(&mut logs, container);
    assert_eq!(exit.code, OUTPUT_LOST);
    logs.read(READER, APP, &ReadLogs::default());
    assert_eq!(
        drain(&mut logs),
        [&format!("Warning({:?})", exit.note), "0:kept", "0:.", "LogsEnd"]
    );
}

#[test]
fn a_damaged_log_is_an_error() {
    let (mut logs, _dir) = logs(u64::MAX);
    let container = begin(&mut logs, 0);
    logs.append(container, Stream::Stdout, b"x");
    std::fs::write(logs.layout.app_logs(APP).join("tasks.frames"), [0; 100]).unwrap();
    logs.read(READER, APP, &ReadLogs::default());
    assert!(logs.send(READER, &mut Vec::new()).unwrap_err().to_string().contains("damaged"));
}
