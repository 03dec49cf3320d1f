use super::*;

const CSV: &str = "submit,duration,cpus,mem,count,job\n9,1.5,0.5,1.5G,3,a\n2,60,1,512M,1,b\n";
const SWF: &str = "; MaxNodes: 4\n; MaxProcs: 8\n; Queue: 1 batch jobs\n\
                   1 0 5 30 4 -1 100 8 -1 2049 1 7 2 -1 1 -1 -1 -1\n\
                   1 0 5 10 4 -1 100 8 -1 2049 2 7 2 -1 1 -1 -1 -1\n\
                   2 6 -1 -1 1 -1 -1 -1 -1 -1 5 7 2 -1 1 -1 -1 -1\n\
                   3 7 -1 0.5 -1 -1 -1 1 -1 -1 -1 -1 -1 -1 3 -1 -1 -1\n";
const SLS: &str = r#"{ "num.nodes": 6, "num.racks": 2 }
{ "job.start.ms": 1000, "job.queue.name": "a", "job.count": 2, "am.vcores": 2,
  "job.tasks": [
    { "container.start.ms": 1500, "container.end.ms": 4000, "container.host": "/r/n", "count": 3 },
    { "container.duration.ms": "200", "container.type": "reduce", "container.vcores": 2,
      "container.priority": 10, "container.request.delay": 500 } ] }"#;

fn parse(text: &str, format: Format) -> Result<Trace> {
    Trace::parse(text, format, Times::SubmitAndDuration, &mut Unused::new())
}

/// Each task's job, submit and duration in ms, count, MiB, and thousandths of cores and GPUs.
type Summary = (u32, u64, u64, u32, Option<u32>, u32, u32);

#[track_caller]
fn tasks(text: &str, format: Format) -> Vec<Summary> {
    let summary = |&Task { job, submit, duration, count, size, .. }: &Task| {
        (
            job,
            submit / 1000,
            duration / 1000,
            count,
            size.memory_mib,
            size.millicores,
            size.milligpus,
        )
    };
    parse(text, format).expect(text).tasks.iter().map(summary).collect()
}

#[track_caller]
fn assert_refused(text: &str, format: Format, expected: &str) {
    let message = format!("{:#}", parse(text, format).expect_err(text));
    assert!(message.starts_with(expected), "{message}");
}

#[test]
fn a_table_as_people_save_it_gives_the_same_tasks() {
    let expected =
        [(0, 9000, 1500, 3, Some(1536), 500, 0), (1, 2000, 60_000, 1, Some(512), 1000, 0)];
    for variant in [
        CSV.into(),
        CSV.replace(',', "\t"),
        CSV.replace(',', ";").replace('.', ","),
        CSV.replace(',', "\t").replace('.', ","),
        CSV.replace(',', ", "),
        CSV.replace(",3,", ",3.0E+00,").replace(",60,", ",6e1,"),
        CSV.replace("submit,duration", "Submit Time,Duration (s)"),
        CSV.replace('\n', "\n,,,\n\n"),
        CSV.replace(",3,", ",3.0,").replace(",60,", ",00:01:00,").replace(",1.5,", ",1500ms,"),
        CSV.replace("mem", "Memory (GiB)").replace("1.5G", "1.5").replace("512M", "0.5"),
        CSV.replace("\n9,", "\n1970-01-01 00:00:09,").replace("\n2,", "\n1970-01-01T01:00:02+01,"),
        format!("Jobs, by queue, second week\n\n{CSV}"),
    ] {
        assert_eq!(tasks(&variant, Format::Csv), expected, "{variant}");
    }
}

#[test]
fn a_batch_table_has_jobs_of_several_rows_and_memory_as_a_fraction() {
    let text = ",submit_time,duration,cpu,memory,job_id,instances_num\n\
                0,9,1,0.5,0.25,a,3\n1,2,1,1,0.5,b,1\n2,4,1,1,0.5,a,1\n";
    let found: Vec<_> = tasks(text, Format::Csv).iter().map(|t| (t.0, t.1, t.4.unwrap())).collect();
    assert_eq!(found, [(0, 9000, 64 << 10), (0, 4000, 128 << 10), (1, 2000, 128 << 10)]);
    assert_eq!(parse(text, Format::Csv).unwrap().jobs[0].submit, 4 * SECOND);
    assert_refused(&text.replace("0.5,b", "4096,b"), Format::Csv, "3: memory is a fraction of");
}

#[test]
fn a_pod_runs_from_its_scheduling_to_its_deletion() {
    let text = "cpu_milli,memory_mib,num_gpu,gpu_milli,creation_time,deletion_time,scheduled_time\n\
                6000,100,1,460,10,50,20\n500,0,2,1000,10,50,\n500,1,0,0,10,50,10\n";
    let expected = [
        (0, 10_000, 30_000, 1, Some(100), 6000, 460),
        (1, 10_000, 40_000, 1, Some(0), 500, 2000),
        (2, 10_000, 40_000, 1, Some(1), 500, 0),
    ];
    assert_eq!(tasks(text, Format::Csv), expected);
}

#[test]
fn a_bad_table_names_its_line_and_cause() {
    let semicolons = CSV.replace(',', ";");
    for (text, expected) in [
        (CSV.replace("duration", "length"), "1: the header has no column duration"),
        (CSV.replace("count", "cores"), "1: the header has cpus and cores"),
        (CSV.replace("512M", "512"), "3: mem is \"512\", but must be a size with a unit"),
        (CSV.replace("1.5,0.5", "1,5,0,5"), "2: the row has 8 cells, but the header has 6"),
        (CSV.replace("1,b", "1.5,b"), "3: count is \"1.5\""),
        (CSV.replace("1,b", "1.000,b"), "3: count is \"1.000\""),
        (CSV.replace("1,b", "100000000,b"), "3: a trace has at most 100000000 containers"),
        (CSV.replace(",1,b", ""), "3: the job's id is empty"),
        (CSV.replace("1,512M", "0,0"), "3: the task asks for no CPU"),
        (CSV.replace("\n2,60,1", "\n\n\n2,60,x"), "5: cpus is \"x\""),
        (CSV.replace("\n2,", "\n-2,"), "3: submit is \"-2\""),
        (CSV.replace("\n9,", "\n01/02/2024,"), "2: submit is \"01/02/2024\", but must be seconds"),
        (CSV.replace("\n2,", "\n2024-01-02,"), "3: submit is \"2024-01-02\", but must be like"),
        (format!("Title\n\n\n{}", CSV.replace("submit", "at")), "4: the header has no"),
        (semicolons.replace('.', ",").replace("\n2;", "\n2.000;"), "3: submit is \"2.000\", so"),
        (semicolons.replace("\n2;", "\n2,000;"), "3: submit is \"2,000\", so numbers have both"),
        ("submit;duration\n1;2\n1;1,500\n".into(), "3: duration is \"1,500\", where `,` could"),
        ("submit,duration\n1,\"1,500\"\n".into(), "2: duration is \"1,500\", where `,` could"),
        ("submit,duration,gpus\n1,1,1.5\n".into(), "2: 1.5 GPUs are neither"),
        ("submit,duration,gang\n1,1,maybe\n".into(), "2: gang is \"maybe\""),
        ("submit,end\n5,4\n".into(), "2: the task ends before it starts"),
        ("submit,duration,job,user\n1,1,j,a\n1,1,j,b\n".into(), "3: job \"j\" has another user"),
        ("name,submit,duration\na,1,1\nTotal:,1,1\n".into(), "3: the last row is a total"),
        ("1,2,3\n".into(), "1: there is no header"),
        (String::new(), "1: the file is empty"),
    ] {
        assert_refused(&text, Format::Csv, expected);
    }
}

#[test]
fn a_spreadsheets_days_are_not_taken_for_seconds() {
    let days = "submit,duration\n45293.375,1\n45304.5,1\n";
    assert_refused(days, Format::Csv, "1: the submit times could be seconds or a spreadsheet's");
    for seconds in [days.replace("submit", "Submit (s)"), format!("{days}0,1\n")] {
        assert_eq!(tasks(&seconds, Format::Csv)[0].1, 45_293_375);
    }
}

#[test]
fn a_log_has_gangs_and_names_and_says_what_it_skips() {
    let expected = [(0, 0, 30_000, 4, Some(3), 1000, 0), (1, 7000, 500, 1, None, 1000, 0)];
    assert_eq!(tasks(SWF, Format::Swf), expected);
    let trace = parse(SWF, Format::Swf).unwrap();
    assert!(trace.tasks[0].gang && !trace.tasks[1].gang);
    assert!(trace.words.iter().eq(["user7", "group2", "default"]));
    assert!(trace.queues.iter().eq(["batch", "queue3"]));
    assert_eq!(trace.origin, Origin::Cores(8));
    assert!(trace.skipped.values().eq(&[(1, 6)]));
}

#[test]
fn a_bad_log_names_its_line_and_cause() {
    for (text, expected) in [
        (SWF.replace("3 7 -1", "3 7"), "7: a job is 18 numbers"),
        (SWF.replace("0.5", "nan"), "7: field 4, the run time, is \"nan\""),
        (SWF.replace("3 7", "3 1e11"), "7: field 2, the submit time, is over"),
        (SWF.replace("30 4", "30 1.5"), "4: 1.5 is not a whole number of processors"),
        (SWF.replace("5 30", "5 -1").replace("0.5", "-1"), "4: no job can be replayed"),
        ("; nothing\n".into(), "1: the file has no job"),
    ] {
        assert_refused(&text, Format::Swf, expected);
    }
}

#[test]
fn sls_jobs_have_yarns_defaults() {
    let job =
        |job| [(job, 1000, 2500, 3, Some(1024), 1000, 0), (job, 1500, 200, 1, Some(1024), 2000, 0)];
    let listed = format!("[{}]", SLS.replacen('}', "},", 1));
    for text in [SLS, &listed] {
        assert_eq!(tasks(text, Format::Sls), [job(0), job(1)].concat());
    }
    let mut unused = Unused::new();
    let trace = Trace::parse(SLS, Format::Sls, Times::None, &mut unused).unwrap();
    let found: Vec<_> = trace.tasks.iter().map(|t| (t.line, t.priority, t.is_reduce)).collect();
    assert_eq!(found[..2], [(4, 20, false), (5, 10, true)]);
    assert_eq!(trace.origin, Origin::Sls { nodes: 6, racks: 2 });
    assert!(unused.iter().eq(["am.vcores"]));
}

#[test]
fn bad_sls_names_its_line_and_cause() {
    for (text, expected) in [
        (SLS.replace("10,", "-1,"), "6: container.priority is -1, but must be a whole number"),
        (SLS.replace("4000", "1000"), "4: the task ends before it starts"),
        (SLS.replace("duration", "length"), "5: the task needs container.duration.ms"),
        (SLS.replace("reduce", "sort"), "5: container.type is \"sort\""),
        (SLS.replace("job.start", "job.begin"), "2: job.start.ms is missing"),
        (SLS.replace("job.tasks", "tasks"), "2: job.tasks is missing"),
        (SLS.replace("t\": 2", "t\": 9000000"), "2: a trace has at most 10000000 tasks"),
        (SLS.replace("3 },", "3 }"), "5: this is not JSON"),
        (r#"{"rack": "r", "nodes": []}"#.into(), "1: this is a list of nodes"),
        ("[".repeat(100_000) + &"]".repeat(100_000), "1: this must be an object"),
    ] {
        assert_refused(&text, Format::Sls, expected);
    }
}
