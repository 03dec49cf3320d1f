//! MPI jobs: with a shell that speaks PMI, and with MPICH.

use crate::cluster::Cluster;
use crate::site::{Site, finish, sorted_numbers};

/// Over UCX's TCP, Debian's MPICH often hangs in `MPI_Finalize`, under its own `mpiexec` too.
const MPICH: &str = "run --mpi -n 4 --env UCX_TLS=self,posix --";
const PMI: &str = "pmi() { echo cmd=$* >&$PMI_FD; read reply <&$PMI_FD; }; pmi init pmi_version=1";

#[test]
fn ranks_on_two_nodes_exchange_values() {
    let cluster = Cluster::new(1, 2);
    let script = format!(
        "{PMI}; pmi put key=$PMI_RANK value=1$PMI_RANK; pmi barrier_in
         pmi get key=$(( (PMI_RANK + 1) % PMI_SIZE )); echo $PMI_RANK${{reply##*=}}; pmi finalize"
    );
    let run = |script: &str| {
        finish(cluster.command("run --mpi -n 4 -- bash -c").arg(script).spawn().unwrap())
    };
    assert_eq!(sorted_numbers(&run(&script).ok()), [11, 112, 213, 310]);
    run(&format!("[ $PMI_RANK = 2 ] && exit; {script}")).fails(1, &["waits for rank 2"]);
    run(&format!("{PMI}; pmi put key=a value={}", "x".repeat(5000))).fails(1, &["over 4096 bytes"]);
    cluster.creel("run --mpi -n 2 -- nonesuch").fails(127, &["cannot run"]);
    cluster.assert_idle();
}

#[test]
fn a_job_may_have_more_ranks_than_a_container_has_open_files() {
    let site = Site::new();
    let run = "ulimit -Sn 40; exec ./creel run --mpi -n 48 --cpus 0.01 --mem 16M -- bash -c \"$0\"";
    let script = format!("{PMI}; pmi barrier_in; pmi finalize; echo");
    let out = finish(site.program("sh").args(["-c", run, &script]).spawn().unwrap()).ok();
    assert_eq!(out.lines().count(), 48);
    site.await_no_process();
}

#[test]
#[ignore = "needs MPICH; run .ci/mpi"]
fn mpich_adds_up_four_ranks_on_two_nodes_and_a_death_ends_the_job_with_its_cause() {
    let cluster = Cluster::new(1, 2);
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/end_to_end/mpi.c");
    finish(cluster.program("mpicc.mpich").args([source, "-o", "sum"]).spawn().unwrap()).ok();
    let out = cluster.creel(&format!("{MPICH} ./sum")).ok();
    let mut lines = Vec::from_iter(out.lines().map(|line| line.rsplit_once(' ').unwrap()));
    lines.sort_unstable();
    let (sums, nodes): (Vec<_>, Vec<_>) = lines.into_iter().unzip();
    assert_eq!(sums, [0, 1, 2, 3].map(|rank| format!("{rank} of 4: 10")));
    assert!(nodes[0] == nodes[1] && nodes[1] != nodes[2] && nodes[2] == nodes[3], "{nodes:?}");

    for (how, code, words) in [
        ("die", 137, "task 2 exited with code 137"),
        ("abort", 42, "task 2 exited with code 42"),
        ("leave", 1, "rank 2 exited without calling MPI_Finalize"),
    ] {
        let ran = cluster.creel(&format!("{MPICH} ./sum 2 {how}"));
        assert!(ran.code == Some(code) && ran.err.contains(words), "{ran:?}");
    }
    cluster.assert_idle();
}
