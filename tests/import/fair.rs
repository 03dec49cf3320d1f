//! The fair scheduler's allocation file.

use crate::{fair, import, refused, site};

const REJECT: &str = r#"<queuePlacementPolicy><rule name="reject"/></queuePlacementPolicy>"#;

#[test]
fn queues_users_and_defaults_are_carried() {
    import(&[fair(
        r#"<queue name="a">
             <minResources>4096 MB 2 vcores</minResources>
             <maxResources>2048mb,8vcores</maxResources>
             <maxContainerAllocation>vcores=2, memory-mb=1024</maxContainerAllocation>
             <maxAMShare>-1.0f</maxAMShare>
             <allowPreemptionFrom>false</allowPreemptionFrom>
             <schedulingPolicy>fifo</schedulingPolicy>
           </queue>
           <queue name="users" type="parent">
             <weight>0</weight>
             <maxRunningApps>50</maxRunningApps>
             <maxResources>50% memory, 75% cpu</maxResources>
             <maxChildResources>yarn.io/gpu=2</maxChildResources>
           </queue>
           <user name="j.doe"><maxRunningApps>3</maxRunningApps></user>
           <userMaxAppsDefault>7</userMaxAppsDefault>
           <queueMaxAppsDefault>20</queueMaxAppsDefault>
           <queueMaxAMShareDefault>0.25</queueMaxAMShareDefault>
           <queuePlacementPolicy>
             <rule name="specified" create="false"/>
             <rule name="nestedUserQueue"><rule name="default" queue="users"/></rule>
           </queuePlacementPolicy>"#,
    )])
    .is(r#"
        manager = { user_max_running = 7, resources = ["gpu"] }
        users."j.doe".max_running = 3
        placement = [{ queue = "{requested}" }, { queue = "root.users.{user}", create = true }]
        [queues]
        masters_share = "25%"
        [queues.a]
        guarantee = { mem = "2G" }
        maximum = { mem = "2G", cpus = 8 }
        max_container = { mem = "1G", cpus = 2 }
        max_running = 20
        masters_share = "100%"
        preemptable = false
        order = "fifo"
        by_user = false
        [queues.users]
        weight = 0.001
        maximum = "50%"
        max_running = 50
        template = { maximum = { gpu = 2 }, max_running = 20, by_user = false }"#)
    .says("<minResources>", "carried over", "lowered to the queue's maximum")
    .says("users <maxResources>", "carried over", "the smallest");
}

#[test]
fn old_names_are_read_and_stray_elements_reported() {
    import(&[fair(&format!(
        r#"<pool name="a">
             <maxRunningJobs>4</maxRunningJobs>
             <weight>1</weight>
             <weight>2</weight>
             <wieght>3</wieght>
             <minMaps>5</minMaps>
             <userMaxJobsDefault>1</userMaxJobsDefault>
             <reservation/>
           </pool>
           <userMaxJobsDefault>6</userMaxJobsDefault>{REJECT}"#
    ))])
    .is("manager.user_max_running = 6
         placement = [{ reject = true }]
         queues.a = { weight = 2, max_running = 4, by_user = false }")
    .says("<weight>", "not needed", "fair-scheduler.xml:5 overrides it")
    .says("<wieght>", "unknown", "did you mean weight?")
    .says("<minMaps>", "not supported", "slots")
    .says("a <userMaxJobsDefault>", "unknown", "directly under <allocations>")
    .says("<reservation>", "not supported", "ahead of time");
}

#[test]
fn preempting_for_fair_shares_guarantees_them() {
    let queues = format!(
        r#"<defaultFairSharePreemptionTimeout>30</defaultFairSharePreemptionTimeout>
           <queue name="a"/>{REJECT}"#
    );
    let switches = "scheduler.fair.preemption=true\nscheduler.fair.waitTimeBeforeKill=20000";
    import(&[site(switches), fair(&queues)]).is(r#"
        manager = { preemption = true, preemption_notice = "20s" }
        placement = [{ reject = true }]
        queues.a = { guarantee = "weight", by_user = false }"#);
}

#[test]
fn every_fault_is_named_with_its_line() {
    let faults = r#"<queue name="a.b"/>
                    <queue name="p"><schedulingPolicy>fifo</schedulingPolicy>
                      <queue name="x"><minResources>987</minResources></queue></queue>
                    <defaultMinSharePreemptionTimeout>soon</defaultMinSharePreemptionTimeout>
                    <queuePlacementPolicy><rule name="group"/></queuePlacementPolicy>"#;
    refused(
        &[fair(faults)],
        &[
            "xml:2: <queue> root.a.b: a queue needs a name",
            "xml:3: root.p <schedulingPolicy>: only a leaf can be fifo",
            "xml:4: root.p.x <minResources>: \"987\" is not a size",
            "xml:5: <defaultMinSharePreemptionTimeout>: \"soon\" is not a whole number",
            "xml:6: <rule> group: a rule's name is one of",
        ],
    );
}
