//! Any bytes from a peer: frames, and then the records and CBOR messages in them.
//!
//! Nothing may panic, the frames must not depend on how the bytes were split into reads, and
//! whatever is accepted must survive being written again.

mod bodies;

use crate::memory;
use bodies::read_body;
use bytes::{Bytes, BytesMut};
use creel_wire::Error;
use creel_wire::channel::Channel;
use creel_wire::frame::{self, Kind, MAX_BODY_BYTES};

/// Good input is whole frames, all of which are understood.
pub fn check(bytes: &[u8]) -> bool {
    let whole = frames([bytes]);
    assert_eq!(frames(bytes.chunks(1)), whole);
    assert_eq!(frames(bytes.split_inclusive(|byte| byte % 8 == 0)), whole);

    let (mut channel, mut written, mut is_good) = (Channel::new(0), Vec::new(), true);
    for (kind, body) in &whole.0 {
        frame::encode(&mut written, *kind, |out| out.extend_from_slice(body)).unwrap();
        is_good &= memory::bounded(body, || read_body(*kind, body, &mut channel)).is_ok();
    }
    assert!(bytes.starts_with(&written));
    is_good && written.len() == bytes.len()
}

/// The frames that these reads give, and the error that ended them, if any did.
fn frames<'a>(reads: impl IntoIterator<Item = &'a [u8]>) -> (Vec<(Kind, Bytes)>, Option<Error>) {
    let (mut input, mut frames) = (BytesMut::new(), Vec::new());
    for read in reads {
        input.extend_from_slice(read);
        while let Some(next) = frame::decode(&mut input, MAX_BODY_BYTES).transpose() {
            match next {
                Ok(frame) => frames.push((frame.kind, frame.body)),
                Err(error) => return (frames, Some(error)),
            }
        }
    }
    (frames, None)
}
