//! Every kind of token, in each of its spellings, and Hadoop's files of them.

use crate::memory;
use creel_hadoop::credentials::Credentials;
use creel_hadoop::token::{self, Token};
use creel_hadoop::writable::Reader;
use creel_wire::allocate::Grant;
use creel_wire::depot::{Pass, Scope};
use creel_wire::frame::{read_cbor, write_cbor};
use creel_wire::hello::Hello;
use creel_wire::login::{Bearer, Login};
use creel_wire::token::{Grantee, Key, Keyring, MasterToken, Secret, sign_grants};
use creel_wire::{AppId, User};
use serde::{Serialize, de::DeserializeOwned};
use std::fmt::Debug;
use zerocopy::{FromBytes, IntoBytes};

const KEY: Key = Key(Secret(*b"no input has it."));
const APP: AppId = AppId { cluster: 1_799_000_000_000, number: 7 };
const EXPIRES: u32 = 1000;

/// Good input is a login's or a bearer's text, a Hadoop token, or a file of them.
pub fn check(bytes: &[u8]) -> bool {
    native_forgeries(bytes);
    hadoop_forgeries(bytes);
    signatures(bytes);
    memory::bounded(bytes, || {
        crate::any(&[login, login_content, bearer, alone, credentials], bytes)
    })
}

fn login(bytes: &[u8]) -> bool {
    let Ok(login) = Login::read(bytes) else { return false };
    let text = login.to_text();
    assert!(text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte)));
    let (first, rest) = text.split_at(text.len() / 2);
    assert_eq!(Login::read(format!("\u{feff}'{first}\r\n  {rest}'\n").as_bytes()).unwrap(), login);
    assert_eq!(Bearer::from_text(&text).ok(), login.token);
    true
}

/// Base64 would hide it from the fuzzer.
fn login_content(bytes: &[u8]) -> bool {
    read_cbor::<Login>(bytes).is_ok_and(|content| login(content.to_text().as_bytes()))
}

fn bearer(bytes: &[u8]) -> bool {
    let Ok(Ok(bearer)) = str::from_utf8(bytes).map(Bearer::from_text) else { return false };
    assert_eq!(Bearer::from_text(&bearer.to_text()).unwrap(), bearer);
    true
}

fn alone(bytes: &[u8]) -> bool {
    let Ok(token) = Token::read_writable(&mut Reader(bytes)) else { return false };
    assert_eq!(Token::read_writable(&mut Reader(&writable(&token))).as_ref(), Ok(&token));
    is_creels(&token)
}

fn credentials(bytes: &[u8]) -> bool {
    let Ok(read) = Credentials::read(bytes) else { return false };
    assert_eq!(Credentials::read(&read.to_bytes()).as_ref(), Ok(&read));
    read.tokens.iter().filter(|(_, token)| is_creels(token)).count() > 0
}

/// What an identifier claims is what it would claim if Creel wrote it again.
fn is_creels(token: &Token) -> bool {
    let container = token::read_container(token).inspect(|(app, grant)| {
        let again = token::read_container(&token::container(*app, grant, "")).unwrap();
        assert_eq!((again.0, again.1.as_bytes()), (*app, grant.as_bytes()));
    });
    let hello = hello(token).inspect(|hello| {
        let again = match hello {
            Hello::Master(master) => token::master(master),
            Hello::Node(node) => token::node(node, ""),
            _ => return assert!(token::read_delegation(token).is_ok()),
        };
        assert_eq!(cbor(&self::hello(&again).unwrap()), cbor(hello));
    });
    container.is_ok() || hello.is_some()
}

/// A true token with the input written into it passes only if it still says the same.
fn native_forgeries(change: &[u8]) {
    fn forge<T: Serialize + DeserializeOwned + Debug>(
        token: T,
        change: &[u8],
        passes: fn(&T) -> bool,
    ) {
        assert!(passes(&token));
        if let Some(forged) = read_cbor(&splice(&cbor(&token), change)).ok().filter(passes) {
            assert_eq!(cbor(&forged), cbor(&token), "{forged:?} passes");
        }
    }
    let master: fn(&MasterToken) -> bool = |token| ring().check_master(token).is_ok();
    forge(KEY.master_token(APP, 1), change, master);
    let fetch = Scope::Fetch { user: "ann".into(), hash: "0f".into() };
    let passes = [Scope::Uploads("ann".into()), fetch, Scope::WriteLogs(APP)]
        .map(|scope| Pass::Token(KEY.depot_token(scope, EXPIRES)));
    let node = Pass::ReadLogs(KEY.node_token(APP, 1, User::new("ann"), EXPIRES));
    for pass in passes.into_iter().chain([node]) {
        forge(pass, change, |pass| ring().check_pass(pass, 0).is_ok());
    }
}

/// Likewise in Hadoop's wrapping, where a container's token has the native one's bytes.
fn hadoop_forgeries(change: &[u8]) {
    let forge = |token| Token::read_writable(&mut Reader(&splice(&writable(&token), change))).ok();
    let master = KEY.master_token(APP, 1);
    if let Some(Hello::Master(forged)) = forge(token::master(&master)).as_ref().and_then(hello) {
        assert_eq!(ring().check_master(&forged).is_ok(), forged == master);
    }
    let node = KEY.node_token(APP, 1, User::new("ann"), EXPIRES);
    if let Some(Hello::Node(forged)) = forge(token::node(&node, "n:1")).as_ref().and_then(hello) {
        assert_eq!(ring().check_node(&forged, 0).is_ok(), forged == node);
    }
    let grantee = |app: AppId| Grantee::new(app.number, &node.user);
    let mut grant = Grant::read_from_bytes(&[1; size_of::<Grant>()]).unwrap();
    KEY.sign_grant(grantee(APP), &mut grant);
    let forged = forge(token::container(APP, &grant, "n:1"));
    if let Some(Ok((app, forged))) = forged.as_ref().map(token::read_container) {
        // The ask's id is only the master's own note.
        let is_same = Grant { ask: grant.ask, ..forged }.as_bytes() == grant.as_bytes();
        let passes = ring().check_grant(grantee(app), &forged, 0).is_ok();
        assert_eq!(passes, is_same && app.number == APP.number);
    }
}

/// The vector code signs any grants as the library does.
fn signatures(bytes: &[u8]) {
    let records = bytes.chunks_exact(size_of::<Grant>()).take(17);
    let mut grants = Vec::from_iter(records.map(|record| Grant::read_from_bytes(record).unwrap()));
    let key_of = |grant: &Grant| KEY.of_node(grant.node_id(), 0);
    let grantee = |grant: &Grant| Grantee::new(grant.ask.get() as u32, &User::new("ann"));
    let grantees = Vec::from_iter(grants.iter().map(grantee));
    sign_grants(&mut grants, &grantees, key_of);
    for signed in grants {
        let mut grant = signed;
        key_of(&signed).sign_grant(grantee(&signed), &mut grant);
        assert!(grant.proof == signed.proof);
    }
}

/// `change` has a place, how many bytes to take out there, and then those to put in.
fn splice(bytes: &[u8], change: &[u8]) -> Vec<u8> {
    let [at, taken, put @ ..] = change else { return bytes.into() };
    let (before, after) = bytes.split_at(usize::from(*at) % bytes.len());
    [before, put, after.get(usize::from(*taken)..).unwrap_or_default()].concat()
}

fn hello(token: &Token) -> Option<Hello> {
    let proof = Secret::read_from_bytes(&token.password).ok()?;
    Some(token::hello(token::claims(&token.identifier).ok()?, proof))
}

fn ring() -> Keyring {
    Keyring { newest: Key(Secret([7; 16])), older: vec![KEY] }
}

fn cbor(value: &impl Serialize) -> Vec<u8> {
    let mut bytes = Vec::new();
    write_cbor(&mut bytes, value);
    bytes
}

fn writable(token: &Token) -> Vec<u8> {
    let mut bytes = Vec::new();
    token.write_writable(&mut bytes);
    bytes
}
