//! Fetching the files that containers need.

mod settings;

pub use settings::Settings;

use crate::Config;
use crate::folder::Folder;
use mio::Waker;
use std::io;
use std::sync::Arc;

#[derive(Debug)]
pub(crate) struct Files {}

impl Files {
    pub fn new(_config: &Config, _folder: &Folder, _waker: Arc<Waker>) -> io::Result<Self> {
        Ok(Self {})
    }
}
