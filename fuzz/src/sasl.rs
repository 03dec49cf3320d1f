//! DIGEST-MD5, and the streams that it protects.

use crate::ipc::frames;
use crate::memory;
use creel_hadoop::ipc::Codec;
use creel_hadoop::sasl::digest;
use creel_hadoop::token::{self, Token};
use creel_wire::guest::Protection;

/// Good input is a challenge, or a response with one of Creel's tokens.
pub fn check(bytes: &[u8]) -> bool {
    protected(bytes);
    memory::bounded(bytes, || crate::any(&[response, challenge], bytes))
}

fn response(bytes: &[u8]) -> bool {
    digest::Response::parse(bytes, "nonce", Protection::Authentication).is_ok_and(|response| {
        assert!(response.check(b"a password that no input has").is_none());
        token::claims(&response.identifier).is_ok()
    })
}

fn challenge(bytes: &[u8]) -> bool {
    digest::respond(bytes, &Token::default(), Protection::Authentication).is_ok()
}

/// The bytes on a protected connection: as a forgery, and as what a true client sends.
fn protected(bytes: &[u8]) {
    let level = Protection::ALL[1 + bytes.len() % 2];
    let cipher = ["3des", "rc4"][bytes.len() / 2 % 2];
    let offer = String::from_utf8(digest::challenge("nonce", level)).unwrap();
    let offer = offer.replace("3des,rc4", cipher);
    let (response, agreed) = digest::respond(offer.as_bytes(), &Token::default(), level).unwrap();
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
}
