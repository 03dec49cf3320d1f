//! Lists: their conditions, their pages, and what a large cluster's snapshot may and may not hide.

use super::*;
use creel_manager::QueueConfig;
use creel_wire::Code;
use creel_wire::admin::DrainNodes;
use creel_wire::client::{AppState, Kill, ListApps, ListNodes, ListQueues, NodeState, Submit};
use creel_wire::metrics::{GetHistory, GetTotals};
use creel_wire::profile::GetProfile;

type Client = Peer<UnixStream>;

fn numbers(client: &mut Client, list: ListApps) -> Vec<u32> {
    client.call(list).unwrap().iter().map(|app| app.id.number).collect()
}

fn submit_many(client: &mut Client, submit: Submit, count: usize) {
    (0..count).for_each(|_| client.send(submit.clone()));
    (0..count).for_each(|_| drop(client.reply::<Submit>().unwrap()));
}

fn texts<const N: usize>(texts: [&str; N]) -> Vec<String> {
    texts.map(String::from).into()
}

#[test]
fn each_condition_narrows_a_list() {
    let queues = ["root.ml", "root.ml.train", "root.web"].map(QueueConfig::new);
    let served = Served::with(Config { queues: queues.into(), shards: 2, ..config() });
    let client = &mut served.connect(Hello::Client);
    for (name, kind, queue, tag) in [
        ("Fit Überfast", "SPARK", "train", "Nightly"),
        ("fit slowly", "shell", "train", "adhoc"),
        ("serve", "shell", "web", "nightly"),
    ] {
        let (name, kind, queue) = (name.into(), kind.into(), Some(queue.into()));
        client.call(Submit { name, kind, queue, tags: texts([tag]), ..Submit::default() }).unwrap();
    }
    let killed = client.call(Kill::new("2")).unwrap();
    let (all, end) = (ListApps::default, killed.finished_ms.unwrap());
    let search = |words: &str| ListApps { search: words.into(), ..all() };
    for (list, expected) in [
        (all(), &[1, 2, 3][..]),
        (ListApps { newest_first: true, limit: Some(2), ..all() }, &[3, 2]),
        (ListApps { after: 1, before: Some(3), ..all() }, &[2]),
        (ListApps { after: 2, before: Some(2), ..all() }, &[]),
        (ListApps { after: u32::MAX, limit: Some(0), ..all() }, &[]),
        (ListApps { states: vec![AppState::Killed, AppState::Failed], ..all() }, &[2]),
        (ListApps { users: vec![killed.user.clone()], ..all() }, &[1, 2, 3]),
        (ListApps { users: texts(["somebody else"]), ..all() }, &[]),
        (ListApps { queues: texts(["ml"]), ..all() }, &[1, 2]),
        (ListApps { kinds: texts(["spark"]), ..all() }, &[1]),
        (ListApps { tags: texts(["NIGHTLY"]), ..all() }, &[1, 3]),
        (ListApps { name: "serve".into(), ..all() }, &[3]),
        (ListApps { name: "fit".into(), ..all() }, &[]),
        (ListApps { submitted_ms: Some([end + 1, u64::MAX]), ..all() }, &[]),
        (ListApps { finished_ms: Some([end, end]), ..all() }, &[2]),
        (search("FIT"), &[1, 2]),
        (search(" über  nightly root.ML "), &[1]),
        (search("_0003"), &[3]),
        (ListApps { limit: Some(1), ..search("shell") }, &[2]),
    ] {
        assert_eq!(numbers(client, list.clone()), expected, "{list:?}");
    }
    assert_eq!(client.call(search(&"a ".repeat(300))).unwrap_err().code, Code::Limit);
    assert_eq!(numbers(client, all()).len(), 3);
}

#[test]
fn long_reports_take_several_pages_either_way_round() {
    let served = Served::with(config());
    let client = &mut served.connect(Hello::Client);
    let (name, kind) = ("n".repeat(4000), "k".repeat(4000));
    (0..12).for_each(|_| {
        submit_many(
            client,
            Submit { name: name.clone(), kind: kind.clone(), ..Submit::default() },
            100,
        )
    });
    for newest_first in [false, true] {
        let mut list = Some(ListApps { newest_first, limit: Some(1150), ..ListApps::default() });
        let (mut pages, mut found) = (0, Vec::new());
        while let Some(this) = list {
            let page = client.call(this.clone()).unwrap();
            found.extend(page.iter().map(|app| app.id.number));
            (pages, list) = (pages + 1, this.next(&page));
        }
        let expected: Vec<_> =
            if newest_first { (51..=1200).rev().collect() } else { (1..=1150).collect() };
        assert_eq!((pages, found), (2, expected));
    }
}

#[test]
fn a_large_clusters_lists_show_their_callers_changes_at_once() {
    let served = Served::with(Config { shards: 2, ..config() });
    let (mut agent, client) = (served.connect(Hello::Agent), &mut served.connect(Hello::Client));
    for node in 0..3000 {
        agent.call(join(&format!("n{node}"))).unwrap();
    }
    // Each look is on a connection of its own, as a later command's would be.
    let look = || served.connect(Hello::Client);
    for count in 1..=20 {
        let app = client.call(Submit::default()).unwrap().app;
        assert_eq!(look().call(ListQueues {}).unwrap()[0].apps, 1);
        assert_eq!(look().call(GetTotals {}).unwrap().apps[&AppState::Accepted], 1);
        assert_eq!(numbers(&mut look(), ListApps::default()).len(), count);
        client.call(Kill::new(app.to_string())).unwrap();
        assert_eq!(look().call(ListQueues {}).unwrap()[0].apps, 0);
        assert_eq!(look().call(GetTotals {}).unwrap().ended[&AppState::Killed], count as u64);
        assert_eq!(look().call(ListApps::default()).unwrap()[count - 1].state, AppState::Killed);
    }
    let state = |name: &str| {
        let named = look().call(ListNodes::named(name)).unwrap();
        named.first().map(|node| node.contact.state)
    };
    assert_eq!(look().call(ListNodes::default()).unwrap().len(), 3000);
    let some = ListNodes { from: 0, names: texts(["n9", "absent", "n2", "n9"]) };
    let some = look().call(some).unwrap().into_iter().map(|node| node.contact.name);
    assert_eq!(Vec::from_iter(some), ["n2", "n9"]);
    let repeated = |count| look().call(ListNodes { from: 0, names: vec!["n2".into(); count] });
    assert_eq!(repeated(ListNodes::MAX_NAMES).unwrap().len(), 1);
    assert_eq!(repeated(ListNodes::MAX_NAMES + 1).unwrap_err().code, Code::Limit);
    client.call(DrainNodes { nodes: texts(["n7"]), ..DrainNodes::default() }).unwrap();
    assert_eq!([state("n7"), state("absent")], [Some(NodeState::Drained), None]);
    // A state is never out of date, whoever has changed it.
    let node = look().call(ListNodes { from: 8, names: Vec::new() }).unwrap().remove(0).contact;
    agent.call(creel_wire::agent::Leave { node: node.id }).unwrap();
    assert_eq!(state(&node.name), Some(NodeState::Shutdown));
}

#[test]
fn callers_who_wait_for_one_inquiry_are_all_answered() {
    let served = Served::with(Config { shards: 3, ..config() });
    submit_many(&mut served.connect(Hello::Client), Submit::default(), 200);
    let mut clients = Vec::from_iter((0..50).map(|_| served.connect(Hello::Client)));
    for (after, client) in (0..).step_by(4).zip(&mut clients) {
        client.send(ListApps { after, ..ListApps::default() });
        client.send(GetProfile {});
        client.send(GetHistory::default());
    }
    // Those who have hung up hold nobody back.
    let staying = Vec::from_iter(clients.into_iter().enumerate().filter(|(at, _)| at % 3 > 0));
    for (at, mut client) in staying {
        assert_eq!(client.reply::<ListApps>().unwrap().len(), 200 - 4 * at);
        let apps = client.reply::<GetProfile>().unwrap().into_iter().map(|it| it.depths.apps);
        assert_eq!(Vec::from_iter(apps), [66, 67, 67]);
        client.reply::<GetHistory>().unwrap();
    }
}
