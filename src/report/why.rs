//! `creel why`.

use super::{Target, print_json, word};
use crate::cluster::connect;
use crate::terminal::printable;
use anyhow::Result;
use creel_wire::why::{Explanation, Reason};
use serde_json::json;
use std::io::{self, Write};
use std::path::Path;

pub fn why(dir: &Path, json: bool, target: Target) -> Result<()> {
    let why = connect(dir)?.why(&target.id)?;
    if !json {
        return Ok(writeln!(io::stdout(), "{}", explain(&why))?);
    }
    Ok(print_json(&json!({
        "id": why.app.to_string(),
        "state": why.state,
        "waiting": why.reason != Reason::NotWaiting,
        "code": why.reason,
        "reason": why.summary,
        "details": why.details,
        "remedy": why.remedy,
    }))?)
}

/// A headline, and beneath it the numbers and the remedy.
pub fn explain(why: &Explanation) -> String {
    let headline = match why.reason {
        Reason::NotWaiting => {
            format!("{} is not waiting: its state is {}", why.app, word(why.state))
        }
        _ => format!("{} is waiting: {}", why.app, printable(&why.summary)),
    };
    let sentences = why.details.iter().chain([&why.remedy]).filter(|sentence| !sentence.is_empty());
    sentences.fold(headline, |text, sentence| text + "\n  " + &printable(sentence))
}
