//! Hadoop's older encoding, of `WritableUtils` and `Text`. Its numbers are not protobuf's varints.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use creel_wire::Error;

/// Appends a vint or vlong.
pub fn write_number(out: &mut Vec<u8>, number: i64) {
    if (-112..=127).contains(&number) {
        return out.push(number as u8);
    }
    let (marker, magnitude) = if number < 0 { (-120i8, !number) } else { (-112, number) };
    let bytes = &magnitude.to_be_bytes()[magnitude.leading_zeros() as usize / 8..];
    out.push((marker - bytes.len() as i8) as u8);
    out.extend_from_slice(bytes);
}

/// Appends bytes after their length, which is also how a `Text` is written.
pub fn write_bytes(out: &mut Vec<u8>, bytes: &[u8]) {
    write_number(out, bytes.len() as i64);
    out.extend_from_slice(bytes);
}

/// Reads base64 as Hadoop does: in either alphabet, with or without padding and line ends.
pub fn read_base64(text: &str) -> Option<Vec<u8>> {
    let text = text.replace('+', "-").replace('/', "_").replace(['=', '\r', '\n'], "");
    BASE64_URL_SAFE_NO_PAD.decode(text).ok()
}

/// Reads from the front of some bytes.
#[derive(Debug)]
pub struct Reader<'a>(pub &'a [u8]);

impl<'a> Reader<'a> {
    /// The next `length` bytes.
    pub fn take(&mut self, length: usize) -> Result<&'a [u8], Error> {
        self.0.split_off(..length).ok_or_else(|| Error::malformed("the data is cut short"))
    }

    /// A vint or vlong.
    pub fn number(&mut self) -> Result<i64, Error> {
        let (is_negative, length) = match self.take(1)?[0] as i8 {
            small @ -112.. => return Ok(small.into()),
            marker @ -120.. => (false, -112 - marker),
            marker => (true, -120 - marker),
        };
        let bytes = self.take(length as usize)?;
        let magnitude = bytes.iter().fold(0, |sum, &byte| sum << 8 | i64::from(byte));
        Ok(if is_negative { !magnitude } else { magnitude })
    }

    /// A number that counts something.
    pub fn count(&mut self) -> Result<usize, Error> {
        self.number()?.try_into().map_err(|_| Error::malformed("a length is negative"))
    }

    /// Bytes after their length.
    pub fn bytes(&mut self) -> Result<&'a [u8], Error> {
        let length = self.count()?;
        self.take(length)
    }

    /// A `Text`.
    pub fn text(&mut self) -> Result<&'a str, Error> {
        str::from_utf8(self.bytes()?).map_err(|_| Error::malformed("a name is not UTF-8"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_are_written_as_hadoop_writes_them() {
        for (number, spelled) in [
            (0, "00"),
            (127, "7f"),
            (128, "8f80"),
            (256, "8e0100"),
            (-112, "90"),
            (-113, "8770"),
            (-257, "860100"),
            (i64::MAX, "887fffffffffffffff"),
            (i64::MIN, "807fffffffffffffff"),
        ] {
            let mut out = Vec::new();
            write_number(&mut out, number);
            assert_eq!(hex::encode(&out), spelled);
            assert_eq!(Reader(&out).number(), Ok(number));
            assert!(Reader(&out[..out.len() - 1]).number().is_err());
        }
    }
}
