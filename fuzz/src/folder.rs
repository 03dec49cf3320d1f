//! An input as several files, in the form that `tail -v -n +1 *` prints, and a folder that has them.

use std::fs;
use std::path::Path;

/// Each name and content.
pub fn files(bytes: &[u8]) -> impl Iterator<Item = (&str, &[u8])> {
    fn split<'a>(bytes: &'a [u8], mark: &[u8]) -> Option<(&'a [u8], &'a [u8])> {
        let at = bytes.windows(mark.len()).position(|window| window == mark)?;
        Some((&bytes[..at], &bytes[at + mark.len()..]))
    }
    let mut rest = bytes.strip_prefix(b"==> ");
    std::iter::from_fn(move || {
        let (name, after) = split(rest?, b" <==\n")?;
        let (content, next) = split(after, b"\n==> ").unzip();
        rest = next;
        Some((str::from_utf8(name).ok()?, content.unwrap_or(after)))
    })
}

/// Writes those of the input's files that have plain names.
pub fn fill(folder: &Path, bytes: &[u8]) {
    let is_plain = |name: &str| {
        (1..100).contains(&name.len()) && !name.starts_with('.') && !name.contains(['/', '\0'])
    };
    for (name, content) in files(bytes).filter(|(name, _)| is_plain(name)) {
        fs::write(folder.join(name), content).unwrap();
    }
}

/// Runs `check` on a temporary folder with the input's files.
pub fn with(bytes: &[u8], check: impl FnOnce(&Path) -> bool + Send) -> bool {
    let folder = tempfile::tempdir().unwrap();
    fill(folder.path(), bytes);
    // A thread of its own, since the fuzzer's must still reach the corpus.
    std::thread::scope(|scope| {
        let confined = scope.spawn(|| {
            #[cfg(feature = "libfuzzer")]
            confine(folder.path()).expect("the kernel has Landlock");
            check(folder.path())
        });
        confined.join().unwrap()
    })
}

/// A file can name others in any spelling, so it is the kernel that keeps this thread to its folder
/// and off the network.
#[cfg(feature = "libfuzzer")]
fn confine(folder: &Path) -> Result<(), landlock::RulesetError> {
    use landlock::{ABI, Access, AccessFs, AccessNet, CompatLevel, Compatible, Ruleset};
    use landlock::{RulesetAttr, RulesetCreatedAttr, path_beneath_rules};

    // Creel reads these whatever its input.
    const MACHINE: [&str; 2] = ["/proc/meminfo", "/proc/sys/kernel/random/boot_id"];
    // The fuzzer saves an input from the thread that it has made fail.
    let prefix =
        std::env::args().find_map(|word| Some(word.strip_prefix("-artifact_prefix=")?.to_owned()));
    let artifacts = prefix.as_deref().and_then(|prefix| Some(prefix.rsplit_once('/')?.0));
    let rules = Ruleset::default()
        .handle_access(AccessNet::from_all(ABI::V4))?
        .set_compatibility(CompatLevel::HardRequirement)
        .handle_access(AccessFs::from_all(ABI::V1))?
        .create()?
        .add_rules(path_beneath_rules([folder], AccessFs::from_all(ABI::V1)))?
        .add_rules(path_beneath_rules(MACHINE, AccessFs::ReadFile))?
        .add_rules(path_beneath_rules(artifacts, AccessFs::MakeReg | AccessFs::WriteFile))?;
    rules.restrict_self().map(drop)
}
