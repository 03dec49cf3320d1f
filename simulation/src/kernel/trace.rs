//! Frames in words.

use ciborium::Value;
use creel_wire::allocate::{Allocate, Update};
use creel_wire::channel::Stamp;
use creel_wire::frame::{self, Frame, Kind, MAX_BODY_BYTES, read_cbor};
use creel_wire::report::Report;
use creel_wire::{Error, call};

/// A line for each frame of one write.
pub fn frames(bytes: &[u8]) -> impl Iterator<Item = String> {
    let mut input = bytes.into();
    std::iter::from_fn(move || frame::decode(&mut input, MAX_BODY_BYTES).ok()?).map(|frame| {
        format!("{:?} {}", frame.kind, describe(&frame).unwrap_or_else(|error| error.message))
    })
}

fn describe(Frame { kind, body }: &Frame) -> Result<String, Error> {
    let cbor = |bytes| read_cbor(bytes).map(|value| plain(&value));
    match kind {
        Kind::Fatal | Kind::AppNotice | Kind::NodeNotice => cbor(body),
        Kind::Allocate | Kind::Update | Kind::Report | Kind::Orders | Kind::MasterNotice => {
            let (Stamp { sequence, acknowledged, .. }, rest) = Stamp::split(body)?;
            let content = match kind {
                Kind::Allocate => format!("{:?}", Allocate::read(rest)?),
                Kind::Update => format!("{:?}", Update::read(rest)?),
                Kind::Report => format!("{:?}", Report::read(rest)?),
                _ => cbor(rest)?,
            };
            Ok(format!("{sequence}, acknowledging {acknowledged}: {content}"))
        }
        _ => call::split(body).and_then(|(id, rest)| Ok(format!("{id}: {}", cbor(rest)?))),
    }
}

fn plain(value: &Value) -> String {
    match value {
        Value::Integer(number) => i128::from(*number).to_string(),
        Value::Bytes(bytes) => format!("<{} bytes>", bytes.len()),
        Value::Text(text) => text.clone(),
        Value::Bool(truth) => truth.to_string(),
        Value::Array(items) => format!("[{}]", Vec::from_iter(items.iter().map(plain)).join(", ")),
        Value::Map(fields) => {
            let given = fields
                .iter()
                .filter(|(key, value)| !value.is_null() || fields.len() == 1 && key.is_text());
            let fields = given.map(|(key, value)| format!("{}: {}", plain(key), plain(value)));
            format!("{{{}}}", Vec::from_iter(fields).join(", "))
        }
        other => format!("{other:?}"),
    }
}
