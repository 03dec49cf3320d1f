//! What Creel sets, and why.

use super::folder::Folder;
use super::installation::{Installation, for_launch};
use super::layers::{CORE, Layers, MAPRED, SSL, YARN};
use anyhow::{Context, Result};
use creel_hadoop::site::{self, Property};
use creel_hadoop::truststore;
use creel_wire::access::You;
use creel_wire::guest::Protection;
use creel_wire::hello::Welcome;
use creel_wire::tls::Trust;
use serde_bytes::ByteBuf;
use std::net::{SocketAddr, ToSocketAddrs};
use std::slice;

/// The variable with which `env.sh` chooses how Hadoop checks a server's name.
pub const VERIFIER: &str = "CREEL_HOST_VERIFIER";

/// What a client must know of a cluster.
pub struct Cluster {
    pub started: u64,
    /// Each as `HOST:PORT`, the active one first.
    pub managers: Vec<String>,
    /// All that their names come to.
    pub addresses: Vec<SocketAddr>,
    pub trust: Trust,
    protection: Protection,
    principal: Option<String>,
    /// The managers', if it names no host.
    certificate: Option<ByteBuf>,
}

impl Cluster {
    pub fn new(welcome: &Welcome, you: &You) -> Result<Self> {
        let named = you.login.as_ref().map(|login| login.managers.clone());
        let managers = named.or_else(|| Some(vec![welcome.address?.to_string()]));
        let managers = managers.context("the manager has no address")?;
        // A standby whose name is not known here must not keep the others from being used.
        let addresses = managers.iter().flat_map(|name| name.to_socket_addrs()).flatten().collect();
        let kerberos = you.login.as_ref().and_then(|login| login.kerberos.as_ref());
        Ok(Self {
            started: welcome.cluster,
            managers,
            addresses,
            trust: welcome.trust.clone(),
            protection: welcome.protection,
            principal: kerberos.map(|kerberos| kerberos.principal.clone()),
            certificate: you.certificate.clone(),
        })
    }

    /// WebHDFS's name for itself, in URLs and in the kinds of its tokens.
    pub fn webhdfs(&self) -> &'static str {
        if self.trust.is_encrypted() { "swebhdfs" } else { "webhdfs" }
    }
}

pub fn apply(
    layers: &mut Layers,
    folder: &mut Folder,
    cluster: &Cluster,
    installation: &Installation,
) -> Result<()> {
    let is_encrypted = cluster.trust.is_encrypted();
    for Property { key, value, .. } in site::addresses(&cluster.managers, is_encrypted) {
        layers.require(YARN, &key, value);
    }
    layers.suggest(YARN, site::RETRY_INTERVAL.0, site::RETRY_INTERVAL.1);
    layers.require(MAPRED, "mapreduce.framework.name", "yarn");
    // A client would otherwise keep calling the default one when its job ends.
    layers.suggest(MAPRED, "mapreduce.jobhistory.address", site::NOTHING);
    // The default folder would belong to the machine's first user.
    if layers.get("fs.defaultFS").is_none_or(|url| url.starts_with("file:")) {
        layers.suggest(MAPRED, "yarn.app.mapreduce.am.staging-dir", "${hadoop.tmp.dir}/staging");
    }
    if let Some(principal) = &cluster.principal {
        layers.require(YARN, "yarn.resourcemanager.principal", principal);
    }
    protect(layers, cluster);
    find_classes(layers, folder, cluster, installation)?;
    read_logs(layers, cluster);
    hide_shuffle(layers, is_encrypted);
    if is_encrypted {
        believe(layers, folder, cluster)?;
    }
    Ok(())
}

/// HDFS goes by the same setting, so its level stays in the list.
fn protect(layers: &mut Layers, cluster: &Cluster) {
    let security = layers.get("hadoop.security.authentication").unwrap_or_default();
    if security.eq_ignore_ascii_case("kerberos") {
        layers.suggest(CORE, site::PROTECTION, Protection::Authentication.name());
    }
    layers.surround(CORE, site::PROTECTION, &[], &[cluster.protection.name().into()]);
}

/// The shuffle is plain HTTP, so maps encrypt their output wherever TLS is wanted.
fn hide_shuffle(layers: &mut Layers, is_encrypted: bool) {
    const TLS: &str = "mapreduce.shuffle.ssl.enabled";
    const BY_MAPS: &str = "mapreduce.job.encrypted-intermediate-data";
    if layers.get(TLS).is_some_and(|it| it.eq_ignore_ascii_case("true")) {
        // Reducers would speak TLS to it, and fetch nothing.
        layers.require(MAPRED, TLS, false);
        layers.require(MAPRED, BY_MAPS, true);
    } else if is_encrypted {
        layers.suggest(MAPRED, BY_MAPS, true);
    }
}

fn find_classes(
    layers: &mut Layers,
    folder: &Folder,
    cluster: &Cluster,
    installation: &Installation,
) -> Result<()> {
    let mut confs = vec![format!("${}", site::VARIABLE)];
    // On another machine, that path could be anyone's.
    if cluster.addresses.first().is_some_and(|address| address.ip().is_loopback()) {
        confs.push(format!("{}/", for_launch(&folder.path)?));
    }
    confs.push("$HADOOP_CONF_DIR".into());
    let jars = installation.class_path()?;
    layers.surround(YARN, "yarn.application.classpath", &confs, &jars);
    layers.surround(MAPRED, "mapreduce.application.classpath", &confs, &jars);
    Ok(())
}

/// `yarn logs` tries each format's folder in turn: so each manager, and then YARN's old logs.
fn read_logs(layers: &mut Layers, cluster: &Cluster) {
    const FORMATS: &str = "yarn.log-aggregation.file-formats";
    const READER: &str =
        "org.apache.hadoop.yarn.logaggregation.filecontroller.tfile.LogAggregationTFileController";
    if layers.get("yarn.log-aggregation-enable").is_some_and(|it| it.eq_ignore_ascii_case("true")) {
        layers.suggest(YARN, FORMATS, "TFile");
    }
    let names = Vec::from_iter((1..=cluster.managers.len()).map(|number| format!("Creel{number}")));
    layers.surround(YARN, FORMATS, &names, &[]);
    for (name, manager) in names.iter().zip(&cluster.managers) {
        layers.require(YARN, &format!("yarn.log-aggregation.file-controller.{name}.class"), READER);
        let root = format!("{}://{manager}/logs", cluster.webhdfs());
        layers.require(YARN, &format!("yarn.log-aggregation.{name}.remote-app-log-dir"), root);
    }
}

/// Hadoop has one list of certificates for all its HTTPS, so a list that something else may need stays.
fn believe(layers: &mut Layers, folder: &Folder, cluster: &Cluster) -> Result<()> {
    const LOCATION: &str = "ssl.client.truststore.location";
    const CHECK: &str = "hadoop.ssl.hostname.verifier";
    // Where no name can be checked, the authority would let any node pass for a manager.
    let trusted = cluster.certificate.as_ref().map_or(cluster.trust.authorities(), slice::from_ref);
    let file = folder.put_private("trusted.jks", &truststore::to_bytes(trusted))?;
    if [LOCATION, "hadoop.security.key.provider.path"].iter().all(|key| layers.get(key).is_none()) {
        layers.require(SSL, LOCATION, file.display());
        layers.require(SSL, "ssl.client.truststore.type", "jks");
        layers.require(SSL, "ssl.client.truststore.password", truststore::PASSWORD);
        if cluster.certificate.is_some() {
            // Jobs take this setting to nodes, which have other lists but lack the variable.
            let usual = layers.get(CHECK).filter(|it| !it.contains('$')).unwrap_or("DEFAULT");
            let check = format!("${{env.{VERIFIER}:-{usual}}}");
            layers.require(CORE, CHECK, check);
        }
    }
    Ok(())
}
