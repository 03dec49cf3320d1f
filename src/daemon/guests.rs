//! The servers that share each daemon's port.

use creel_wire::guest::Guests;

pub fn of_manager(_config: &creel_manager::Config) -> Guests {
    Guests::new(|_door| {
        vec![
            // Hadoop's protocols.

            // The web.
        ]
    })
}

pub fn of_agent(_config: &creel_agent::Config) -> Guests {
    Guests::new(|_door| {
        vec![
            // Hadoop's protocols.

            // The web.
        ]
    })
}
