//! How peers on other machines prove who they are: certificates and Kerberos.

mod certificates;
pub mod kerberos;

pub use certificates::{Certificates, read_authorities, read_certificate};
