//! The capacity scheduler's settings.

use crate::{capacity, import, refused, site};

#[test]
fn percentages_become_shares_of_the_cluster() {
    import(&[capacity(
        "root.queues=a, b
         root.a.capacity=40
         root.a.maximum-capacity=80
         root.a.queues=x,y
         root.a.x.capacity=12.5
         root.a.x.maximum-capacity=50
         root.a.x.user-limit-factor=2
         root.a.user-settings.j.doe.weight=1.5
         root.a.y.capacity=87.5
         root.a.y.maximum-capacity=25
         root.a.y.ordering-policy=fair
         root.b.capacity=60
         root.b.user-limit-factor=5
         root.b.state=stopped",
    )])
    .is(r#"
        [queues.a]
        weight = 40
        guarantee = "40%"
        maximum = "80%"
        [queues.a.x]
        weight = 12.5
        guarantee = "5%"
        maximum = "40%"
        user_maximum = "10%"
        users = { "j.doe" = { weight = 1.5, maximum = "15%" } }
        order = "fifo"
        by_user = true
        [queues.a.y]
        weight = 87.5
        guarantee = "20%"
        maximum = "20%"
        users = { "j.doe" = { weight = 1.5 } }
        order = "fair"
        by_user = false
        [queues.b]
        weight = 60
        guarantee = "60%"
        state = "stopped"
        order = "fifo"
        by_user = true"#)
    .says("y.capacity", "carried over", "lowered to the queue's maximum")
    .says("b.user-limit-factor", "not needed", "whole maximum");
}

#[test]
fn thirds_that_yarn_accepts_do_not_promise_over_the_whole() {
    let thirds =
        "root.queues=a,b,c\nroot.a.capacity=33.34\nroot.b.capacity=33.34\nroot.c.capacity=33.34";
    assert_eq!(import(&[capacity(thirds)]).text.matches(r#""33.333333%""#).count(), 3);
}

#[test]
fn limits_lifetimes_labels_and_priorities_are_carried() {
    import(&[
        site("cluster.max-application-priority=10\nscheduler.maximum-allocation-vcores=8"),
        capacity(
            "resource-calculator=org.apache.hadoop.yarn.util.resource.DominantResourceCalculator
             maximum-applications=500
             maximum-am-resource-percent=0.2
             user.max-parallel-apps=5
             user.ann.max-parallel-apps=9
             root.maximum-application-lifetime=86400
             root.disable_preemption=true
             root.queues=a,b
             root.a.capacity=[memory=2Gi,vcores=2,yarn.io/gpu=1]
             root.a.maximum-allocation-mb=1536
             root.a.default-application-priority=3
             root.a.default-application-lifetime=90
             root.a.accessible-node-labels=ssd,big
             root.a.accessible-node-labels.ssd.capacity=100
             root.a.default-node-label-expression=ssd
             root.b.capacity=[memory=6144,vcores=1]
             root.b.disable_preemption=false
             root.b.max-parallel-apps=4
             root.b.maximum-applications=40",
        ),
    ])
    .is(r#"
        manager = { max_apps = 500, user_max_running = 5, resources = ["gpu"] }
        users.ann.max_running = 9
        [queues]
        best_priority = -10
        max_container = { cpus = 8 }
        masters_share = "20%"
        max_time = "1d"
        [queues.a]
        weight = 25
        guarantee = { mem = "2G", cpus = 2, gpu = 1 }
        max_container = { mem = "1536M", cpus = 8 }
        default_priority = -3
        default_time = "90s"
        labels = ["ssd", "big"]
        default_label = "ssd"
        preemptable = false
        order = "fifo"
        by_user = true
        [queues.b]
        weight = 75
        guarantee = { mem = "6G", cpus = 1 }
        max_running = 4
        max_apps = 40
        order = "fifo"
        by_user = true"#)
    .says("ssd.capacity", "not supported", "all nodes");
}

#[test]
fn keys_of_no_queue_are_unknown_and_get_a_suggestion() {
    import(&[capacity(
        "root.queues=batch
         root.batch.capacity=100
         root.batch.maximum-capcity=50
         root.bacth.state=STOPPED
         batch.state=STOPPED
         root.user-limit-factor=2",
    )])
    .says("maximum-capcity", "unknown", "did you mean maximum-capacity?")
    .says("bacth.state", "unknown", "root.queues does not list bacth; did you mean batch?")
    .says("capacity.batch.state", "unknown", "yarn.scheduler.capacity.root.batch.state?")
    .says("root.user-limit-factor", "not needed", "YARN does not use it here");
}

#[test]
fn every_fault_is_named_with_its_line() {
    let faults = "root.queues=a,b
                  root.a.capacity=60
                  root.b.capacity=60
                  root.a.state=PAUSED
                  root.b.maximum-capacity=lots
                  queue-mappings=u:ann:nowhere,ann";
    refused(
        &[capacity(faults)],
        &[
            "scheduler.xml:2: yarn.scheduler.capacity.root.queues: the capacities of these queues add up to 120",
            "scheduler.xml:5: yarn.scheduler.capacity.root.a.state: \"PAUSED\" is not",
            "scheduler.xml:6: ",
            "\"ann\" is not u:USER:QUEUE",
            "names nowhere",
        ],
    );
}

#[test]
fn what_only_the_validator_refuses_is_traced_to_yarns_file() {
    let times = "root.queues=a
                 root.a.capacity=100
                 root.a.maximum-application-lifetime=60
                 root.a.default-application-lifetime=600";
    refused(&[capacity(times)], &["scheduler.xml:5: ", "above max_time"]);
    refused(&[capacity("root.queues=a&amp;b")], &["scheduler.xml:2: ", "letters, digits"]);
}
