//! SipHash-2-4 of eight container tokens at once, one in each lane of a vector.

use super::{Grantee, Key};
use crate::allocate::Grant;
use fearless_simd::{Level, dispatch, prelude::*, u64x8};

const LANES: usize = 8;
/// A grantee, then a grant's claims, and the length in the last byte.
const WORDS: usize = 8;

/// Does [`Key::sign_grant`] for many grants, each with its own grantee and with the key that `key_of`
/// gives for it.
#[inline]
pub fn sign_grants(grants: &mut [Grant], grantees: &[Grantee], key_of: impl Fn(&Grant) -> Key) {
    sign_at(Level::new(), grants, grantees, key_of);
}

#[inline]
fn sign_at(level: Level, grants: &mut [Grant], to: &[Grantee], key_of: impl Fn(&Grant) -> Key) {
    assert_eq!(grants.len(), to.len());
    dispatch!(level, simd => {
        for (grants, to) in grants.chunks_mut(LANES).zip(to.chunks(LANES)) {
            let (mut key, mut message) = ([[0; LANES]; 2], [[0; LANES]; WORDS]);
            for (lane, (grant, grantee)) in grants.iter().zip(to).enumerate() {
                let whole = u128::from_le_bytes(key_of(grant).0.0);
                (key[0][lane], key[1][lane]) = (whole as u64, (whole >> 64) as u64);
                for (row, word) in message.iter_mut().zip(words(*grantee, grant)) {
                    row[lane] = word;
                }
            }
            let [low, high] = hash(simd, &key, &message);
            for (lane, grant) in grants.iter_mut().enumerate() {
                grant.proof.0 = (u128::from(high[lane]) << 64 | u128::from(low[lane])).to_le_bytes();
            }
        }
    })
}

#[inline(always)]
fn words(grantee: Grantee, grant: &Grant) -> [u64; WORDS] {
    let claims = grant.claims();
    let (whole, rest) = claims.as_chunks();
    let rest = u32::from_le_bytes(rest.try_into().expect("claims end with half a word"));
    let mut words = [grantee.0; WORDS];
    for (word, bytes) in words[1..].iter_mut().zip(whole) {
        *word = u64::from_le_bytes(*bytes);
    }
    words[WORDS - 1] = ((size_of::<Grantee>() + claims.len()) as u64) << 56 | u64::from(rest);
    words
}

#[inline(always)]
fn hash<S: Simd>(
    simd: S,
    key: &[[u64; LANES]; 2],
    message: &[[u64; LANES]; WORDS],
) -> [u64x8<S>; 2] {
    let (k0, k1) = (u64x8::load_array_ref(simd, &key[0]), u64x8::load_array_ref(simd, &key[1]));
    // The constants are those of SipHash's specification, for 128 bits of output.
    let mut v = [
        k0 ^ u64::from_be_bytes(*b"somepseu"),
        k1 ^ (u64::from_be_bytes(*b"dorandom") ^ 0xee),
        k0 ^ u64::from_be_bytes(*b"lygenera"),
        k1 ^ u64::from_be_bytes(*b"tedbytes"),
    ];
    for word in message {
        let word = u64x8::load_array_ref(simd, word);
        v[3] ^= word;
        rounds(&mut v, 2);
        v[0] ^= word;
    }
    v[2] ^= 0xee;
    rounds(&mut v, 4);
    let low = v[0] ^ v[1] ^ v[2] ^ v[3];
    v[1] ^= 0xdd;
    rounds(&mut v, 4);
    [low, v[0] ^ v[1] ^ v[2] ^ v[3]]
}

#[inline(always)]
fn rounds<S: Simd>([a, b, c, d]: &mut [u64x8<S>; 4], count: usize) {
    for _ in 0..count {
        (*a, *c) = (*a + *b, *c + *d);
        (*b, *d) = (rotate(*b, 13) ^ *a, rotate(*d, 16) ^ *c);
        (*a, *c) = (rotate(*a, 32) + *d, *c + *b);
        (*b, *d) = (rotate(*b, 17) ^ *c, rotate(*d, 21) ^ *a);
        *c = rotate(*c, 32);
    }
}

#[inline(always)]
fn rotate<S: Simd>(lanes: u64x8<S>, bits: u32) -> u64x8<S> {
    lanes << bits | lanes >> (u64::BITS - bits)
}

#[cfg(test)]
mod tests {
    use super::*;
    use zerocopy::{FromZeros, IntoBytes};

    #[test]
    fn every_instruction_set_signs_as_the_library_does() {
        let mut levels = vec![Level::baseline(), Level::new()];
        #[cfg(target_arch = "x86_64")]
        levels.extend(Level::new().as_avx2().map(Level::Avx2));
        let mut rng = fastrand::Rng::with_seed(1);
        for (level, count) in levels.into_iter().flat_map(|it| (0..20).map(move |n| (it, n))) {
            let mut grants = vec![Grant::new_zeroed(); count];
            rng.fill(grants.as_mut_bytes());
            let to = Vec::from_iter((0..count).map(|_| Grantee(rng.u64(..))));
            let mut expected = grants.clone();
            for (grant, &to) in expected.iter_mut().zip(&to) {
                Key(grant.proof).sign_grant(to, grant);
            }
            sign_at(level, &mut grants, &to, |grant| Key(grant.proof));
            assert_eq!(grants.as_bytes(), expected.as_bytes());
        }
    }
}
