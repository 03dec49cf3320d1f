//! Safe calls into the library. What it allocates is owned here, and released when dropped.
//!
//! In every call, the references outlive it, each handle is null or one that the library gave out,
//! and only results that RFC 2744 makes optional are null. That is what "as above" means below.

use super::error::{Error, Status};
use super::library::{Bindings, Buffer, Library, Mechanisms, Oid, Raw, Store, library};
use std::ffi::{CStr, c_int};
use std::ptr::null_mut;

/// The other side has proved itself too.
pub const MUTUAL: u32 = 2;
/// Wrapped messages cannot be repeated or reordered, and are signed and may be encrypted.
const PROTECTED: u32 = 4 | 8 | 16 | 32;
pub const ANONYMOUS: u32 = 64;
/// The initiator gave bindings, and they are the acceptor's.
pub const CHANNEL_BOUND: u32 = 2048;

const CONTINUE_NEEDED: u32 = 1;
const FOR_INITIATING: c_int = 1;
const FOR_ACCEPTING: c_int = 2;
const MAJOR: c_int = 1;
const MINOR: c_int = 2;

#[derive(Clone, Copy, Debug)]
enum Kind {
    Name,
    Credential,
    Context,
}

#[derive(Debug)]
struct Handle(Raw, Kind);

// SAFETY: the library ties no handle to a thread. A handle is not `Sync`, so calls never overlap.
unsafe impl Send for Handle {}

impl Drop for Handle {
    fn drop(&mut self) {
        let Some(gss) = (!self.0.is_null()).then(library).and_then(Result::ok) else { return };
        // SAFETY: the library gave out this handle, as this kind, and nothing else owns it.
        unsafe {
            match self.1 {
                Kind::Name => (gss.release_name)(&mut 0, &mut self.0),
                Kind::Credential => (gss.release_cred)(&mut 0, &mut self.0),
                Kind::Context => (gss.delete_sec_context)(&mut 0, &mut self.0, null_mut()),
            };
        }
    }
}

/// Makes a call that may fill a buffer, and gives its major status and a copy of the bytes.
fn output(gss: &Library, call: impl FnOnce(&mut Buffer<'_>) -> u32) -> (u32, Vec<u8>) {
    let mut buffer = Buffer::EMPTY;
    let major = call(&mut buffer);
    if buffer.value.is_null() {
        return (major, Vec::new());
    }
    // SAFETY: the library allocated these bytes, and they are copied before it takes them back.
    unsafe {
        let bytes = std::slice::from_raw_parts(buffer.value, buffer.length).to_vec();
        (gss.release_buffer)(&mut 0, &mut buffer);
        (major, bytes)
    }
}

/// Makes a call that must end with the status `expected`. Any other is a failure, even one that
/// GSSAPI counts as a remark, such as that a message is a repeat.
fn call(
    expected: u32,
    call: impl FnOnce(&Library, &mut u32, &mut Buffer<'_>) -> u32,
) -> Result<Vec<u8>, Error> {
    let (gss, mut minor) = (library()?, 0);
    let (major, bytes) = output(gss, |buffer| call(gss, &mut minor, buffer));
    if major == expected {
        return Ok(bytes);
    }
    // The details of a minor status are kept by thread, and only until the next failure.
    let (code, kind) = if Status::has_detail(minor) { (minor, MINOR) } else { (major, MAJOR) };
    // SAFETY: as above.
    let (_, words) = output(gss, |text| unsafe {
        (gss.display_status)(&mut 0, code, kind, &Oid::KERBEROS, &mut 0, text)
    });
    Err(Status { major, minor, needs_ticket: expected == CONTINUE_NEEDED }
        .explain(&String::from_utf8_lossy(&words)))
}

#[derive(Debug)]
pub struct Name(Handle);

impl Name {
    fn null() -> Self {
        Self(Handle(null_mut(), Kind::Name))
    }

    pub fn new(principal: &str) -> Result<Self, Error> {
        Self::import(principal, &Oid::PRINCIPAL_NAME)
    }

    pub fn of_service(service: &str) -> Result<Self, Error> {
        Self::import(service, &Oid::SERVICE_NAME)
    }

    fn import(text: &str, kind: &Oid) -> Result<Self, Error> {
        let (mut name, text) = (Self::null(), Buffer::of(text.as_bytes()));
        // SAFETY: as above.
        call(0, |gss, minor, _| unsafe { (gss.import_name)(minor, &text, kind, &mut name.0.0) })?;
        Ok(name)
    }

    pub fn text(&self) -> Result<String, Error> {
        // SAFETY: as above.
        let text = call(0, |gss, minor, text| unsafe {
            (gss.display_name)(minor, self.0.0, text, null_mut())
        })?;
        String::from_utf8(text).map_err(|_| Error::new("the principal's name is not UTF-8"))
    }
}

/// A service's keys.
#[derive(Debug)]
pub struct Keys(Handle);

impl Keys {
    pub fn from_keytab(keytab: &CStr, name: &Name, mechanisms: &[Oid]) -> Result<Self, Error> {
        Self::acquire(&[[c"keytab", keytab]], FOR_ACCEPTING, name, mechanisms)
    }

    /// For calling other services. The library gets tickets as they are needed, and keeps them in `cache`.
    pub fn for_calling(keytab: &CStr, cache: &CStr, name: &Name) -> Result<Self, Error> {
        let store = [[c"client_keytab", keytab], [c"ccache", cache]];
        Self::acquire(&store, FOR_INITIATING, name, &[Oid::KERBEROS])
    }

    fn acquire(
        store: &[[&CStr; 2]],
        usage: c_int,
        name: &Name,
        mechanisms: &[Oid],
    ) -> Result<Self, Error> {
        let mut keys = Handle(null_mut(), Kind::Credential);
        let pairs = Vec::from_iter(store.iter().map(|pair| pair.map(CStr::as_ptr)));
        let store = Store::of(&pairs);
        let only = Mechanisms::of(mechanisms);
        // SAFETY: as above.
        call(0, |gss, minor, _| unsafe {
            let (name, no) = (name.0.0, null_mut());
            (gss.acquire_cred_from)(minor, name, 0, &only, usage, &store, &mut keys.0, no, no)
        })?;
        Ok(Self(keys))
    }

    /// Their owner, with its realm.
    pub fn name(&self) -> Result<Name, Error> {
        let (mut name, no) = (Name::null(), null_mut());
        // SAFETY: as above.
        call(0, |gss, minor, _| unsafe {
            (gss.inquire_cred)(minor, self.0.0, &mut name.0.0, no, no, no)
        })?;
        Ok(name)
    }
}

/// A security context, finished or not.
#[derive(Debug)]
pub struct Session {
    handle: Handle,
    /// What the two sides have agreed on.
    pub flags: u32,
}

impl Session {
    pub fn new() -> Self {
        Self { handle: Handle(null_mut(), Kind::Context), flags: 0 }
    }

    /// Makes the first token, from `keys` or the caller's ticket cache, or else checks the answer to it.
    pub fn initiate(
        &mut self,
        keys: Option<&Keys>,
        target: &Name,
        bindings: Option<&[u8]>,
        answer: Option<&[u8]>,
    ) -> Result<Vec<u8>, Error> {
        let (bindings, no) = (bindings.map(Bindings::of), null_mut());
        let mut answer = answer.map(<[u8]>::to_vec);
        let expected = if answer.is_some() { 0 } else { CONTINUE_NEEDED };
        let input = answer.as_deref_mut().map_or(Buffer::EMPTY, Buffer::scratch);
        // SAFETY: as above.
        call(expected, |gss, minor, token| unsafe {
            (gss.init_sec_context)(
                minor,
                keys.map_or(no, |keys| keys.0.0),
                &mut self.handle.0,
                target.0.0,
                &Oid::KERBEROS,
                MUTUAL | PROTECTED,
                0,
                bindings.as_ref(),
                &input,
                no,
                token,
                &mut self.flags,
                no,
            )
        })
    }

    /// Checks an initiator's token, and gives its name and the answer.
    pub fn accept(
        &mut self,
        keys: &Keys,
        bindings: Option<&[u8]>,
        token: &[u8],
    ) -> Result<(Name, Vec<u8>), Error> {
        let (mut source, bindings, no) = (Name::null(), bindings.map(Bindings::of), null_mut());
        // SAFETY: as above.
        let answer = call(0, |gss, minor, answer| unsafe {
            (gss.accept_sec_context)(
                minor,
                &mut self.handle.0,
                keys.0.0,
                &Buffer::scratch(&mut token.to_vec()),
                bindings.as_ref(),
                &mut source.0.0,
                no,
                answer,
                &mut self.flags,
                no,
                no,
            )
        })?;
        Ok((source, answer))
    }

    /// Gives the token, and whether the message in it is encrypted.
    pub fn wrap(&mut self, message: &[u8], encrypt: bool) -> Result<(Vec<u8>, bool), Error> {
        let (message, mut encrypted) = (Buffer::of(message), 0);
        // SAFETY: as above.
        let token = call(0, |gss, minor, token| unsafe {
            (gss.wrap)(minor, self.handle.0, encrypt.into(), 0, &message, &mut encrypted, token)
        })?;
        Ok((token, encrypted != 0))
    }

    /// Gives the message, and whether it was encrypted.
    pub fn unwrap(&mut self, token: &[u8]) -> Result<(Vec<u8>, bool), Error> {
        let (mut copy, mut encrypted) = (token.to_vec(), 0);
        let token = Buffer::scratch(&mut copy);
        // SAFETY: as above.
        let message = call(0, |gss, minor, message| unsafe {
            (gss.unwrap)(minor, self.handle.0, &token, message, &mut encrypted, null_mut())
        })?;
        Ok((message, encrypted != 0))
    }
}
