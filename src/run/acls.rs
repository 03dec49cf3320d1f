//! Who else may see or change a job.

use creel_wire::access::Acl;
use creel_wire::client::Acls;
use creel_wire::{Error, User};

#[derive(clap::Args)]
#[group(id = "acls")]
pub struct Args {
    /// Let others see its name and read its logs, such as ann,bob,@GROUP, or * for all
    #[arg(long, value_name = "WHO", value_delimiter = ',', value_parser = who)]
    view: Vec<String>,
    /// Let others also kill it, move it and change its priority
    #[arg(long, value_name = "WHO", value_delimiter = ',', value_parser = who)]
    modify: Vec<String>,
}

/// A group's name may have spaces, as in a directory's `domain users`.
fn who(text: &str) -> Result<String, Error> {
    match text.trim() {
        text if text == "*" || text.len() > 1 && text.starts_with('@') => Ok(text.into()),
        text => User::checked(text).map(|user| user.name),
    }
}

impl Args {
    pub fn acls(&self) -> Acls {
        let acl = |names: &[String]| Acl {
            users: names.iter().filter(|name| !name.starts_with('@')).cloned().collect(),
            groups: names.iter().filter_map(|name| Some(name.strip_prefix('@')?.into())).collect(),
        };
        Acls { view: acl(&self.view), modify: acl(&self.modify) }
    }
}
