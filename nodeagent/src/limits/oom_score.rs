//! Making containers the kernel's first choice when the whole machine runs out of memory.
//!
//! A child inherits its parent's score, so the keeper takes the highest for the moment of the
//! start. That is two writes, where the child would have to open a new file in `/proc`.

use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::FileExt;

#[derive(Debug)]
pub struct OomScore {
    file: File,
    usual: String,
}

impl OomScore {
    pub fn open() -> io::Result<Self> {
        let mut file = File::options().read(true).write(true).open("/proc/self/oom_score_adj")?;
        let mut usual = String::new();
        file.read_to_string(&mut usual)?;
        Ok(Self { file, usual })
    }

    pub fn raise(&self) {
        self.set("1000");
    }

    pub fn restore(&self) {
        self.set(&self.usual);
    }

    fn set(&self, score: &str) {
        // A sandbox may forbid it, and the container is no less limited for that.
        let _ = self.file.write_at(score.as_bytes(), 0);
    }
}
