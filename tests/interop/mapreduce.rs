//! MapReduce's examples.

use crate::rig::Hadoop;
use crate::site::Site;
use rustix::process::Signal;
use std::collections::BTreeMap;
use std::fmt::Write;

/// What teravalidate reports of teragen's first million rows, wherever they were sorted.
const CHECKSUM: &str = "checksum\t7a27e2d0d55de\n";

/// Writes some files to the local folder `texts`, and gives wordcount's answer for them.
pub fn texts(hadoop: &Hadoop, files: u32) -> String {
    let (mut random, mut counts) = (fastrand::Rng::with_seed(7), BTreeMap::<_, u32>::new());
    std::fs::create_dir(hadoop.path("texts")).unwrap();
    for file in 0..files {
        let words = Vec::from_iter((0..20_000).map(|_| format!("w{}", random.u32(..500))));
        std::fs::write(hadoop.path(format!("texts/{file}")), words.join(" ")).unwrap();
        words.into_iter().for_each(|word| *counts.entry(word).or_default() += 1);
    }
    counts.iter().fold(String::new(), |mut text, (word, count)| {
        writeln!(text, "{word}\t{count}").unwrap();
        text
    })
}

/// `root` is a folder in the default file system.
pub fn wordcount(root: &str, options: &str) -> String {
    format!(
        "hadoop fs -put texts {root}/in
        yarn jar $EXAMPLES wordcount -Dmapreduce.job.reduces=2 {options} {root}/in {root}/counts >&2
        hadoop fs -cat {root}/counts/'part-*' | LC_ALL=C sort"
    )
}

fn terasort(hadoop: &Hadoop, root: &str, options: &str) {
    let report = hadoop.sh(&format!(
        "yarn jar $EXAMPLES teragen 1000000 {root}/rows >&2
        yarn jar $EXAMPLES terasort -Dmapreduce.job.reduces=3 {options} {root}/rows {root}/sorted >&2
        hadoop fs -test -s {root}/sorted/part-r-00002
        yarn jar $EXAMPLES teravalidate {root}/sorted {root}/report >&2
        hadoop fs -cat {root}/report/part-r-00000"
    ));
    assert_eq!(report.ok(), CHECKSUM);
    hadoop.assert_idle();
}

#[test]
#[ignore = "needs Hadoop; run .ci/interop"]
fn quick_wordcount_on_local_files() {
    let hadoop = Hadoop::new();
    let counts = texts(&hadoop, 2);
    assert_eq!(hadoop.sh(&wordcount("$PWD", "")).ok(), counts);
    hadoop.assert_idle();
}

#[test]
#[ignore = "needs Hadoop; run .ci/interop"]
fn wordcount_by_a_login_on_an_encrypted_cluster_from_an_oddly_named_folder() {
    let hadoop = Hadoop::at(Site::new(), "[manager]\ntls = true", None);
    let counts = texts(&hadoop, 2);
    let log_in = r#"./creel token new | sed 's|creel login|./creel login --dir away|' | sh
        ./creel hadoop-conf --dir away "it's \$a \"b\" & c"
        . ./it*/env.sh"#;
    assert_eq!(hadoop.sh(&format!("{log_in}\n{}", wordcount("$PWD", ""))).ok(), counts);
}

#[test]
#[ignore = "needs Hadoop; run .ci/interop"]
fn terasort_on_local_files() {
    // Without this it does not find its partition file, on YARN either.
    terasort(&Hadoop::new(), "$PWD", "-Dmapreduce.job.working.dir=$PWD/sorted");
}

#[test]
#[ignore = "needs Hadoop; run .ci/interop"]
fn wordcount_and_terasort_on_hdfs() {
    let hadoop = Hadoop::with_hdfs();
    let counts = texts(&hadoop, 3);
    assert_eq!(hadoop.sh(&wordcount("", "")).ok(), counts);
    terasort(&hadoop, "", "");
    assert!(hadoop.sh("hadoop fs -df").ok().contains("hdfs://"));
}

#[test]
#[ignore = "needs Hadoop; run .ci/interop"]
fn a_job_lives_through_the_managers_death() {
    let mut hadoop = Hadoop::new();
    let counts = texts(&hadoop, 6);
    // So that containers are held before it, and others must be asked for after it.
    let mut job = hadoop.start(&wordcount("$PWD", "-Dmapreduce.job.running.map.limit=2"));
    let has_progress = |line: &str| line.contains("% reduce ") && !line.contains("map 0%");
    job.until("a map to finish", |ran| ran.err.lines().any(has_progress).then_some(()));
    hadoop.end_manager(Signal::KILL);
    hadoop.start_manager();
    let ran = job.finish();
    assert!(ran.err.contains("Launched map tasks=6"), "a map ran twice: {ran:?}");
    assert_eq!(ran.ok(), counts);
    let logs = hadoop.creel("logs last --list").ok();
    assert!(logs.contains("container_e01_") && !logs.contains("_02_000001"), "{logs}");
    hadoop.assert_idle();
}
