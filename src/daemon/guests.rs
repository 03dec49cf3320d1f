//! The servers that share each daemon's port.

use creel_wire::guest::Guests;

pub fn of_manager(config: &creel_manager::Config) -> Guests {
    let keytab = config.kerberos.as_ref().map(|kerberos| kerberos.keytab.clone());
    let web = creel_web::Settings { dir: config.dir.clone(), keytab };
    Guests::new(move |door| {
        vec![
            // Hadoop's protocols.

            // The web.
            Box::new(creel_web::Web::new(door, web.clone())),
        ]
    })
}

pub fn of_agent(config: &creel_agent::Config) -> Guests {
    let web = creel_web::Settings { dir: config.dir.clone(), keytab: None };
    Guests::new(move |door| {
        vec![
            // Hadoop's protocols.

            // The web.
            Box::new(creel_web::Web::new(door, web.clone())),
        ]
    })
}
