//! Readers of what Hadoop's clients send. Each says whether it took the bytes as good.

use creel_hadoop::Exception;
use creel_hadoop::credentials::Credentials;
use creel_hadoop::ipc::messages::{CONTEXT, Context, Header, Method, PING, SASL, Sasl};
use creel_hadoop::ipc::{Codec, MAX_GREETING_BYTES, take};
use creel_hadoop::sasl::digest;
use creel_hadoop::token::{self, Token};
use creel_wire::guest::Protection;

/// The bytes after a preamble. Their frames must not depend on how they were split into reads.
pub fn ipc(bytes: &[u8]) -> bool {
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

/// A message of DIGEST-MD5 from either side; and the same bytes on a protected connection, as a
/// forgery and as what a true client sends.
pub fn sasl(bytes: &[u8]) -> bool {
    let (token, least) = (Token::default(), Protection::Authentication);
    let is_response = digest::Response::parse(bytes, "nonce", least).is_ok_and(|response| {
        assert!(response.check(b"a password that no input has").is_none());
        token::claims(&response.identifier).is_ok()
    });
    let is_challenge = digest::respond(bytes, &token, least).is_ok();

    let level = Protection::ALL[1 + bytes.len() % 2];
    let cipher = ["3des", "rc4"][bytes.len() / 2 % 2];
    let offer = String::from_utf8(digest::challenge("nonce", level)).unwrap();
    let offer = offer.replace("3des,rc4", cipher);
    let (response, agreed) = digest::respond(offer.as_bytes(), &token, level).unwrap();
    let layer = || digest::Response::parse(&response, "nonce", level).unwrap().check(&[])?.layer;
    assert!(layer().unwrap().unwrap(bytes.into()).is_err());
    let protected = |mut codec: Codec, layer| {
        codec.protect(layer);
        codec
    };
    assert_eq!(frames(protected(Codec::default(), layer()), [bytes]).0.len(), 0);
    let mut client = protected(Codec::of_client(), agreed.layer);
    bytes.chunks(100).for_each(|piece| client.send(piece).unwrap());
    let unwrapped = frames(protected(Codec::default(), layer()), [&client.output[..]]);
    assert_eq!(unwrapped, frames(Codec::default(), [bytes]));
    is_response || is_challenge
}

/// A file of credentials, which must survive being written again, and the tokens in it.
pub fn credentials(bytes: &[u8]) -> bool {
    let Ok(read) = Credentials::read(bytes) else { return false };
    assert_eq!(Credentials::read(&read.to_bytes()).as_ref(), Ok(&read));
    let is_creels = |token: &Token| {
        token::claims(&token.identifier).is_ok() | token::read_container(token).is_ok()
    };
    read.tokens.iter().filter(|(_, token)| is_creels(token)).count() > 0
}

/// The frames that these reads give, and the error that ended them, if any did.
fn frames<'a>(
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
