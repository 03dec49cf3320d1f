//! How peers on other machines prove who they are: certificates and Kerberos.

mod certificates;
pub mod kerberos;

pub use certificates::{Certificates, check, read_authorities, read_certificate};
