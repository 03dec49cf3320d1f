//! The servers that share each daemon's port.

use creel_hadoop::gateway::{Server, Settings};
use creel_wire::guest::Guests;

pub fn of_manager(config: &creel_manager::Config) -> Guests {
    let keytab = config.kerberos.as_ref().map(|kerberos| kerberos.keytab.clone());
    let web = creel_web::Settings { dir: config.dir.clone(), keytab };
    // The manager reports a keytab that it cannot use, and does not start.
    let hadoop =
        Settings { config: config.hadoop.clone(), kerberos: config.acceptor().ok().flatten() };
    Guests::new(move |door| {
        vec![
            Box::new(Server::new(door, hadoop.clone())),
            Box::new(creel_web::Web::new(door, web.clone())),
        ]
    })
}

pub fn of_agent(config: &creel_agent::Config) -> Guests {
    let keytab = config.keytab.clone().map(|path| path.0.into());
    let web = creel_web::Settings { dir: config.dir.clone(), keytab };
    Guests::new(move |door| {
        vec![
            Box::new(Server::new(door, Settings::default())),
            Box::new(creel_web::Web::new(door, web.clone())),
        ]
    })
}
