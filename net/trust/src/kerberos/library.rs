//! GSSAPI's C interface (RFC 2744, and MIT's credential stores), found at run time.

use super::Error;
use std::error::Error as _;
use std::ffi::{c_char, c_int, c_void};
use std::marker::PhantomData;
use std::ptr::null;
use std::sync::OnceLock;

const FILE: &str = "libgssapi_krb5.so.2";

/// A name, credential or context, which only the library can read.
pub type Raw = *mut c_void;
/// A result that we never ask for, by passing null.
pub type Unwanted = *mut c_void;

/// Bytes that we lend to the library, or that it gives us.
#[repr(C)]
pub struct Buffer<'a> {
    pub length: usize,
    pub value: *const u8,
    lifetime: PhantomData<&'a [u8]>,
}

impl<'a> Buffer<'a> {
    pub const EMPTY: Self = Self { length: 0, value: null(), lifetime: PhantomData };

    pub fn of(bytes: &'a [u8]) -> Self {
        Self { length: bytes.len(), value: bytes.as_ptr(), lifetime: PhantomData }
    }

    /// For a token, which MIT's library may rearrange in place although it is only an input.
    pub fn scratch(bytes: &'a mut [u8]) -> Self {
        Self { length: bytes.len(), value: bytes.as_mut_ptr(), lifetime: PhantomData }
    }
}

/// Where credentials are kept, as keys and values.
#[repr(C)]
pub struct Store<'a> {
    count: u32,
    first: *const [*const c_char; 2],
    lifetime: PhantomData<&'a [[*const c_char; 2]]>,
}

impl<'a> Store<'a> {
    pub fn of(pairs: &'a [[*const c_char; 2]]) -> Self {
        Self { count: pairs.len() as u32, first: pairs.as_ptr(), lifetime: PhantomData }
    }
}

#[repr(C)]
pub struct Oid {
    length: u32,
    der: *const u8,
}

impl Oid {
    /// 1.2.840.113554.1.2.2
    pub const KERBEROS: Self = Self::new(b"\x2a\x86\x48\x86\xf7\x12\x01\x02\x02");
    /// 1.3.6.1.5.5.2
    pub const SPNEGO: Self = Self::new(b"\x2b\x06\x01\x05\x05\x02");
    /// 1.2.840.113554.1.2.1.4: a service, which with no host is that service on any.
    pub const SERVICE_NAME: Self = Self::new(b"\x2a\x86\x48\x86\xf7\x12\x01\x02\x01\x04");
    /// 1.2.840.113554.1.2.2.1: a name that is taken as written, with no question to DNS.
    pub const PRINCIPAL_NAME: Self = Self::new(b"\x2a\x86\x48\x86\xf7\x12\x01\x02\x02\x01");

    const fn new(der: &'static [u8]) -> Self {
        Self { length: der.len() as u32, der: der.as_ptr() }
    }
}

#[repr(C)]
pub struct Mechanisms<'a> {
    count: usize,
    first: *const Oid,
    lifetime: PhantomData<&'a [Oid]>,
}

impl<'a> Mechanisms<'a> {
    pub fn of(all: &'a [Oid]) -> Self {
        Self { count: all.len(), first: all.as_ptr(), lifetime: PhantomData }
    }
}

#[repr(C)]
pub struct Bindings<'a> {
    initiator_kind: u32,
    initiator: Buffer<'a>,
    acceptor_kind: u32,
    acceptor: Buffer<'a>,
    data: Buffer<'a>,
}

impl<'a> Bindings<'a> {
    /// Without addresses, which NAT would change.
    pub fn of(data: &'a [u8]) -> Self {
        let (initiator, acceptor, data) = (Buffer::EMPTY, Buffer::EMPTY, Buffer::of(data));
        Self { initiator_kind: 0, initiator, acceptor_kind: 0, acceptor, data }
    }
}

/// Every function returns a major status, and puts a minor one in its first argument.
macro_rules! functions {
    ($($name:ident($($argument:ident: $type:ty),*);)*) => {
        pub struct Library {
            $(pub $name: unsafe extern "C" fn(minor: &mut u32, $($argument: $type),*) -> u32,)*
            _loaded: libloading::Library,
        }

        fn load(file: &str) -> Result<Library, libloading::Error> {
            // SAFETY: MIT's library may be loaded at any time and from any thread. The types are
            // those of its headers, and the pointers last as long as `_loaded`.
            unsafe {
                let loaded = libloading::Library::new(file)?;
                Ok(Library {
                    $($name: *loaded.get(concat!("gss_", stringify!($name)))?,)*
                    _loaded: loaded,
                })
            }
        }
    };
}

functions! {
    import_name(text: &Buffer<'_>, kind: &Oid, name: &mut Raw);
    display_name(name: Raw, text: &mut Buffer<'_>, kind: Unwanted);
    display_status(status: u32, kind: c_int, mechanism: &Oid, more: &mut u32, text: &mut Buffer<'_>);
    acquire_cred_from(name: Raw, seconds: u32, mechanisms: &Mechanisms<'_>, usage: c_int,
        store: &Store<'_>, credential: &mut Raw, found: Unwanted, lasts: Unwanted);
    inquire_cred(credential: Raw, name: &mut Raw, lasts: Unwanted, usage: Unwanted, found: Unwanted);
    init_sec_context(credential: Raw, context: &mut Raw, target: Raw, mechanism: &Oid, wanted: u32,
        seconds: u32, bindings: Option<&Bindings<'_>>, input: &Buffer<'_>, found: Unwanted,
        output: &mut Buffer<'_>, flags: &mut u32, lasts: Unwanted);
    accept_sec_context(context: &mut Raw, credential: Raw, input: &Buffer<'_>,
        bindings: Option<&Bindings<'_>>, source: &mut Raw, found: Unwanted, output: &mut Buffer<'_>,
        flags: &mut u32, lasts: Unwanted, delegated: Unwanted);
    wrap(context: Raw, encrypt: c_int, quality: u32, input: &Buffer<'_>, encrypted: &mut c_int,
        output: &mut Buffer<'_>);
    unwrap(context: Raw, input: &Buffer<'_>, output: &mut Buffer<'_>, encrypted: &mut c_int,
        quality: Unwanted);
    release_buffer(buffer: &mut Buffer<'_>);
    release_name(name: &mut Raw);
    release_cred(credential: &mut Raw);
    delete_sec_context(context: &mut Raw, token: Unwanted);
}

/// The library, which is never unloaded. A failure is not remembered, so installing it is enough.
pub fn library() -> Result<&'static Library, Error> {
    static LIBRARY: OnceLock<Library> = OnceLock::new();
    match LIBRARY.get() {
        Some(library) => Ok(library),
        None => open(FILE).map(|library| LIBRARY.get_or_init(|| library)),
    }
}

fn open(file: &str) -> Result<Library, Error> {
    load(file).map_err(|error| {
        let cause = error.source().map_or_else(|| error.to_string(), ToString::to_string);
        Error::new(format!(
            "Kerberos needs MIT's GSSAPI library: {cause}; \
             install libgssapi-krb5-2 (Debian, Ubuntu) or krb5-libs (Red Hat)"
        ))
    })
}

#[test]
fn an_absent_library_names_its_package() {
    let error = open("libgssapi_absent.so.2").err().unwrap().to_string();
    assert!(error.contains("libgssapi_absent") && error.contains("libgssapi-krb5-2"), "{error}");
}
