//! Kerberos: the rules, and GSSAPI against a real KDC.

mod gssapi;
mod kdc;
mod rules;
