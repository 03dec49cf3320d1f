//! The end of SASL's GSSAPI mechanism (RFC 4752): once a ticket is accepted, the server offers
//! levels of protection and the client picks one.

use super::{BUFFER_BYTES, Keys, Layer, levels, too_weak};
use crate::Exception;
use creel_trust::kerberos::Context;
use creel_wire::guest::Protection;

/// The mechanism's name.
pub const MECHANISM: &str = "GSSAPI";

/// A server's offer of the levels from `least` up.
pub fn offer(context: &mut Context, least: Protection) -> Result<Vec<u8>, Exception> {
    write(context, levels(least).map(bit).sum())
}

/// For a server: reads the client's choice. Any name after it is ignored, as the ticket's counts.
pub fn accept(
    mut context: Context,
    choice: &[u8],
    least: Protection,
) -> Result<Option<Layer>, Exception> {
    let (bits, buffer_bytes) = read(&mut context, choice)?;
    let level = levels(least).find(|&level| bit(level) == bits).ok_or_else(|| too_weak(least))?;
    Ok(layer(context, level, buffer_bytes))
}

/// A client's choice of the highest level offered, which must be at least `least`.
pub fn choose(
    mut context: Context,
    offer: &[u8],
    least: Protection,
) -> Result<(Vec<u8>, Option<Layer>), Exception> {
    let (bits, buffer_bytes) = read(&mut context, offer)?;
    let level = levels(least).filter(|&level| bit(level) & bits != 0).max();
    let level = level.ok_or_else(|| too_weak(least))?;
    Ok((write(&mut context, bit(level))?, layer(context, level, buffer_bytes)))
}

fn bit(level: Protection) -> u8 {
    1 << level as u8
}

fn write(context: &mut Context, bits: u8) -> Result<Vec<u8>, Exception> {
    let buffer_bytes = if bits == bit(Protection::Authentication) { 0 } else { BUFFER_BYTES };
    Ok(context.wrap(&(u32::from(bits) << 24 | buffer_bytes as u32).to_be_bytes(), false)?)
}

fn read(context: &mut Context, wrapped: &[u8]) -> Result<(u8, usize), Exception> {
    match context.unwrap(wrapped, false)?[..] {
        [bits, a, b, c, ..] => Ok((bits, u32::from_be_bytes([0, a, b, c]) as usize)),
        _ => Err(Exception::malformed("GSSAPI's levels of protection are cut short")),
    }
}

fn layer(context: Context, level: Protection, buffer_bytes: usize) -> Option<Layer> {
    let keys = Keys::Kerberos { context, encrypts: level == Protection::Privacy };
    (level != Protection::Authentication).then(|| Layer::new(keys, buffer_bytes))
}
