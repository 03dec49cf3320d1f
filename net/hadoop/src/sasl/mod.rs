//! SASL's two mechanisms, each as a server and as a client, and the protection that they agree on.

pub mod digest;
mod directives;
pub mod gssapi;
mod seal;

use crate::Exception;
use crate::exception::DENIED;
use creel_trust::kerberos::Context;
use creel_wire::guest::Protection;
use seal::Seal;

/// The largest wrapped piece that we say we take, and that a peer takes unless it says otherwise.
const BUFFER_BYTES: usize = 65536;
/// More than either mechanism adds to a piece.
const OVERHEAD_BYTES: usize = 128;

/// Signs, and perhaps encrypts, pieces of a connection's stream.
pub struct Layer {
    keys: Keys,
    piece_bytes: usize,
}

enum Keys {
    Digest { sending: Box<Seal>, receiving: Box<Seal> },
    Kerberos { context: Context, encrypts: bool },
}

impl Layer {
    /// `buffer_bytes` is the largest wrapped piece that the peer takes.
    fn new(keys: Keys, buffer_bytes: usize) -> Self {
        // Tiny pieces would multiply the work of a large reply.
        Self { keys, piece_bytes: buffer_bytes.clamp(1024, BUFFER_BYTES) - OVERHEAD_BYTES }
    }

    /// The most that may be wrapped at once.
    pub fn piece_bytes(&self) -> usize {
        self.piece_bytes
    }

    /// Protects our next piece.
    pub fn wrap(&mut self, piece: &[u8]) -> Result<Vec<u8>, Exception> {
        match &mut self.keys {
            Keys::Digest { sending, .. } => sending.close(piece),
            Keys::Kerberos { context, encrypts } => Ok(context.wrap(piece, *encrypts)?),
        }
    }

    /// Checks the peer's next piece.
    pub fn unwrap(&mut self, wrapped: Vec<u8>) -> Result<Vec<u8>, Exception> {
        match &mut self.keys {
            Keys::Digest { receiving, .. } => receiving.open(wrapped),
            Keys::Kerberos { context, encrypts } => Ok(context.unwrap(&wrapped, *encrypts)?),
        }
    }
}

/// The levels from `least` up.
fn levels(least: Protection) -> impl Iterator<Item = Protection> {
    Protection::ALL.into_iter().filter(move |&level| level >= least)
}

fn too_weak(least: Protection) -> Exception {
    let message = format!("both sides must have hadoop.rpc.protection = {}", least.name());
    Exception::new(DENIED, message)
}
