//! The script that starts a container's command.
//!
//! Values and the command go between double quotes unescaped, and the command is then read by a
//! second shell. Frameworks quote for exactly that.

use crate::records::TextEntry;
use std::collections::BTreeMap;
use std::fmt::Write;

/// The node's variables, which an application cannot set. So are those that start with the next.
const OWN: [&str; 14] = [
    "CONTAINER_ID",
    "CREEL_GPUS",
    "HADOOP_TOKEN_FILE_LOCATION",
    "HOME",
    "JVM_PID",
    "LOCAL_DIRS",
    "LOCAL_USER_DIRS",
    "LOGNAME",
    "LOG_DIRS",
    "NM_HOST",
    "NM_HTTP_PORT",
    "NM_PORT",
    "PWD",
    "USER",
];
const SERVICES: &str = "NM_AUX_SERVICE_";

/// What Hadoop needs opened in Java's modules.
const OPENS: &str = "--add-opens=java.base/java.lang=ALL-UNNAMED \
    --add-exports=java.base/sun.net.dns=ALL-UNNAMED --add-exports=java.base/sun.net.util=ALL-UNNAMED";

/// What the markers in commands and values stand for.
pub struct Markers<'a> {
    pub log_dir: &'a str,
    pub java_has_modules: bool,
}

impl Markers<'_> {
    fn expand(&self, text: &str) -> String {
        text.replace("<LOG_DIR>", self.log_dir)
            .replace("<CPS>", ":")
            .replace("<ADD_OPENS>", if self.java_has_modules { OPENS } else { "" })
            .replace("{{", "$")
            .replace("}}", "")
    }
}

/// The node's variables must be in the environment of the shell that runs it.
pub fn write(environment: &[TextEntry], command: &[String], markers: &Markers<'_>) -> String {
    let is_own = |name: &str| OWN.contains(&name) || name.starts_with(SERVICES);
    let variables = environment.iter().filter(|entry| !is_own(&entry.key));
    let variables = variables.map(|entry| (&*entry.key, markers.expand(&entry.value))).collect();
    let mut script = String::from("#!/bin/bash\nset -o pipefail -e\nexport JVM_PID=\"$$\"\n");
    for (name, value) in in_order(variables) {
        writeln!(script, "export {name}=\"{value}\"").expect("a string takes any text");
    }
    let words = Vec::from_iter(command.iter().map(|word| markers.expand(word)));
    script + "exec /bin/bash -c \"" + &words.join(" ") + "\"\n"
}

/// Puts each variable after those that it mentions. A circle is cut where it closes.
fn in_order(mut left: BTreeMap<&str, String>) -> Vec<(&str, String)> {
    let (mut ordered, mut path) = (Vec::new(), Vec::new());
    // Each with how much of its value has been searched.
    while let Some((name, value, searched)) =
        path.pop().or_else(|| left.pop_first().map(|(name, value)| (name, value, 0)))
    {
        match next_mention(&value, searched) {
            Some(mention) => {
                let needed = left.remove_entry(&value[mention.clone()]);
                path.push((name, value, mention.end));
                path.extend(needed.map(|(name, value)| (name, value, 0)));
            }
            None => ordered.push((name, value)),
        }
    }
    ordered
}

/// Where the name is in the next `$NAME`, `${NAME` or `${#NAME`.
fn next_mention(value: &str, from: usize) -> Option<std::ops::Range<usize>> {
    let mut bytes = value.bytes().enumerate().skip(from);
    while let Some((at, byte)) = bytes.next() {
        if byte == b'\\' {
            bytes.next();
        } else if byte == b'$' {
            let name = value[at + 1..].trim_start_matches(['{', '#']);
            let rest = name.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || c == '_');
            return Some(value.len() - name.len()..value.len() - rest.len());
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    fn run(environment: &[(&str, &str)], command: &[&str]) -> String {
        let entry =
            |&(key, value): &(&str, &str)| TextEntry { key: key.into(), value: value.into() };
        let environment = Vec::from_iter(environment.iter().map(entry));
        let command = Vec::from_iter(command.iter().map(|&word| word.into()));
        let script =
            write(&environment, &command, &Markers { log_dir: "/logs", java_has_modules: false });
        let mut bash = std::process::Command::new("/bin/bash");
        let output = bash.args(["-c", &script]).env_clear().env("USER", "node's").output().unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap()
    }

    #[test]
    fn variables_follow_those_that_they_mention() {
        let environment = [
            ("A", "{{C}}<CPS>${B}<CPS>$A"),
            ("B", "${#D}-$USER"),
            ("C", "<LOG_DIR>/$D\\$A"),
            ("D", "old"),
            ("D", "four"),
            ("USER", "mine"),
        ];
        assert_eq!(run(&environment, &["echo", "\\$A"]), "/logs/four$A:4-node's:\n");
    }

    #[test]
    fn the_command_is_read_twice() {
        let command =
            ["printf", "[%s]", "<ADD_OPENS>", "$A", "'$A'", "'\\$A'", "\\\"\\$A\\\"", "\"'a  b'\""];
        assert_eq!(run(&[("A", "x y")], &command), "[x][y][x y][$A][x y][a][b]");
    }

    #[test]
    fn a_long_chain_or_a_circle_is_ordered() {
        let names = Vec::from_iter((0..100_000).map(|index| format!("V{index:06}")));
        let next = names.iter().cycle().skip(1).map(|name| format!("${name}"));
        let ordered = in_order(names.iter().map(String::as_str).zip(next).collect());
        assert!(ordered.iter().map(|(name, _)| name).eq(names.iter().rev()));
    }
}
