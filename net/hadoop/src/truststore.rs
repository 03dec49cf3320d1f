//! Java's file of the certificate authorities to believe, in the JKS format.

use sha1::{Digest, Sha1};

/// It guards no secret, but Java wants one to check the file with.
pub const PASSWORD: &str = "public";

/// A file of these certificates, each in DER.
pub fn to_bytes(certificates: &[impl AsRef<[u8]>]) -> Vec<u8> {
    const MAGIC: u32 = 0xfeed_feed;
    const VERSION: u32 = 2;
    const TRUSTED_CERTIFICATE: u32 = 2;
    let text = |text: &str| [&(text.len() as u16).to_be_bytes(), text.as_bytes()].concat();
    let mut file = [MAGIC, VERSION, certificates.len() as u32].map(u32::to_be_bytes).concat();
    for (index, der) in certificates.iter().map(AsRef::as_ref).enumerate() {
        file.extend(TRUSTED_CERTIFICATE.to_be_bytes());
        file.extend(text(&format!("creel-{index}")));
        file.extend(0u64.to_be_bytes());
        file.extend(text("X.509"));
        file.extend((der.len() as u32).to_be_bytes());
        file.extend(der);
    }
    let password = Vec::from_iter(PASSWORD.encode_utf16().flat_map(u16::to_be_bytes));
    let check = Sha1::digest([&password[..], b"Mighty Aphrodite", &file].concat());
    file.extend(check);
    file
}
