//! A real ZooKeeper for tests, from Debian's package. `.ci/zookeeper` installs it.

use std::fs::{self, OpenOptions};
use std::io::{self, BufRead, BufReader, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};

use super::{Access, Settings};

const CLASS_PATH: &str = "/usr/share/java/zookeeper.jar:/usr/share/java/slf4j-simple.jar";
/// The last line that a server logs as it starts.
const READY: &str = "ZooKeeper audit is";

/// A server on loopback, with Debian's tick of 2 s and no admin server. Dropping it kills it.
pub struct Server {
    child: Child,
    address: SocketAddr,
    folder: tempfile::TempDir,
}

impl Server {
    /// Starts an empty server, and returns once it serves.
    pub fn start() -> io::Result<Self> {
        Self::start_with("clientPort", "")
    }

    /// Likewise with only a secure port. `keys` has its key and certificate, and callers need one
    /// from `authority`. Both are PEM files.
    pub fn start_secure(keys: &Path, authority: &Path) -> io::Result<Self> {
        let (keys, authority) = (keys.display(), authority.display());
        let config = format!(
            "serverCnxnFactory=org.apache.zookeeper.server.NettyServerCnxnFactory\n\
             ssl.keyStore.location={keys}\nssl.trustStore.location={authority}\n"
        );
        Self::start_with("secureClientPort", &config)
    }

    fn start_with(port_key: &str, more: &str) -> io::Result<Self> {
        let folder = tempfile::tempdir()?;
        let address = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?;
        let (ip, port, data) = (address.ip(), address.port(), folder.path().display());
        let config = format!(
            "tickTime=2000\ndataDir={data}\n{port_key}Address={ip}\n{port_key}={port}\n\
             admin.enableServer=false\npreAllocSize=4096\n{more}"
        );
        fs::write(folder.path().join("zoo.cfg"), config)?;
        let credential = folder.path().join("credential");
        OpenOptions::new()
            .write(true)
            .create_new(true)
            .mode(0o600)
            .open(credential)?
            .write_all(b"creel:test\n")?;
        Ok(Self { child: launch(folder.path())?, address, folder })
    }

    /// Where it listens.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Settings for the path `/creel` on this server, with a credential.
    pub fn settings(&self) -> Settings {
        Settings::new(
            self.address.to_string(),
            Access::Credential(self.folder.path().join("credential")),
        )
    }

    /// Kills it as a crash would.
    pub fn kill(&mut self) -> io::Result<()> {
        self.child.kill().and_then(|()| self.child.wait()).map(drop)
    }

    /// Kills it if it runs, and starts it again with its data and address.
    pub fn restart(&mut self) -> io::Result<()> {
        self.kill()?;
        self.child = launch(self.folder.path())?;
        Ok(())
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.kill();
    }
}

fn launch(folder: &Path) -> io::Result<Child> {
    let (log, writer) = io::pipe()?;
    let mut child = Command::new("java")
        .args(["-Xmx768m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-cp", CLASS_PATH])
        .arg("org.apache.zookeeper.server.ZooKeeperServerMain")
        .arg(folder.join("zoo.cfg"))
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(writer)
        .spawn()?;
    let (mut log, mut text) = (BufReader::new(log), String::new());
    while !text.contains(READY) {
        if log.read_line(&mut text)? == 0 {
            return Err(io::Error::other(format!(
                "ZooKeeper ended with {}:\n{text}",
                child.wait()?
            )));
        }
    }
    std::thread::spawn(move || io::copy(&mut log, &mut io::sink()));
    Ok(child)
}
