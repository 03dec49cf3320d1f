//! What each user's applications take of the manager's memory and store. One user must not fill
//! either, nor use up `max_apps`, since then nobody else could submit.

use super::Central;
use super::apps::App;
use creel_wire::frame::write_cbor;
use creel_wire::units::memory;
use creel_wire::{Code, Error, Launch, User};

/// A user may have this many unfinished applications for each that `max_apps` still has room for.
const APPS_PER_VACANCY: usize = 9;
/// About what an item of a list takes in memory, however short its encoding is.
const ITEM_BYTES: usize = 48;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Footprint {
    unfinished: usize,
    unfinished_bytes: u64,
    finished_bytes: u64,
}

/// The size of what its user has given it. The rest of its record is small.
fn weigh(app: &App) -> u64 {
    let mut encoded = Vec::new();
    write_cbor(&mut encoded, &(&app.name, &app.kind, &app.tags, &app.acls, &app.kit.master));
    let in_launch = app.kit.master.as_ref().map_or(0, |master| {
        let Launch { command, env, files, services, enclosures, error_logs, .. } = &master.launch;
        command.len()
            + env.len()
            + files.len()
            + services.len()
            + enclosures.len()
            + error_logs.len()
    });
    let items = in_launch + app.announced.len();
    (encoded.len() + items * ITEM_BYTES + app.kit.payload.len() + app.kit.checkpoint.len()) as u64
}

impl Central {
    fn footprint(&self, user: &User) -> Footprint {
        self.apps.footprints.get(user).copied().unwrap_or_default()
    }

    fn too_much_state(&self, user: &User) -> Error {
        let [held, limit] = [self.footprint(user).unfinished_bytes, self.config.user_state()];
        let message = format!(
            "{}'s unfinished applications have {} in launches, payloads and checkpoints, and the \
             manager's max_user_state is {}",
            user.name,
            memory(held >> 20),
            memory(limit >> 20)
        );
        Error::new(Code::Limit, message)
    }

    /// Checks that a user may submit one more.
    pub(super) fn check_footprint(&self, user: &User) -> Result<(), Error> {
        let Footprint { unfinished, unfinished_bytes, .. } = self.footprint(user);
        let (name, max_apps) = (&user.name, self.config.max_apps);
        let vacancies = max_apps.saturating_sub(self.apps.unfinished());
        if unfinished / APPS_PER_VACANCY >= vacancies && !self.is_privileged(user) {
            let message = format!(
                "{name} has {unfinished} unfinished applications, and the rest of the manager's \
                 max_apps, {max_apps}, is kept for others"
            );
            return Err(Error::new(Code::Limit, message));
        }
        if unfinished_bytes >= self.config.user_state() {
            return Err(self.too_much_state(user));
        }
        Ok(())
    }

    /// Checkpoints have as much room again, so that submissions cannot fail the work that runs.
    pub(super) fn replace_checkpoint(&mut self, number: u32, state: Vec<u8>) -> Result<(), Error> {
        let App { user, kit, .. } = &self.apps.table[&number];
        let growth = state.len() as i64 - kit.checkpoint.len() as i64;
        let total = self.footprint(user).unfinished_bytes.strict_add_signed(growth);
        if growth > 0 && total / 2 > self.config.user_state() {
            return Err(self.too_much_state(user));
        }
        self.apps.footprints.get_mut(user).expect("it is counted").unfinished_bytes = total;
        let app = self.app(number);
        (app.kit.checkpoint, app.weight) = (state, app.weight.strict_add_signed(growth));
        Ok(())
    }

    /// Counts an application that has just entered the table, or finished.
    pub(super) fn count_in(&mut self, number: u32) {
        let app = self.app(number);
        app.weight = weigh(app);
        self.count(number, 1);
    }

    /// Undoes that, before it finishes or leaves the table.
    pub(super) fn count_out(&mut self, number: u32) {
        self.count(number, -1);
    }

    fn count(&mut self, number: u32, sign: isize) {
        let App { user, state, weight, .. } = &self.apps.table[&number];
        let footprint = self.apps.footprints.entry(user.clone()).or_default();
        let bytes = if state.is_over() {
            &mut footprint.finished_bytes
        } else {
            footprint.unfinished = footprint.unfinished.strict_add_signed(sign);
            &mut footprint.unfinished_bytes
        };
        *bytes = bytes.strict_add_signed(*weight as i64 * sign as i64);
        if *footprint == Footprint::default() {
            self.apps.footprints.remove(user);
        }
    }

    /// Takes the next application to forget off the list of finished ones, after one of `user`'s
    /// has joined it. That one stays unless none are to be remembered.
    pub(super) fn pop_surplus(&mut self, user: &User) -> Option<u32> {
        if self.apps.finished.len() > self.config.max_finished_apps {
            return self.apps.finished.pop_front();
        }
        if self.footprint(user).finished_bytes <= self.config.user_state() {
            return None;
        }
        let mut older = self.apps.finished.iter().take(self.apps.finished.len().saturating_sub(1));
        let oldest = older.position(|number| self.apps.table[number].user == *user)?;
        self.apps.finished.remove(oldest)
    }
}
