//! Failures in GSSAPI's own words, with what to do about them.

use std::fmt::Display;

const KINIT: &str = "get a ticket with `kinit`";

/// Why Kerberos failed, and the remedy if one is known. It holds no secret or control character.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Error(String);

impl Error {
    /// A ticket's names are its sender's to choose, and GSSAPI repeats them.
    pub(super) fn new(message: impl AsRef<str>) -> Self {
        Self(message.as_ref().replace(char::is_control, "\u{fffd}"))
    }

    pub(super) fn during(self, step: impl Display) -> Self {
        Self::new(format!("{step}: {self}"))
    }
}

/// How a call ended. The minor status is Kerberos' own error code, or the system's.
pub(super) struct Status {
    pub major: u32,
    pub minor: u32,
    /// Whether the call read the ticket cache, and not a keytab.
    pub needs_ticket: bool,
}

impl Status {
    /// MIT's library numbers a mechanism's "no error" from 100,001.
    pub fn has_detail(minor: u32) -> bool {
        minor != 0 && !(100_000..101_000).contains(&minor)
    }

    pub fn explain(&self, words: &str) -> Error {
        let words = words.trim_end_matches(['\0', '.']);
        Error::new(self.remedy().map_or_else(|| words.into(), |cure| format!("{words}; {cure}")))
    }

    fn remedy(&self) -> Option<&'static str> {
        /// Where the codes of `krb5.h` start. The first 128 are those of RFC 4120, 7.5.9.
        const BASE: u32 = -1_765_328_384_i32 as u32;
        const NO_CREDENTIALS: u32 = 7 << 16;
        const CREDENTIALS_EXPIRED: u32 = 11 << 16;
        Some(match (self.minor.wrapping_sub(BASE), self.major) {
            (7, _) => {
                "the KDC must know the service's principal, and trust your realm if it differs"
            }
            (32, _) => KINIT,
            (33 | 37, _) => "set the clocks of both machines and the KDC, as with NTP",
            (31 | 41 | 44 | 45, _) => {
                "the keytab must hold the service's newest key (`ktadd`), and a ticket from before \
                 that must be replaced (`kinit`)"
            }
            (154 | 156, _) => "check the realm's KDC in /etc/krb5.conf, and that it runs",
            (_, NO_CREDENTIALS | CREDENTIALS_EXPIRED) if self.needs_ticket => KINIT,
            (35 | 181, _) | (_, NO_CREDENTIALS) => "`klist -k` lists the principals in a keytab",
            _ => return None,
        })
    }
}
