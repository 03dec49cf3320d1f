//! DIGEST-MD5's protection of one direction: RFC 2831, 2.3 and 2.4.

use crate::Exception;
use cbc::cipher::{Array, BlockModeDecrypt, BlockModeEncrypt, KeyInit, KeyIvInit};
use des::TdesEde2;
use hmac::{Hmac, Mac};
use md5::{Digest, Md5};
use rc4::{Rc4, StreamCipher};
use subtle::ConstantTimeEq;

const MAC_BYTES: usize = 10;
const BLOCK_BYTES: usize = 8;

#[derive(Clone, Copy)]
pub enum Way {
    ToServer,
    ToClient,
}

/// The RFC's two strong ciphers. Its others have keys of at most 56 bits.
#[derive(Clone, Copy)]
pub enum Cipher {
    TripleDes,
    Rc4,
}

impl Cipher {
    /// Best first.
    pub const ALL: [Self; 2] = [Self::TripleDes, Self::Rc4];

    pub fn name(self) -> &'static str {
        match self {
            Self::TripleDes => "3des",
            Self::Rc4 => "rc4",
        }
    }
}

/// A cipher's state runs on from one piece to the next.
enum State {
    Clear,
    Rc4(Box<Rc4>),
    /// A seal only ever uses one of the two.
    TripleDes(Box<(cbc::Encryptor<TdesEde2>, cbc::Decryptor<TdesEde2>)>),
}

pub struct Seal {
    signer: Hmac<Md5>,
    state: State,
    next: u32,
}

impl Seal {
    pub fn new(session: &[u8; 16], way: Way, cipher: Option<Cipher>) -> Self {
        let way = match way {
            Way::ToServer => "client-to-server",
            Way::ToClient => "server-to-client",
        };
        let key = |from: &str, purpose: &str| {
            let constant = format!("Digest {from} to {way} {purpose} key magic constant");
            Md5::new_with_prefix(session).chain_update(constant).finalize()
        };
        const FITS: &str = "the sizes are right";
        let signer = Hmac::new_from_slice(&key("session key", "signing")).expect(FITS);
        let key = key("H(A1)", "sealing");
        let state = match cipher {
            None => State::Clear,
            Some(Cipher::Rc4) => State::Rc4(Box::new(Rc4::new_from_slice(&key).expect(FITS))),
            Some(Cipher::TripleDes) => {
                let (key, start) = ([des_key(&key[..7]), des_key(&key[7..14])].concat(), &key[8..]);
                State::TripleDes(Box::new((
                    cbc::Encryptor::new_from_slices(&key, start).expect(FITS),
                    cbc::Decryptor::new_from_slices(&key, start).expect(FITS),
                )))
            }
        };
        Self { signer, state, next: 0 }
    }

    pub fn close(&mut self, piece: &[u8]) -> Result<Vec<u8>, Exception> {
        let (mut out, mac) = (piece.to_vec(), self.mac(piece));
        if let State::TripleDes(_) = self.state {
            let padding = BLOCK_BYTES - (piece.len() + MAC_BYTES) % BLOCK_BYTES;
            out.resize(piece.len() + padding, padding as u8);
        }
        out.extend(mac);
        match &mut self.state {
            State::Clear => {}
            State::Rc4(stream) => stream.apply_keystream(&mut out),
            State::TripleDes(both) => both.0.encrypt_blocks(Array::slice_as_chunks_mut(&mut out).0),
        }
        out.extend(self.trailer()?);
        Ok(out)
    }

    pub fn open(&mut self, wrapped: Vec<u8>) -> Result<Vec<u8>, Exception> {
        let altered = || Exception::malformed("a protected message is altered or out of order");
        self.read(wrapped).ok_or_else(altered)
    }

    fn read(&mut self, mut bytes: Vec<u8>) -> Option<Vec<u8>> {
        let (body, trailer) = bytes.split_last_chunk_mut::<6>()?;
        let mut is_padded = false;
        match &mut self.state {
            State::Clear => {}
            State::Rc4(stream) => stream.apply_keystream(body),
            State::TripleDes(both) => {
                let (blocks, []) = Array::slice_as_chunks_mut(body) else { return None };
                both.1.decrypt_blocks(blocks);
                is_padded = true;
            }
        }
        let (padded, mac) = body.split_last_chunk::<MAC_BYTES>()?;
        let padding = if is_padded { (*padded.last()?).into() } else { 0 };
        // Bad padding fails where a bad signature does, so that neither can be told from the other.
        let (piece, fill) = padded.split_at(padded.len().saturating_sub(padding));
        let is_filled = fill.iter().all(|&byte| usize::from(byte) == padding);
        let is_right = bool::from(self.mac(piece).ct_eq(mac)) & is_filled;
        let (length, is_next) = (piece.len(), self.trailer().ok()? == *trailer);
        bytes.truncate(length);
        (is_right && is_next).then_some(bytes)
    }

    fn mac(&self, piece: &[u8]) -> [u8; MAC_BYTES] {
        let signer = self.signer.clone().chain_update(self.next.to_be_bytes()).chain_update(piece);
        *signer.finalize().into_bytes().first_chunk().expect("MD5 has 16 bytes")
    }

    /// The kind and number of the piece, which this counts.
    fn trailer(&mut self) -> Result<[u8; 6], Exception> {
        let [a, b, c, d] = self.next.to_be_bytes();
        let spent = || Exception::malformed("the connection has used all its numbers");
        self.next = self.next.checked_add(1).ok_or_else(spent)?;
        Ok([0, 1, a, b, c, d])
    }
}

/// Spreads 56 bits over eight bytes. DES ignores the lowest bit of each.
fn des_key(seven: &[u8]) -> [u8; 8] {
    let bits = seven.iter().fold(0, |sum, &byte| sum << 8 | u64::from(byte));
    std::array::from_fn(|at| ((bits >> (49 - 7 * at)) as u8) << 1)
}
