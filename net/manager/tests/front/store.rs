//! A manager whose store fills up or fails.

use super::config;
use creel_client::{Client, Error};
use creel_manager::{Config, Manager};
use creel_store::MemoryStore;
use creel_wire::client::{AppState, Submit};
use tempfile::TempDir;

fn start(store: &MemoryStore) -> (TempDir, Manager, Client) {
    let dir = TempDir::new().unwrap();
    let config = Config { dir: dir.path().into(), ..config() };
    let manager = Manager::start_on(config, Box::new(store.clone()), "memory").unwrap();
    let client = Client::connect(dir.path()).unwrap();
    (dir, manager, client)
}

#[test]
fn a_full_store_refuses_submissions_and_still_reports() {
    let store = MemoryStore::new();
    let (dir, _manager, mut client) = start(&store);
    (0..2).for_each(|_| _ = client.call(Submit::default()).unwrap());
    store.set_full(true);
    assert!(client.call(Submit::default()).unwrap_err().to_string().contains("no room"));
    assert_eq!(client.kill("1").unwrap().state, AppState::Killed);

    let full = creel_store::Error::Full { place: "memory".into(), cause: "no reserve".into() };
    store.set_fault(Some(full));
    let kill = client.send(creel_wire::client::Kill::new("2")).unwrap();
    client.next_change(Some(std::time::Duration::ZERO)).unwrap();
    let mut other = Client::connect(dir.path()).unwrap();
    while other.apps().unwrap()[1].state != AppState::Finishing {}
    assert!(other.call(Submit::default()).unwrap_err().to_string().contains("no reserve"));
    store.set_fault(None);
    assert_eq!(client.receive(kill).unwrap().state, AppState::Killed);
}

#[test]
fn a_fenced_manager_acknowledges_nothing_and_stops_with_the_cause() {
    let store = MemoryStore::new();
    let (_dir, manager, mut client) = start(&store);
    let _next = store.take_over();
    assert!(matches!(client.call(Submit::default()), Err(Error::Disconnected(_))));
    assert!(matches!(manager.join(), Err(creel_store::Error::Fenced { .. })));
}
