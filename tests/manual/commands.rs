//! Every `creel` command in the manual is one that the parser takes.

use crate::page::{Page, assert_none};
use clap::error::{ContextKind, ErrorKind};

/// What `ps` shows of Creel's own helpers, which no user types.
const INTERNAL: [&str; 2] = ["keeper", "shell-master"];

/// The words of each `creel` command in a line of shell.
fn commands(line: &str) -> Vec<Vec<String>> {
    let (mut parts, mut quote) = (vec![String::new()], None);
    for character in line.chars() {
        match (quote, character) {
            (None, '#') if parts.last().unwrap().ends_with(' ') => break,
            (None, '|' | '&' | ';' | '(' | ')' | '<' | '>') => {
                parts.push(String::new());
                continue;
            }
            (None, '\'' | '"') => quote = Some(character),
            (Some(open), _) if open == character => quote = None,
            _ => {}
        }
        parts.last_mut().unwrap().push(character);
    }
    let is_prefix = |word: &String| word == "sudo" || word.contains('=');
    let words = parts.iter().filter_map(|part| shlex::split(part));
    let words = words.map(|words| Vec::from_iter(words.into_iter().skip_while(is_prefix)));
    words.filter(|words| words.first().is_some_and(|first| first == "creel")).collect()
}

/// A sentence may name a command without its arguments, or with a word in capitals for one.
fn is_allowed_in_sentence(error: &clap::Error) -> bool {
    let value = error.get(ContextKind::InvalidValue).map(ToString::to_string).unwrap_or_default();
    match error.kind() {
        ErrorKind::MissingRequiredArgument
        | ErrorKind::MissingSubcommand
        | ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand => true,
        ErrorKind::InvalidValue | ErrorKind::ValueValidation => {
            value.chars().all(|character| character.is_ascii_uppercase())
        }
        _ => false,
    }
}

#[test]
fn every_command_parses() {
    let (mut parser, mut faults, mut count) = (creel::command(), Vec::new(), 0);
    for page in Page::all() {
        let steps = page.blocks.iter().flat_map(|block| block.steps());
        let spans = page.spans.iter().map(|span| (span.clone(), true));
        for (line, is_in_sentence) in steps.map(|step| (step.line, false)).chain(spans) {
            for words in commands(&line) {
                count += 1;
                let Err(error) = parser.try_get_matches_from_mut(&words) else { continue };
                let is_help =
                    matches!(error.kind(), ErrorKind::DisplayHelp | ErrorKind::DisplayVersion);
                let is_internal = words.get(1).is_some_and(|word| INTERNAL.contains(&&**word));
                if !(is_help || is_in_sentence && (is_internal || is_allowed_in_sentence(&error))) {
                    faults.push(format!("{:?}: {line}\n{error}", page.path));
                }
            }
        }
    }
    assert_none(faults);
    assert!(count > 200, "only {count} commands were found");
}

#[test]
fn commands_are_found_among_other_shell() {
    let line = "id=$(A=1 creel run -- sh -c 'a | b') && echo x | sudo creel login >f # creel no";
    assert_eq!(
        commands(line),
        [&["creel", "run", "--", "sh", "-c", "a | b"][..], &["creel", "login"]]
    );
}
