//! A cluster, and a shell that has sourced what `creel hadoop-conf` wrote for it.

use crate::separate::Separate;
use crate::site::{Ran, Site, signal};
use creel_hadoop::site::{Property, to_xml};
use creel_wire::client::{AppReport, GetApp};
use rustix::process::{Pid, Signal, kill_process_group};
use std::cell::Cell;
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::ops::{Deref, DerefMut};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

/// How long a job of a dozen JVMs may take on a busy machine.
const PATIENCE: Duration = Duration::from_secs(900);

fn installed(variable: &str) -> String {
    std::env::var(variable).unwrap_or_else(|_| panic!("{variable} is not set; run .ci/interop"))
}

/// A name node and a data node.
pub struct Hdfs {
    script: Child,
    /// Its clients' `HADOOP_CONF_DIR`.
    pub conf: PathBuf,
}

impl Hdfs {
    /// Each setting is `KEY=VALUE`.
    pub fn start(site: &Site, settings: &[String]) -> Self {
        let mut command = site.program(Path::new(env!("CARGO_MANIFEST_DIR")).join(".ci/hdfs"));
        command.env("CREEL_TEST_HADOOP", installed("CREEL_TEST_HADOOP"));
        let script = command.arg("hdfs").args(settings).stderr(Stdio::inherit()).spawn().unwrap();
        let mut hdfs = Self { script, conf: site.path("hdfs/conf") };
        let url = BufReader::new(hdfs.script.stdout.take().unwrap()).lines().next();
        assert!(url.is_some(), "HDFS did not start");
        hdfs
    }
}

impl Drop for Hdfs {
    fn drop(&mut self) {
        signal(self.script.id(), Signal::TERM);
        self.script.wait().unwrap();
    }
}

/// A manager that can be killed, and agents `n-1` and `n-2` that know only where Java is.
///
/// Scripts run in the site's folder. They have Hadoop's and Spark's tools on their path, and the
/// jars `$EXAMPLES` and `$SHELL_JAR`. `$JOBS` is this suite's folder of programs.
pub struct Hadoop<C: Deref<Target = Site> = Separate> {
    // First, since the site's folder goes with the cluster.
    hdfs: Option<Hdfs>,
    cluster: C,
    scripts: Cell<u32>,
}

impl<C: Deref<Target = Site>> Deref for Hadoop<C> {
    type Target = C;

    fn deref(&self) -> &C {
        &self.cluster
    }
}

impl<C: Deref<Target = Site>> DerefMut for Hadoop<C> {
    fn deref_mut(&mut self) -> &mut C {
        &mut self.cluster
    }
}

impl Hadoop {
    /// With `file://` as its file system.
    pub fn new() -> Self {
        Self::at(Site::new(), "", None)
    }

    pub fn with_hdfs() -> Self {
        let site = Site::new();
        let hdfs = Hdfs::start(&site, &[]);
        Self::at(site, "", Some(hdfs))
    }

    /// With a `creel.toml`. The site's variables go to the daemons and to scripts.
    pub fn at(site: Site, config: &str, hdfs: Option<Hdfs>) -> Self {
        Self::on(site, hdfs, |site| Separate::at(site, 1, config))
    }

    /// The application that was submitted last.
    pub fn last(&self) -> AppReport {
        self.client().call(GetApp { app: "last".into() }).unwrap()
    }
}

impl<C: Deref<Target = Site>> Hadoop<C> {
    /// On another kind of cluster.
    pub fn on(mut site: Site, hdfs: Option<Hdfs>, start: impl FnOnce(Site) -> C) -> Self {
        site.1.push(("JAVA_HOME", format!("{}/jdk", installed("CREEL_TEST_HADOOP"))));
        let hadoop = Self { hdfs, cluster: start(site), scripts: Cell::new(0) };
        let staging =
            Property::new("yarn.app.mapreduce.am.staging-dir", hadoop.path("staging").display());
        std::fs::create_dir(hadoop.path("conf")).unwrap();
        std::fs::write(hadoop.path("conf/mapred-site.xml"), to_xml("", &[staging])).unwrap();
        let mut command = hadoop.shell("./creel hadoop-conf conf");
        command.envs(hadoop.hdfs.iter().map(|hdfs| ("HADOOP_CONF_DIR", &hdfs.conf)));
        Ran::from(command.output().unwrap()).ok();
        hadoop
    }

    fn shell(&self, script: &str) -> Command {
        let [home, spark] = ["CREEL_TEST_HADOOP", "CREEL_TEST_SPARK"].map(installed);
        let path = format!("{home}/jdk/bin:{home}/bin:{spark}/bin:{}", installed("PATH"));
        let jar = |name| format!("{home}/share/hadoop/{name}-3.4.2.jar");
        let mut command = self.program("bash");
        command.args(["-e", "-o", "pipefail", "-c", script]).env("PATH", path);
        command.env("EXAMPLES", jar("mapreduce/hadoop-mapreduce-examples"));
        command.env("SHELL_JAR", jar("yarn/hadoop-yarn-applications-distributedshell"));
        command.env("JOBS", concat!(env!("CARGO_MANIFEST_DIR"), "/tests/interop/jobs"));
        command.env("PYSPARK_PYTHON", format!("{spark}/bin/python")).env("HADOOP_HOME", &home);
        // Java does not go by HOME, and jobs stage their files there.
        let options = format!("-Duser.home={}", self.path("").display());
        command.env("HADOOP_OPTS", &options).env("SPARK_SUBMIT_OPTS", options);
        command
    }

    /// Starts a bash script, which stops at its first failure.
    pub fn start(&self, script: &str) -> Script {
        let number = self.scripts.replace(self.scripts.get() + 1);
        let files = ["out", "err"].map(|end| self.path(format!("script-{number}.{end}")));
        let [out, err] = files.each_ref().map(|path| File::create(path).unwrap());
        let mut command = self.shell(&format!(". conf/env.sh\n{script}"));
        Script { child: command.stdout(out).stderr(err).process_group(0).spawn().unwrap(), files }
    }

    pub fn sh(&self, script: &str) -> Ran {
        self.start(script).finish()
    }
}

impl<C: Deref<Target = Site>> Drop for Hadoop<C> {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            return;
        }
        let files =
            ["--master --file syslog", "--master --file stderr", "--file stderr", "--stderr"];
        let logs = files.map(|which| format!("logs last --tail 40 {which}"));
        for args in logs.iter().map(String::as_str).chain(["logs last --master", "status last"]) {
            let Ran { out, err, .. } = self.creel(args);
            eprintln!("creel {args}:\n{out}{err}");
        }
    }
}

/// A script that is running. All its processes end with it.
pub struct Script {
    child: Child,
    files: [PathBuf; 2],
}

impl Script {
    /// What it has done so far.
    fn ran(&mut self) -> (bool, Ran) {
        let status = self.child.try_wait().unwrap();
        let read = |path| String::from_utf8_lossy(&std::fs::read(path).unwrap()).into_owned();
        let [out, err] = self.files.each_ref().map(read);
        (status.is_some(), Ran { code: status.and_then(|status| status.code()), out, err })
    }

    #[track_caller]
    fn watch<T>(&mut self, what: &str, mut found: impl FnMut(bool, &Ran) -> Option<T>) -> T {
        let start = Instant::now();
        loop {
            let (ended, ran) = self.ran();
            if let Some(found) = found(ended, &ran) {
                return found;
            }
            let Ran { out, err, .. } = ran;
            assert!(!ended && start.elapsed() < PATIENCE, "waited in vain for {what}:\n{out}{err}");
            std::thread::sleep(Duration::from_millis(100));
        }
    }

    /// Waits until `found` gives something, which must be before the script's end.
    #[track_caller]
    pub fn until<T>(&mut self, what: &str, mut found: impl FnMut(&Ran) -> Option<T>) -> T {
        self.watch(what, |_, ran| found(ran))
    }

    #[track_caller]
    pub fn finish(mut self) -> Ran {
        self.watch("the script's end", |ended, _| ended.then_some(()));
        let (_, ran) = self.ran();
        eprint!("{}", ran.err);
        ran
    }
}

impl Drop for Script {
    fn drop(&mut self) {
        if self.child.try_wait().unwrap().is_none() {
            kill_process_group(Pid::from_child(&self.child), Signal::KILL).unwrap();
            self.child.wait().unwrap();
        }
    }
}
