//! How peers on other machines prove who they are: certificates and Kerberos.
