//! Containers that grow and shrink while they run.

use crate::cluster::Cluster;
use crate::master::{CORE, completed, granted, next, shell, start};
use creel_client::{Error, Event, Master};
use creel_wire::{ContainerNumber, Size};

on_one_shard_and_four! {
    growth_waits_for_room_and_a_shrink_frees_it,
    a_resize_that_can_never_be_is_refused,
}

fn running(cluster: &Cluster, master: &mut Master) -> ContainerNumber {
    master.ask(CORE);
    let grant = granted(master);
    start(master, &shell(cluster, "exec sleep 600"), grant, None).unwrap();
    grant.container_number()
}

/// A refusal may come as the reply or as the outcome.
fn resize(master: &mut Master, container: ContainerNumber, size: Size) -> Result<Size, String> {
    match master.resize(container, size) {
        Err(Error::Refused(why)) => Err(why.message),
        taken => {
            taken.unwrap();
            next!(master, Event::Resized(_, size) => size.map_err(|why| why.message))
        }
    }
}

fn growth_waits_for_room_and_a_shrink_frees_it(shards: u16) {
    let cluster = Cluster::new(shards, 1);
    let mut master = cluster.master();
    let container = running(&cluster, &mut master);
    cluster.hold("other", "--mem 64M", 1);
    let (large, small) = (Size::new(256, 2000), Size::new(64, 500));
    master.resize(container, large).unwrap();
    assert_eq!(cluster.app("1").used[..2], [128, 1000]);
    cluster.let_go("other");
    assert_eq!(
        next!(&mut master, Event::Resized(number, size) => (number, size)),
        (container, Ok(large))
    );
    let app = cluster.app("1");
    assert_eq!((app.containers, app.pending, &app.used[..2]), (1, 0, &[256, 2000][..]));

    cluster.hold("next", "--cpus 1.5 --mem 64M", 0);
    assert_eq!(resize(&mut master, container, small), Ok(small));
    // It starts only if the agent has heard of the shrink too.
    cluster.await_lines("next", 1);
    cluster.let_go("next");
    master.release(container);
    assert_eq!(completed(&mut master).0, container);
    cluster.assert_idle();
}

fn a_resize_that_can_never_be_is_refused(shards: u16) {
    let cluster = Cluster::with_flags(crate::site::Site::new(), shards, "--gpus 1");
    let mut master = cluster.master();
    let container = running(&cluster, &mut master);
    for (number, size, word) in [
        (container, Size::new(128, 3000), "2 cores"),
        (container, Size([128, 1000, 1000, 0, 0, 0, 0, 0]), "GPU"),
        (ContainerNumber(container.0 + 1), Size::new(64, 500), "container"),
    ] {
        let why = resize(&mut master, number, size).unwrap_err();
        assert!(why.contains(word), "{why}");
    }
    assert_eq!(cluster.app("1").used[..3], [128, 1000, 0]);
}
