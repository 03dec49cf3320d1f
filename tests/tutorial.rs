//! The tutorial's master, on a real cluster. This program is that example when it has its arguments.

#[allow(dead_code, reason = "other tests use the rest")]
#[path = "end_to_end/cluster.rs"]
mod cluster;
#[path = "../net/client/examples/grow.rs"]
mod grow;
#[allow(dead_code, reason = "other tests use the rest")]
#[path = "end_to_end/site.rs"]
mod site;

const HOG: &str = "[ $MEMORY_MIB -ge 128 ] || { x=$(yes | head -c 100000000); sleep 600; }";

fn main() {
    if std::env::args().nth(1).is_some_and(|word| word == "master" || word.starts_with('/')) {
        return grow::main().unwrap();
    }
    let source = include_str!("../net/client/examples/grow.rs");
    let blocks = include_str!("../docs/tutorial.md").split("```rust\n").skip(1);
    let blocks = Vec::from_iter(blocks.map(|block| block.split("```").next().unwrap()));
    assert!(source.ends_with(&blocks.join("\n")), "the tutorial's code is not the example's");

    let cluster = cluster::Cluster::new(1, 1);
    let mut grow = cluster.program(std::env::current_exe().unwrap());
    let said = site::finish(grow.arg(cluster.dir()).arg(HOG).spawn().unwrap()).ok();
    assert!(said.ends_with("Succeeded: it ran in 128 MiB\n"), "{said}");
    cluster.assert_idle();
}
