//! `creel authority`.

use crate::cluster::connect_running;
use anyhow::{Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use std::io::Write;
use std::path::Path;

/// The bytes on one line of PEM.
const LINE_BYTES: usize = 48;

/// Prints the certificates by which other programs can know the cluster's servers, as PEM.
pub fn authority(dir: &Path) -> Result<()> {
    let client = connect_running(dir)?;
    let (trust, mut out) = (&client.welcome().trust, std::io::stdout().lock());
    ensure!(trust.is_encrypted(), "this cluster is not encrypted, so it has no certificate");
    for certificate in trust.authorities() {
        let lines = certificate.chunks(LINE_BYTES).map(|line| BASE64_STANDARD.encode(line) + "\n");
        let body = String::from_iter(lines);
        writeln!(out, "-----BEGIN CERTIFICATE-----\n{body}-----END CERTIFICATE-----")?;
    }
    Ok(())
}
