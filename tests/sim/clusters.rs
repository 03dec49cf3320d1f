//! Node lists, and clusters sized to a trace.

use super::*;

#[test]
fn a_cluster_is_sized_to_the_average_load_and_the_largest_gang() {
    // 20 cores on average, at 70%, are 7.1 nodes of 4.
    let trace = "submit,duration,count,gang\n0,10,30,no\n10,10,10,no\n";
    check("t.csv --cpus 4", &[("t.csv", trace)], &[("nodes", 8.0), ("finished", 2.0)]);
    let gang = format!("{trace}0,0,41,yes\n");
    check("t.csv --cpus 4", &[("t.csv", &gang)], &[("nodes", 11.0), ("finished", 3.0)]);
}

#[test]
fn a_sized_cluster_has_what_every_task_needs() {
    let trace = "submit,duration,cpus,mem,gpus,gpu_model,label\n\
                 0,1,100,1G\n9,1,1,1T\n9,1,1,1G,16,A|B\n9,1,1,1G,0.5,,ssd\n";
    let figures = [("nodes", 3.0), ("cores", 300.0), ("gpus", 48.0), ("finished", 4.0)];
    check("t.csv", &[("t.csv", trace)], &figures);
}

#[test]
fn tasks_keep_to_labels_models_and_single_gpus() {
    let nodes =
        "Name;Count;CPUs;Mem;GPUs;Model;Label\nt;2;8;8G;1;T4;\nv;1;8;8G;2;V100;\ns;1;2;8G;;;ssd\n";
    let files = |trace| [("n.csv", nodes), ("t.csv", trace)];
    for (trace, makespan) in [
        ("submit,duration,count,gpus\n0,10,5,0.6\n", 20.0),
        ("submit,duration,count,gpus,gpu_model\n0,10,5,1,T4|P4\n", 30.0),
        ("submit,duration,count,label\n0,10,7,ssd\n", 40.0),
        ("submit,duration,count\n0,10,25\n", 20.0),
    ] {
        check(
            "t.csv --node-list n.csv",
            &files(trace),
            &[("nodes", 4.0), ("makespan_s", makespan)],
        );
    }
}

#[test]
fn a_topology_has_yarns_sizes_and_lends_labels_that_are_not_exclusive() {
    let nodes = r#"{ "rack": "r1", "nodes": [ { "node": "a" }, { "node": "b", "labels": "x" } ] }
        { "rack": "r2", "nodes": [ { "node": "c", "vcores": 2, "labels": "y(exclusive=false)" } ] }"#;
    let files = [("n.json", nodes), ("t.csv", "submit,duration,count\n0,10,36\n")];
    let figures = [("cores", 22.0), ("memory_mib", 30720.0), ("makespan_s", 30.0)];
    check("t.csv --node-list n.json", &files, &figures);
}

#[test]
fn a_bad_node_list_is_named_by_line() {
    for (nodes, cause) in [
        ("name,cpus\na,1\n", "n.csv:1: the header has no column mem"),
        ("name,cpus,mem\na,1,1G\na,1,1G\n", "n.csv:3: node \"a\" is also on line 2"),
        ("cpus,mem\n1,\n", "n.csv:2: a node needs CPU and memory"),
        ("cpus,mem,gpus\n1,1G,0.5\n", "n.csv:2: a node has a whole number of GPUs"),
        ("cpus,mem,count\n1,1G,1000001\n", "n.csv:2: count is \"1000001\""),
    ] {
        let files = [("n.csv", nodes), ("t.csv", "submit,duration\n0,1\n")];
        assert_refused("t.csv --node-list n.csv", &files, cause);
    }
}
