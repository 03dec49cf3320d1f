//! The bundled master's process that an agent starts ahead of the next job.

use crate::cluster::Cluster;
use crate::site::{eventually, is_alive, signal};
use creel_wire::Size;
use creel_wire::client::{MasterSpec, Submit};
use rustix::process::Signal;

/// Runs a job, and gives the process that then waits.
fn understudy(cluster: &Cluster) -> u32 {
    cluster.run("", "true").ok();
    eventually("an understudy", || cluster.shell_masters(false).pop())
}

#[test]
fn it_is_the_next_jobs_master_and_ends_with_that_job() {
    let cluster = Cluster::new(1, 1);
    let waiting = understudy(&cluster);
    let id = cluster.hold("held", "", 1);
    assert_eq!(cluster.shell_masters(true), [waiting]);
    cluster.let_go("held");
    cluster.creel(&format!("wait {id}")).ok();
    assert!(!is_alive(waiting));
}

#[test]
fn its_death_costs_the_next_job_no_attempt() {
    let cluster = Cluster::new(1, 1);
    let waiting = understudy(&cluster);
    signal(waiting, Signal::KILL);
    eventually("its end", || (!is_alive(waiting)).then_some(()));
    assert_eq!(cluster.run("", "echo ran").ok(), "ran\n");
    assert_eq!(cluster.app("last").attempts.len(), 1);
}

#[test]
fn a_master_whose_launch_asks_for_more_still_gets_its_credentials() {
    let cluster = Cluster::new(1, 1);
    let mut launch = creel_agent::keeper::bundled_master();
    launch.env.push(("NAME".into(), "value".into()));
    let master = Some(MasterSpec { launch, size: Size::new(32, 0), ..MasterSpec::default() });
    cluster.client().call(Submit { master, ..Submit::default() }).unwrap();
    // Only a master that has registered can say this.
    cluster.creel("wait last").fails(125, &["cannot read the job"]);
}

#[test]
fn it_gives_way_to_tasks_that_need_its_keeper() {
    let cluster = Cluster::new(1, 1);
    let waiting = understudy(&cluster);
    let mut master = cluster.master();
    for _ in 0..2 {
        master.ask(crate::master::CORE);
        let grant = crate::master::granted(&mut master);
        let launch = crate::master::shell(&cluster, "echo $$ >>tasks; exec sleep 600");
        crate::master::start(&mut master, &launch, grant, None).unwrap();
    }
    cluster.await_pids("tasks", 2);
    assert!(!is_alive(waiting));
}
