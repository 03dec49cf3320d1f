//! Configurations: the manager's rules hold in the simulator.

use super::*;

const FOUR: &str = "t.csv --config c.toml --nodes 4 --cpus 1";
const GUARANTEED: &str = "[queues.a]\n[queues.b]\nguarantee = \"50%\"\n";

#[track_caller]
fn check_with(config: &str, trace: &str, figures: &[(&str, f64)]) -> Value {
    check(FOUR, &[("c.toml", config), ("t.csv", trace)], figures)
}

#[test]
fn a_maximum_holds_and_what_it_can_never_allow_is_refused() {
    let trace = "submit,duration,count,gang,queue\n0,10,4,no,a\n0,10,3,yes,a\n0,1,1,no,b\n";
    let figures = [("makespan_s", 20.0), ("a/cpu_utilisation", 0.5), ("a/never_ran", 1.0)];
    let report = check_with("[queues.a]\nmaximum = \"50%\"\n", trace, &figures);
    let reasons = [(1, 3, "the maximum of queue root.a"), (1, 4, "no leaf queue is called \"b\"")];
    assert_reasons(&report, &reasons);
}

/// Checks a run in which b arrives at 10 and takes room from a for 10 seconds.
#[track_caller]
fn check_preemption(trace: &str, victims: f64) {
    for shards in [1, 4] {
        let args = format!("{FOUR} --shards {shards}");
        let report = report(&args, &[("c.toml", GUARANTEED), ("t.csv", trace)]);
        // The notice is 15 seconds, and the engine first gives ordinary turnover a chance.
        let wait = report["container_wait_p99_s"].as_f64().unwrap();
        assert!((15.0..=20.0).contains(&wait), "{report:#}");
        let figures = [
            ("a/preemptions", victims),
            ("a/containers", 4.0),
            ("makespan_s", 10.0 + wait + 10.0 + 100.0),
        ];
        assert_figures(&report, &figures);
        let lost_by_each = report["lost_core_s"].as_f64().unwrap() / victims;
        assert!((lost_by_each - (10.0 + wait)).abs() <= 1.0, "{report:#}");
    }
}

#[test]
fn a_preempted_task_starts_over() {
    check_preemption("submit,duration,count,queue\n0,100,4,a\n10,10,2,b\n", 2.0);
}

#[test]
fn a_gang_that_loses_one_container_starts_over_whole() {
    check_preemption("submit,duration,count,gang,queue\n0,100,4,yes,a\n10,10,1,no,b\n", 4.0);
}

#[test]
fn running_limits_hold_jobs_back() {
    // x's second and y's first both wait for 10. Then y, who has none running, goes first.
    let config = "[manager]\nuser_max_running = 1\n[queues.a]\nmax_running = 2\n";
    let trace = "submit,duration,user\n0,30,x\n0,10,z\n1,10,x\n2,5,y\n3,5,y\n";
    let figures = [("wait_median_s", 8.0), ("wait_max_s", 29.0), ("makespan_s", 40.0)];
    check_with(config, trace, &figures);
}

#[test]
fn users_take_turns_at_a_running_limit_only_where_they_share_the_queue() {
    // At 10 there is a place for x's third job, or for y's first, which came later.
    let trace = "submit,duration,user\n0,100,x\n0,10,x\n1,10,x\n2,50,y\n";
    for (setting, wait) in [("", 59.0), ("order = 'fifo'", 18.0), ("by_user = false", 18.0)] {
        let config = format!("[queues.a]\nmax_running = 2\n{setting}\n");
        check_with(&config, trace, &[("wait_max_s", wait)]);
    }
}

#[test]
fn priority_decides_who_is_next() {
    let trace = "submit,duration,count,priority\n0,10,4,0\n1,20,4,0\n2,5,4,-1\n";
    check_with(
        "[queues.a]\norder = \"fifo\"\n",
        trace,
        &[("wait_median_s", 8.0), ("wait_max_s", 14.0)],
    );
}

#[test]
fn a_job_ends_at_its_time_limit() {
    let trace = "submit,duration,count\n0,100,9\n1,5,1\n";
    let figures =
        [("timed_out", 1.0), ("finished", 1.0), ("containers", 5.0), ("makespan_s", 35.0)];
    check_with("[queues.a]\nmax_time = \"30s\"\n", trace, &figures);
}

#[test]
fn rules_place_jobs_by_the_traces_users_and_groups() {
    let config = "[[placement]]\nusers = [\"eve\"]\nreject = true\n\
                  [[placement]]\nqueue = \"{group}.{user}\"\ncreate = true\n[queues.ml]\ntemplate = {}\n";
    let trace = "submit,duration,user,group\n0,10,ann,ml\n0,5,bob,ml\n0,5,eve,ml\n";
    let figures =
        [("ml/jobs", 2.0), ("ml/cpu_utilisation", 0.375), ("ml.bob/cpu_utilisation", 0.125)];
    assert_reasons(&check_with(config, trace, &figures), &[(1, 4, "rule 1 rejects")]);
}

#[test]
fn a_traces_own_queues_may_have_any_names() {
    let trace = "submit,duration,queue\n0,1,web.\n0,1,.db\n0,1,a..b\n0,1,ml.long jobs\n";
    let names = ["web_/finished", "_db/finished", "a__b/finished", "ml.long_jobs/finished"];
    check_with("", trace, &names.map(|name| (name, 1.0)));
}

#[test]
fn an_accent_saved_apart_from_its_letter_names_the_same_queue() {
    let trace = "submit,duration,queue\n0,1,cafe\u{301}\n0,1,caf\u{e9}\n";
    for config in ["", "[queues.\"caf\u{e9}\"]\n[queues.other]\n"] {
        check_with(config, trace, &[("caf\u{e9}/finished", 2.0)]);
    }
}

#[test]
fn accents_saved_apart_match_between_a_trace_and_a_node_list() {
    let spellings = ["e\u{301}", "\u{e9}"];
    for (ours, theirs) in spellings.into_iter().flat_map(|a| spellings.map(|b| (a, b))) {
        let trace = format!("submit,duration,label,host\n0,1,{ours},{ours}\n0,1\n");
        let nodes = format!("name,cpus,mem,label\na,2,2G,{theirs}\n{theirs},2,2G,{theirs}\n");
        let config = "[manager]\nshared_labels = [\"\u{e9}\"]\n";
        let files = [("t.csv", &*trace), ("n.csv", &nodes), ("c.toml", config)];
        let figures = [("finished", 2.0), ("node_local", 1.0)];
        check("t.csv --node-list n.csv --config c.toml", &files, &figures);
    }
}

#[test]
fn configurations_are_compared_in_the_order_given() {
    let off = format!("[manager]\npreemption = false\n{GUARANTEED}");
    let trace = "submit,duration,count,queue\n0,100,4,a\n10,10,2,b\n";
    let files = [("c.toml", GUARANTEED), ("off.toml", &off), ("t.csv", trace)];
    let args = format!("{FOUR} --config off.toml");
    let runs = report(&args, &files);
    assert_eq!(runs[0], report(FOUR, &files));
    assert_eq!(runs[1]["config"], "off.toml");
    assert_figures(&runs[1], &[("b/wait_median_s", 90.0), ("preemptions", 0.0)]);
    let text = stdout(&args, &files);
    assert!(
        text.lines().any(|line| line.split_whitespace().eq(["preemptions", "2", "0"])),
        "{text}"
    );
}

#[test]
fn a_bad_configuration_is_named_by_line() {
    let files = [("c.toml", "[queues.a]\nweight = 0\n"), ("t.csv", "submit,duration\n0,1\n")];
    assert_refused(FOUR, &files, "c.toml:2");
}

#[test]
fn a_page_has_each_queue_s_usage_and_waits_for_each_configuration() {
    let dir = tempfile::TempDir::new().unwrap();
    let trace = "submit,duration,count,queue\n0,100,4,a\n0,100,2,b\n";
    let capped = "[queues.a]\nmaximum = \"25%\"\n[queues.b]\n";
    for (name, text) in [("t.csv", trace), ("c.toml", GUARANTEED), ("<b>.toml", capped)] {
        std::fs::write(dir.path().join(name), text).unwrap();
    }
    assert!(
        run_in(dir.path(), &format!("{FOUR} --config <b>.toml --html out.html")).status.success()
    );
    let html = std::fs::read_to_string(dir.path().join("out.html")).unwrap();
    assert!(!html.contains("<b>"));
    let data = html.split_once("id=\"report\">").unwrap().1.split_once("</script>").unwrap().0;
    let sections = &serde_json::from_str::<Value>(data).unwrap()["sections"];
    let values = |section: usize, config: usize| {
        let series = &sections[section]["charts"][config]["series"][0];
        assert_eq!(series["name"], "a");
        Vec::from_iter(
            series["points"].as_array().unwrap().iter().filter_map(|point| point[1].as_f64()),
        )
    };
    assert_eq!([values(0, 0)[10], values(0, 0)[150], values(0, 1)[150]], [0.5, 0.0, 0.25]);
    assert_eq!([values(2, 0), values(2, 1)], [vec![0.0, 100.0], vec![0.0, 100.0, 200.0, 300.0]]);
}
