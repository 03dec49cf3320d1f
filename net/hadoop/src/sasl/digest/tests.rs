use super::*;

fn token() -> Token {
    Token { identifier: b"id".into(), password: b"password".into(), ..Token::default() }
}

fn agree(level: Protection, cipher: &str) -> [Option<Layer>; 2] {
    let offer = String::from_utf8(challenge("n", level)).unwrap().replace("3des,rc4", cipher);
    let (response, client) = respond(offer.as_bytes(), &token(), level).unwrap();
    let read = Response::parse(&response, "n", level).unwrap();
    assert_eq!(read.identifier, b"id");
    assert!(read.check(b"other").is_none());
    let replayed = Response::parse(&response, "another nonce", level).unwrap();
    assert!(replayed.check(b"password").is_none());
    let server = read.check(b"password").unwrap();
    [client.check(&server.proof).unwrap(), server.layer]
}

#[test]
fn a_lower_level_than_the_servers_is_refused() {
    use Protection::{Authentication, Integrity, Privacy};
    assert!(agree(Authentication, "3des").iter().all(Option::is_none));
    for (low, high) in
        [(Authentication, Integrity), (Authentication, Privacy), (Integrity, Privacy)]
    {
        let (response, _) = respond(&challenge("n", low), &token(), low).unwrap();
        let refusal = Response::parse(&response, "n", high).err().unwrap();
        assert!(refusal.message.ends_with(high.name()), "{refusal}");
    }
}

#[test]
fn a_piece_that_is_altered_cut_or_repeated_is_refused() {
    let piece = b"some words that travel";
    for (level, cipher) in [
        (Protection::Integrity, "3des"),
        (Protection::Privacy, "3des"),
        (Protection::Privacy, "rc4"),
    ] {
        let pair = || {
            let [mut client, server] = agree(level, cipher).map(Option::unwrap);
            (client.wrap(piece).unwrap(), client, server)
        };
        let (wrapped, mut client, mut server) = pair();
        assert_eq!(wrapped.starts_with(piece), level == Protection::Integrity);
        assert_eq!(server.unwrap(wrapped.clone()).unwrap(), piece);
        for length in 1..20 {
            let reply = server.wrap(&piece[..length]).unwrap();
            assert_eq!(client.unwrap(reply).unwrap(), piece[..length]);
        }
        assert!(server.unwrap(wrapped.clone()).is_err());
        for at in 0..wrapped.len() {
            let (mut altered, _, mut server) = pair();
            altered[at] ^= 1;
            assert!(server.unwrap(altered).is_err(), "{cipher}, byte {at}");
            let (whole, _, mut server) = pair();
            assert!(server.unwrap(whole[..at].into()).is_err(), "{cipher}, {at} bytes");
        }
    }
}

/// Each line has the JDK's response and final proof, and then two pieces that each side wrapped.
#[test]
fn the_server_agrees_with_javas_to_the_byte() {
    for line in include_str!("java.txt").lines() {
        let words = Vec::from_iter(line.split(' '));
        let said = Directives::parse(words[0].as_bytes()).unwrap();
        let (nonce, least) = (said.require("nonce").unwrap(), Protection::Integrity);
        let response = Response::parse(words[0].as_bytes(), nonce, least).unwrap();
        let Agreed { proof, layer } = response.check(b"password").unwrap();
        assert_eq!(proof, words[1].as_bytes());
        let mut layer = layer.unwrap();
        for (piece, wrapped) in [&b"one"[..], b"second"].into_iter().zip(words[2..].chunks(2)) {
            assert_eq!(layer.unwrap(hex::decode(wrapped[0]).unwrap()).unwrap(), piece);
            assert_eq!(hex::encode(layer.wrap(piece).unwrap()), wrapped[1]);
        }
    }
}
