//! What a Hadoop client sends: frames, headers, and the requests that Creel takes apart itself.

use crate::memory;
use creel_hadoop::credentials::Credentials;
use creel_hadoop::ipc::messages::{CONTEXT, Context, Header, Method, PING, SASL, Sasl};
use creel_hadoop::ipc::{Codec, MAX_GREETING_BYTES, take};
use creel_hadoop::launch::{self, script};
use creel_hadoop::prost::Message;
use creel_hadoop::records::{AclEntry, ContainerId, ContainerLaunchContext, Resource, TextEntry};
use creel_hadoop::{Exception, client};
use std::collections::BTreeSet;

/// Good input is the bytes after a preamble, or one request alone.
pub fn check(bytes: &[u8]) -> bool {
    memory::bounded(bytes, || crate::any(&[connection, submission, container], bytes))
}

/// The frames must not depend on how the bytes were split into reads.
fn connection(bytes: &[u8]) -> bool {
    let whole = frames(Codec::default(), [bytes]);
    assert_eq!(frames(Codec::default(), bytes.chunks(1)), whole);
    let read = |frame: &Vec<u8>| -> Result<(), Exception> {
        let frame = &mut frame.clone().into();
        match take::<Header>(frame)?.id {
            SASL => drop(take::<Sasl>(frame)?),
            CONTEXT => drop(take::<Context>(frame)?),
            PING => {}
            _ => drop(take::<Method>(frame)?),
        }
        Ok(())
    };
    let good = whole.0.iter().filter(|frame| read(frame).is_ok()).count();
    good > 0 && good == whole.0.len() && whole.1.is_none()
}

fn submission(bytes: &[u8]) -> bool {
    let Ok(context) = client::messages::SubmissionContext::decode(bytes) else { return false };
    let names = ["gpu".into(), "disk".into()];
    if let Some(Ok(size)) = context.resource.as_ref().map(|resource| resource.native(&names)) {
        assert_eq!(Resource::of(size, &names).native(&names), Ok(size));
    }
    let acls = AclEntry::native(&context.master.acls);
    if AclEntry::all(&acls).iter().all(|entry| entry.acl != "*") {
        assert_eq!(AclEntry::native(&AclEntry::all(&acls)), acls);
    }
    commands(&context.master);
    let Ok(submit) = client::submission(context, &names, 0) else { return false };
    if let Some(master) = submit.master {
        Credentials::read(launch::credentials(&master.launch).unwrap()).unwrap();
    }
    true
}

/// However variables mention each other, the script sets each once.
fn commands(ContainerLaunchContext { environment, command, .. }: &ContainerLaunchContext) {
    let markers = script::Markers { log_dir: "/logs", java_has_modules: true };
    let text = script::write(environment, command, &markers);
    // Only then is a line a variable. The node's own, which are left out, are in capitals.
    let is_plain = |TextEntry { key, value }: &TextEntry| {
        key.bytes().all(|byte| byte.is_ascii_lowercase()) && !value.contains('\n')
    };
    if environment.iter().all(is_plain) {
        let before = text.lines().take_while(|line| !line.starts_with("exec "));
        let set = before.filter_map(|line| Some(line.strip_prefix("export ")?.split_once('=')?.0));
        let mut set = Vec::from_iter(set.filter(|&name| name != "JVM_PID"));
        set.sort_unstable();
        let keys = BTreeSet::from_iter(environment.iter().map(|entry| entry.key.as_str()));
        assert_eq!(set, Vec::from_iter(keys));
    }
}

/// No two of Hadoop's ids stand for one container.
fn container(bytes: &[u8]) -> bool {
    let Ok(id) = ContainerId::decode(bytes) else { return false };
    id.native().inspect(|&native| assert_eq!(ContainerId::from(native), id)).is_ok() && id.id != 0
}

/// The frames that these reads give, and the error that ended them, if any did.
pub(crate) fn frames<'a>(
    mut codec: Codec,
    reads: impl IntoIterator<Item = &'a [u8]>,
) -> (Vec<Vec<u8>>, Option<Exception>) {
    let mut frames = Vec::new();
    for read in reads {
        codec.input.extend_from_slice(read);
        while let Some(next) = codec.next(MAX_GREETING_BYTES).transpose() {
            match next {
                Ok(frame) => frames.push(frame.to_vec()),
                Err(error) => return (frames, Some(error)),
            }
        }
    }
    (frames, None)
}
