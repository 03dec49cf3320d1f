//! How users and applications share a leaf.

use super::queue::Heritage;
use super::{Converter, Keys};
use crate::import::draft::Section;
use crate::import::quota::Quota;
use crate::import::setting::Setting;
use crate::import::site::set_priority;
use std::rc::Rc;

impl<'a> Converter<'a> {
    pub(super) fn leaf(&self, keys: &Keys<'a>, section: &mut Section, heritage: &Heritage) {
        let or_global = |key, global| keys.get(key).or_else(|| self.global.get(global));
        let percent = "minimum-user-limit-percent";
        let by_user = order(section, keys.get("ordering-policy"), or_global(percent, percent));
        users(section, or_global("user-limit-factor", "user-limit-factor"), by_user, heritage);
        if let Some(from) = or_global("maximum-applications", "global-queue-max-application") {
            section.limit("max_apps", from);
        }
        keys.get("maximum-am-resource-percent").inspect(|from| set_masters_share(section, from));
        if let Some(from) = keys.get("default-application-priority")
            && let Some(priority) = from.integer()
        {
            set_priority(section, "default_priority", priority, from);
        }
        heritage.protection.inspect(|from| section.set("preemptable", false, from));
    }
}

/// Despite its name, YARN's setting is a fraction.
pub fn set_masters_share(section: &mut Section, from: &Rc<Setting>) {
    let Some(fraction) = from.number() else { return };
    if fraction > 1.0 {
        from.caveat("YARN reads it as a fraction, so more than 1 is all");
    }
    section.set_quota("masters_share", &Quota::Percent(100.0 * fraction.clamp(0.0, 1.0)), from);
}

/// Gives whether users share the leaf. They do unless what is written says that they do not.
fn order(
    section: &mut Section,
    policy: Option<&Rc<Setting>>,
    percent: Option<&Rc<Setting>>,
) -> bool {
    let name = policy.map(|from| from.text().to_lowercase()).unwrap_or_default();
    let is_fair = name == "fair" || name.ends_with(".fairorderingpolicy");
    match policy {
        Some(from) if is_fair => section.set("order", "fair", from),
        Some(from) if name.contains("fifo") => section.set("order", "fifo", from),
        _ => section.imply("order", "fifo"),
    }
    policy.inspect(|from| from.not_supported("applications are served in order of submission"));
    let Some(from) = percent else {
        section.imply("by_user", policy.is_none());
        return policy.is_none();
    };
    let by_user = from.number().is_some_and(|percent| percent < 100.0);
    section.set("by_user", by_user, from);
    if by_user {
        from.caveat("all active users share the queue, however many they are");
    }
    by_user
}

fn users(section: &mut Section, factor: Option<&Rc<Setting>>, by_user: bool, heritage: &Heritage) {
    let limit = factor.and_then(|from| Some((user_limit(from, heritage)?, from)));
    let mut binds = false;
    if let Some((limit, from)) = &limit {
        let is_below = limit.within(&heritage.maximum) == *limit && *limit != heritage.maximum;
        binds = is_below && limit.is_a_limit();
        match binds {
            true => section.set_quota("user_maximum", limit, from),
            false => from.not_needed("it allows a user the queue's whole maximum"),
        }
    }
    let mut users = Vec::new();
    for (&name, &from) in &heritage.user_weights {
        let Some(weight) = from.number() else { continue };
        let mut user = section.beneath("users", None).beneath(name, Some(from));
        user.set_weight(weight, from);
        if let Some((limit, _)) = limit.as_ref().filter(|_| binds || weight < 1.0) {
            user.set_quota(
                "maximum",
                &limit.times(weight.max(0.0)).within(&heritage.maximum),
                from,
            );
        }
        if !by_user {
            from.caveat("the weight counts only where by_user is true");
        }
        users.push((name, user));
    }
    section.nest_all("users", users);
}

/// A multiple of the queue's guarantee.
fn user_limit(from: &Setting, heritage: &Heritage) -> Option<Quota> {
    let factor = from.number()?;
    match &heritage.share.size {
        _ if factor < 0.0 => from.not_needed("it sets no limit"),
        Some(size) if size.is_nothing() => from.not_needed("it is no limit without a capacity"),
        Some(size) => return Some(size.clone().only(|_, amount| amount > 0.0).times(factor)),
        None => from.not_supported("the queue's guarantee varies, so give it a user_maximum"),
    }
    None
}
