//! A file of groups and their members, laid out as `/etc/group` is.

use super::document::{Result, Setting};
use super::value;
use creel_manager::Groups;
use creel_wire::User;
use std::collections::HashMap;

pub fn table(setting: &Setting) -> Result<Groups> {
    let mut groups = HashMap::new();
    if value::each_line(setting, |line| add(&mut groups, line))? && groups.is_empty() {
        return Err(
            setting.error("that file gives no group a member; fill it, or remove this line")
        );
    }
    Ok(Groups::Table(groups.into()))
}

/// Adds a line's group to those of each of its members.
fn add(groups: &mut HashMap<String, Vec<String>>, line: &str) -> Result<(), String> {
    const FORM: &str = "write `ml:x:1001:alice,bob` or `ml: alice, bob`, or start with #";
    let is_number = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit());
    let (group, members) = match line.split(':').map(str::trim).collect::<Vec<_>>()[..] {
        [group, members] => (group, members),
        [group, _, number, members] if is_number(number) => (group, members),
        [_, _, number, _] => return Err(format!("{number:?} is not a group's number; {FORM}")),
        _ => return Err(format!("this is not a group and its members; {FORM}")),
    };
    let is_odd = |c: char| c.is_control() || ",;\"".contains(c);
    if group.is_empty() || group.contains(is_odd) {
        return Err(format!("{group:?} cannot name a group; {FORM}"));
    }
    let members = members.split(value::is_separator);
    for member in members.filter(|member| !member.is_empty()) {
        let user = User::checked(member).map_err(|error| error.message)?;
        let own = groups.entry(user.name).or_default();
        if !own.iter().any(|listed| listed == group) {
            own.push(group.into());
        }
    }
    Ok(())
}
