//! `creel hadoop-conf`, and the view of logs that its files lead to. None of this needs Java.

#[expect(dead_code, reason = "this suite uses a part of it")]
#[path = "end_to_end/cluster.rs"]
mod cluster;
#[expect(dead_code, reason = "this suite uses a part of it")]
#[path = "end_to_end/site.rs"]
mod site;

use cluster::Cluster;
use creel_hadoop::credentials::Credentials;
use serde_json::Value;
use site::{Ran, Site};
use std::fs;
use std::os::unix::fs::PermissionsExt;

const ENCRYPTED_OUTPUT: &str = "mapreduce.job.encrypted-intermediate-data";

fn write(site: &Site, file: &str, settings: &[(&str, &str)]) {
    let line = |(key, value): &(_, _)| {
        format!("<property><name>{key}</name><value>{value}</value></property>\r\n")
    };
    let lines = String::from_iter(settings.iter().map(line));
    fs::create_dir_all(site.path(file).parent().unwrap()).unwrap();
    fs::write(site.path(file), format!("\u{feff}<configuration>{lines}</configuration>")).unwrap();
}

#[track_caller]
fn value(site: &Site, file: &str, key: &str) -> String {
    let (text, name) = (site.read(file), format!("<name>{key}</name><value>"));
    let [_, rest] = Vec::from_iter(text.split(&name))[..] else { panic!("{key} once in {text}") };
    rest.split_once("</value>").unwrap().0.into()
}

/// Runs a script in which `creel` is the site's.
fn sh(site: &Site, script: &str) -> Ran {
    let script = format!("creel() {{ ./creel \"$@\"; }}\n{script}");
    site.program("sh").args(["-euc", &script]).output().unwrap().into()
}

fn mode(site: &Site, file: &str) -> u32 {
    fs::metadata(site.path(file)).unwrap().permissions().mode() & 0o777
}

#[test]
fn with_no_cluster_it_says_what_to_do_and_writes_nothing() {
    let site = Site::new();
    site.creel("hadoop-conf conf").fails(1, &["creel up"]);
    assert!(!site.path("conf").exists());
}

#[test]
fn the_old_folders_settings_carry_over_at_every_run() {
    let cluster = Cluster::new(1, 1);
    let core = [("fs.defaultFS", "hdfs://old"), ("hadoop.security.authentication", "kerberos")];
    write(&cluster, "old/core-site.xml", &core);
    write(&cluster, "old/hdfs-site.xml", &[("dfs.nameservices", "old")]);
    write(&cluster, "old/yarn-site.xml", &[("yarn.resourcemanager.address", "yarn:8032")]);
    write(&cluster, "old/mapred-site.xml", &[("mapreduce.application.classpath", "/a&amp;b/*")]);
    fs::set_permissions(cluster.path("old/core-site.xml"), PermissionsExt::from_mode(0o640))
        .unwrap();
    let old = sh(&cluster, "cat old/*").ok();

    let first = sh(&cluster, "export HADOOP_CONF_DIR=old; creel hadoop-conf conf --json").json();
    write(&cluster, "old/core-site.xml", &[("fs.defaultFS", "hdfs://moved")]);
    for script in [". conf/env.sh", "true"] {
        let again = sh(&cluster, &format!("{script}; creel hadoop-conf conf --json")).json();
        assert_eq!(
            (&again["token"]["id"], &again["replaced"]),
            (&first["token"]["id"], &first["replaced"])
        );
    }
    sh(&cluster, ". conf/env.sh; creel hadoop-conf second").ok();
    let address = cluster.client().welcome().address.unwrap().to_string();
    for conf in ["conf", "second"] {
        let value = |file, key| value(&cluster, &format!("{conf}/{file}-site.xml"), key);
        assert_eq!(value("core", "fs.defaultFS"), "hdfs://moved");
        assert_eq!(value("hdfs", "dfs.nameservices"), "old");
        assert_eq!(value("yarn", "yarn.resourcemanager.address"), address);
        let own = cluster.path(conf).display().to_string();
        let start = format!("$CREEL_HADOOP_CONF,{own}/,$HADOOP_CONF_DIR,/a&amp;b/*,");
        assert!(value("mapred", "mapreduce.application.classpath").starts_with(&start));
        assert_eq!(mode(&cluster, &format!("{conf}/core-site.xml")), 0o600);
    }
    write(&cluster, "old/core-site.xml", &core);
    assert_eq!(sh(&cluster, "cat old/*").ok(), old);
}

#[test]
fn a_users_files_and_edits_are_kept() {
    let cluster = Cluster::new(1, 1);
    write(&cluster, "conf/yarn-site.xml", &[("mine", "1"), ("yarn.application.classpath", "/x")]);
    fs::write(cluster.path("conf/env.sh"), "echo mine").unwrap();
    let original = cluster.read("conf/yarn-site.xml");
    let replaced = &cluster.creel("hadoop-conf conf --json").json()["replaced"];
    let kept = replaced.as_array().unwrap().iter().map(|copy| cluster.read(copy.as_str().unwrap()));
    assert_eq!(Vec::from_iter(kept), [&original, "echo mine"]);

    let edit = "sed -i 's/>1000</>5</' conf/yarn-site.xml";
    sh(&cluster, &format!("{edit}; creel hadoop-conf conf; creel hadoop-conf conf")).ok();
    let yarn = |key| value(&cluster, "conf/yarn-site.xml", key);
    assert_eq!([yarn("mine"), yarn("yarn.resourcemanager.connect.retry-interval.ms")], ["1", "5"]);
    assert_eq!(yarn("yarn.application.classpath").matches(",/x,").count(), 1);

    fs::write(cluster.path("conf/core-site.xml"), "<configuration>").unwrap();
    cluster.creel("hadoop-conf conf").fails(1, &["core-site.xml:1", "never closed"]);
    assert_eq!(cluster.read("conf/core-site.xml"), "<configuration>");
}

#[test]
fn odd_paths_stay_text_and_the_token_stays_private() {
    let cluster = Cluster::new(1, 1);
    let name = "it's <a> \"$(b)\" & `c`";
    fs::create_dir_all(cluster.path("flat home/lib")).unwrap();
    let mut command = cluster.command("hadoop-conf");
    Ran::from(command.arg(name).env("HADOOP_HOME", "flat home").output().unwrap()).ok();
    let said = sh(
        &cluster,
        ". ./it*/env.sh; . ./it*/env.sh; printenv HADOOP_CONF_DIR HADOOP_TOKEN_FILE_LOCATION PATH",
    );
    let said = said.ok();
    let [conf, token, path] = Vec::from_iter(said.lines())[..] else { panic!("{said}") };
    assert_eq!(cluster.path(name), std::path::Path::new(conf));
    assert_eq!(path.matches("/flat home/bin:").count(), 1);
    // Spark sends the folder's own files to every container.
    assert!(mode(&cluster, token) == 0o600 && token.contains("/.creel/"));
    let classes = value(&cluster, &format!("{name}/yarn-site.xml"), "yarn.application.classpath");
    let escaped = r"it&apos;s &lt;a&gt; \&quot;\$(b)\&quot; &amp; \`c\`/,";
    assert!(classes.contains(escaped) && classes.contains("/flat home/lib/*,"), "{classes}");
    cluster.creel("hadoop-conf a,b").fails(1, &["`,`"]);
    assert!(!cluster.path("a,b").exists());
}

#[test]
fn an_encrypted_cluster_gets_privacy_beside_the_level_of_hdfs() {
    let cluster = Cluster::with_config(1, 1, "[manager]\ntls = true");
    write(&cluster, "conf/core-site.xml", &[("hadoop.security.authentication", "kerberos")]);
    cluster.creel("hadoop-conf conf").ok();
    assert_eq!(
        value(&cluster, "conf/core-site.xml", "hadoop.rpc.protection"),
        "authentication,privacy"
    );
    assert_eq!(value(&cluster, "conf/mapred-site.xml", ENCRYPTED_OUTPUT), "true");
}

#[test]
fn names_go_unchecked_only_in_the_callers_shell_which_believes_only_the_managers() {
    const CHECK: &str = "hadoop.ssl.hostname.verifier";
    let cluster = Cluster::with_config(1, 1, "[manager]\ntls = true");
    write(&cluster, "conf/core-site.xml", &[(CHECK, "STRICT")]);
    for _ in 0..2 {
        cluster.creel("hadoop-conf conf").ok();
        let check = value(&cluster, "conf/core-site.xml", CHECK);
        assert_eq!(check, "${env.CREEL_HOST_VERIFIER:-STRICT}");
    }
    assert!(cluster.read("conf/env.sh").contains("export CREEL_HOST_VERIFIER=ALLOW_ALL\n"));
    let store = value(&cluster, "conf/ssl-client.xml", "ssl.client.truststore.location");
    let store = fs::read(store).unwrap();
    assert!(store.starts_with(b"\xfe\xed\xfe\xed\0\0\0\x02\0\0\0\x01"));
    assert!(String::from_utf8_lossy(&store).contains("manager.creel.internal"));
}

#[test]
fn a_shuffle_that_had_tls_has_its_maps_encrypt() {
    let (cluster, tls) = (Cluster::new(1, 1), "mapreduce.shuffle.ssl.enabled");
    write(&cluster, "conf/mapred-site.xml", &[(tls, "true"), (ENCRYPTED_OUTPUT, "false")]);
    for _ in 0..2 {
        cluster.creel("hadoop-conf conf").ok();
        let set = [tls, ENCRYPTED_OUTPUT].map(|key| value(&cluster, "conf/mapred-site.xml", key));
        assert_eq!(set, ["false", "true"]);
    }
}

#[test]
fn a_finished_applications_logs_are_a_file_for_its_viewers_alone() {
    let cluster = Cluster::new(1, 1);
    let id =
        cluster.run("--detach -n 2", "seq 300000; echo end $CREEL_TASK_INDEX >$LOG_DIRS/f").ok();
    cluster.creel("wait last").ok();
    let token = |options| {
        cluster.creel(&format!("hadoop-conf conf {options}")).ok();
        let saved = Credentials::read(&fs::read(cluster.path("conf/.creel/token")).unwrap());
        saved.unwrap().tokens[0].1.to_url_string()
    };
    let own = token("");
    let root =
        value(&cluster, "conf/yarn-site.xml", "yarn.log-aggregation.Creel1.remote-app-log-dir");
    let root = root.replace("webhdfs:", "http:").replace("/logs", "/webhdfs/v1/logs");
    let folder = format!("{root}/{}/bucket-logs/0001/{}", cluster.app("last").user, id.trim());
    let _ = (*creel_wire::tls::provider()).clone().install_default();
    let web = reqwest::blocking::Client::builder().no_proxy().build().unwrap();
    let get = |token: &str, rest: &str| {
        let reply = web.get(format!("{folder}{rest}&delegation={token}")).send().unwrap();
        (reply.status().as_u16(), reply.bytes().unwrap().to_vec())
    };

    let listed: Value = serde_json::from_slice(&get(&own, "?op=LISTSTATUS").1).unwrap();
    let entry = &listed["FileStatuses"]["FileStatus"][0];
    let open = format!("/{}?op=OPEN", entry["pathSuffix"].as_str().unwrap());
    let whole = get(&own, &open).1;
    assert_eq!(entry["length"], whole.len());
    let (text, numbers) =
        (String::from_utf8_lossy(&whole), cluster.creel("logs last --task 0").ok());
    assert!(text.matches(&numbers).count() == 2 && text.contains("end 1\n"));
    for offset in [1, 200, 1_500_000, whole.len() - 700_000, whole.len() - 20, whole.len()] {
        let part = get(&own, &format!("{open}&offset={offset}&length=600000")).1;
        assert!(part == whole[offset..whole.len().min(offset + 600_000)], "from {offset}");
    }
    assert_eq!(get(&own, "/other_1?op=OPEN").0, 404);
    for stranger in [token("--as stranger"), "AAAA".into()] {
        assert_eq!([get(&stranger, &open).0, get(&stranger, "?op=LISTSTATUS").0], [403; 2]);
    }
}
