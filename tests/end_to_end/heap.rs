//! The pages that a manager's heap is made of.

use crate::separate::Separate;
use crate::site::eventually;
use creel_wire::client::Submit;
use procfs::process::Process;

#[test]
fn a_manager_has_huge_pages_only_once_its_heap_is_large() {
    let has_huge_pages = |pid| Process::new(pid as i32).unwrap().status().unwrap().thp_enabled;
    let cluster = Separate::new(1);
    let manager = cluster.pids()[0];
    assert_eq!(has_huge_pages(manager), Some(false));

    let mut client = cluster.client();
    for byte in 1..=12 {
        client
            .call(Submit { checkpoint: vec![byte; 4 << 20].into(), ..Submit::default() })
            .unwrap();
    }
    // It has no more than its parent allows.
    let allowed = has_huge_pages(std::process::id());
    eventually("huge pages", || (has_huge_pages(manager) == allowed).then_some(()));
}
