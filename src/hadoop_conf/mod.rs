//! `creel hadoop-conf`: a folder with which stock Hadoop and Spark clients use this cluster.
//!
//! Its settings are four layers, of which the later win: Creel's suggestions, those of the folder
//! that the caller used before, the caller's edits here, and what it takes to reach the cluster.

mod folder;
mod installation;
mod layers;
mod settings;
mod token;

use crate::cluster;
use crate::report::{local_time, print_json, time};
use crate::terminal::say;
use anyhow::{Context, Result, ensure};
use creel_wire::access::{TokenReport, WhoAmI};
use folder::Folder;
use installation::Installation;
use layers::Layers;
use serde_json::json;
use settings::Cluster;
use std::path::{Path, PathBuf};

const ENV: &str = "env.sh";
const LOG4J: &str = "log4j.properties";
/// With no such file, MapReduce's client would print no progress.
const PLAIN_LOG4J: &str = "log4j.rootLogger=INFO,stderr
log4j.appender.stderr=org.apache.log4j.ConsoleAppender
log4j.appender.stderr.target=System.err
log4j.appender.stderr.layout=org.apache.log4j.PatternLayout
log4j.appender.stderr.layout.ConversionPattern=%d{ISO8601} %p %c{2}: %m%n
";

#[derive(clap::Args)]
pub struct Args {
    /// The folder to write, or to bring up to date
    #[arg(value_name = "DIR")]
    folder: PathBuf,
}

pub fn run(dir: &Path, json: bool, args: Args) -> Result<()> {
    let mut client = cluster::connect_running(dir)?;
    let you = client.call(WhoAmI {})?;
    let cluster = Cluster::new(client.welcome(), &you)?;
    let path = std::path::absolute(&args.folder)?;
    plain(&path)?;
    let mut folder =
        Folder::open(&path).with_context(|| format!("cannot write to {}", path.display()))?;
    let installation = Installation::find(folder.state.hadoop_home.take())?;
    let mut layers = Layers::read(&mut folder, &installation, cluster.trust.is_encrypted())?;

    let (token_file, token) = token::save(&mut folder, dir, &mut client, &you, &cluster)?;
    settings::apply(&mut layers, &mut folder, &cluster, &installation)?;
    layers.write(&mut folder)?;
    if !folder.path.join(LOG4J).exists() {
        folder.put(LOG4J, PLAIN_LOG4J, false)?;
    }
    let mut script = installation.script(plain(&folder.path)?, plain(&token_file)?)?;
    if you.certificate.is_some() {
        script += &format!("export {}=ALLOW_ALL\n", settings::VERIFIER);
    }
    folder.put(ENV, &script, false)?;
    folder.state.hadoop_home = installation.hadoop;
    folder.save_state()?;
    report(&folder, &token_file, &token, json)
}

fn report(folder: &Folder, token_file: &Path, token: &TokenReport, json: bool) -> Result<()> {
    let (env, state) = (folder.path.join(ENV), &folder.state);
    let expires = token.expires_ms.unwrap_or_default();
    if json {
        return Ok(print_json(&json!({
            "folder": folder.path,
            "env": env,
            "carried_over": state.source,
            "hadoop_home": state.hadoop_home,
            "token": {"id": token.id, "file": token_file, "expires": time(expires).to_string()},
            "replaced": folder.replaced,
        }))?);
    }
    if let Some(source) = &state.source {
        say(format_args!("carried over the settings in {}", source.display()));
    }
    for copy in &folder.replaced {
        say(format_args!("kept the file that was there as {}", copy.display()));
    }
    if state.hadoop_home.is_none() {
        say(
            "found no Hadoop in HADOOP_HOME or on PATH. Spark needs none; other jobs use the nodes'",
        );
    }
    let TokenReport { id, owner, .. } = token;
    say(format_args!(
        "token {id} acts as {owner} until {}; running this again renews it.\n\
         To use Hadoop's and Spark's tools: . {}",
        local_time(expires),
        installation::quoted(plain(&env)?)
    ));
    Ok(())
}

/// A path as text, unless it has something that Hadoop would split or expand, whatever the quoting.
fn plain(path: &Path) -> Result<&str> {
    let text = path.to_str().filter(|text| !text.contains(char::is_control));
    let text = text.with_context(|| format!("Hadoop needs a path of plain text, not {path:?}"))?;
    for mark in [",", ":", "${", "{{", "}}"] {
        ensure!(!text.contains(mark), "Hadoop cannot use a path with `{mark}` in it: {text}");
    }
    Ok(text)
}
