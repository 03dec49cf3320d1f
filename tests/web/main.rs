//! The web server of a real cluster: logins, guards, REST and the proxy.

#[expect(dead_code, reason = "this suite uses a part of it")]
#[path = "../end_to_end/cluster.rs"]
mod cluster;
mod guards;
mod kerberos;
mod logins;
mod node;
mod proxy;
mod rest;
mod rig;
mod shapes;
#[expect(dead_code, reason = "this suite uses a part of it")]
#[path = "../end_to_end/site.rs"]
mod site;
