//! A Hadoop container's first process, which runs as its user in its work folder.

mod retry;

use super::resources::WILDCARDS;
use super::script::{self, Markers};
use super::{CONTEXT, TOKENS, defaults};
use crate::credentials::Credentials;
use crate::records::{self, ContainerLaunchContext};
use crate::{site, token};
use creel_wire::client;
use prost::Message;
use retry::Retries;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{OpenOptionsExt, symlink};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

const SCRIPT: &str = "launch_container.sh";
/// In a master's work folder: the settings with which it finds the manager.
const SETTINGS: &str = ".creel-hadoop";

/// Becomes the container's command. It returns only if it cannot.
pub fn run() -> io::Result<()> {
    let log_dir = variable("LOG_DIRS")?;
    let [out, err] = ["prelaunch.out", "prelaunch.err"].map(|it| Path::new(&log_dir).join(it));
    rustix::stdio::dup2_stdout(File::create(&out)?)?;
    rustix::stdio::dup2_stderr(File::create(&err)?)?;
    let context = ContainerLaunchContext::decode(&fs::read(CONTEXT[0])?[..])?;
    fs::remove_file(CONTEXT[0])?;
    fs::create_dir_all("tmp")?;
    link_wildcards()?;

    let own_java = context.environment.iter().rfind(|entry| entry.key == "JAVA_HOME");
    let own_java = own_java.map(|entry| PathBuf::from(&entry.value)).filter(|home| home.exists());
    let java = own_java.or_else(defaults::java_home);
    let java_has_modules = java.as_deref().is_some_and(defaults::has_modules);
    let markers = Markers { log_dir: &log_dir, java_has_modules };
    let text = script::write(&context.environment, &context.command, &markers);
    let file = File::options().write(true).create_new(true).mode(0o700).open(SCRIPT);
    file.and_then(|mut file| file.write_all(text.as_bytes())).map_err(about(SCRIPT))?;

    let ip = variable("CREEL_NODE_IP")?.parse().map_err(io::Error::other)?;
    let mut bash = Command::new("/bin/bash");
    bash.arg(SCRIPT).env_remove(CONTEXT[1]).envs(defaults::missing());
    bash.env("PRELAUNCH_OUT", out).env("PRELAUNCH_ERR", err);
    let node = variable("NM_HOST")?;
    bash.env("NM_HOST", records::host_of(&node, creel_wire::agent::is_alias(&node), ip));
    bash.env("NM_HTTP_PORT", variable("NM_PORT")?).env("LOCAL_USER_DIRS", variable("LOCAL_DIRS")?);
    if let Some(path) = std::env::var_os(client::Credentials::VARIABLE) {
        let own = creel_wire::frame::read_cbor(&fs::read(path)?).map_err(io::Error::other)?;
        equip_master(&own, &context)?;
        bash.env(site::VARIABLE, Path::new(&variable("PWD")?).join(SETTINGS));
    }
    Err(about("/bin/bash")(match context.retry.filter(|retry| retry.policy != 0) {
        Some(retry) => persist(&mut bash, Retries::new(retry)),
        None => bash.exec(),
    }))
}

fn equip_master(own: &client::Credentials, context: &ContainerLaunchContext) -> io::Result<()> {
    let mut credentials = Credentials::read(&fs::read(TOKENS[0])?).map_err(io::Error::other)?;
    // A client that is itself a master may have passed on its own.
    credentials.remove(token::MASTER);
    credentials.add(token::master(&own.token));
    fs::write(TOKENS[0], credentials.to_bytes())?;
    let nodes = std::env::var_os("HADOOP_CONF_DIR").map(PathBuf::from);
    fs::create_dir(SETTINGS).map_err(about(SETTINGS))?;
    let class_path = clients_class_path(context);
    let site = site::for_master(&own.managers, nodes.as_deref(), class_path.as_deref());
    fs::write(Path::new(SETTINGS).join("yarn-site.xml"), site)
}

/// Flink's master builds its tasks' class path from its own settings, and a node may have none.
/// The client's is the end of the master's, from the entry that `creel hadoop-conf` puts first.
fn clients_class_path(context: &ContainerLaunchContext) -> Option<String> {
    let own = &context.environment.iter().rfind(|entry| entry.key == "CLASSPATH")?.value;
    Some(own[own.find(&format!("${}", site::VARIABLE))?..].replace("<CPS>", ":").replace(':', ","))
}

/// A resource of the same name comes first.
fn link_wildcards() -> io::Result<()> {
    for folder in fs::read_dir(WILDCARDS).into_iter().flatten() {
        for entry in fs::read_dir(folder?.path()).map_err(about("a resource called *"))? {
            let entry = entry?;
            match symlink(entry.path(), entry.file_name()) {
                Err(cause) if cause.kind() != ErrorKind::AlreadyExists => return Err(cause),
                _ => {}
            }
        }
    }
    Ok(())
}

/// Runs the command again for as long as the context asks, and exits as it last did.
fn persist(bash: &mut Command, mut retries: Retries) -> io::Error {
    loop {
        let code = match bash.status() {
            Ok(status) => status.code().unwrap_or(128 + status.signal().unwrap_or(0)),
            Err(cause) => return cause,
        };
        match retries.on_exit(code, Instant::now()) {
            Some(pause) => std::thread::sleep(pause),
            None => std::process::exit(code),
        }
    }
}

fn variable(name: &str) -> io::Result<String> {
    std::env::var(name).map_err(|cause| io::Error::other(format!("{name}: {cause}")))
}

fn about(what: &str) -> impl FnOnce(io::Error) -> io::Error {
    move |cause| io::Error::new(cause.kind(), format!("{what}: {cause}"))
}
