//! Keeping back what depends on a change until that change is durable.
//!
//! Nothing on the allocation path is kept back: a desk hears of starts and ends at once, and a
//! task is stopped at once.

use super::apps::Apps;
use super::{Central, Command};
use crate::message::Instruction;
use creel_wire::agent::Order;
use creel_wire::{Cause, ContainerId, Error, Exit};
use std::mem::take;

/// What a command may depend on.
enum Basis {
    Nothing,
    /// The stored nodes, names and queues.
    Cluster,
    /// Those, and this application's record.
    App(u32),
}

fn basis(command: &Command, apps: &Apps) -> Basis {
    let is_master = |id: &ContainerId| {
        apps.table.get(&id.app.number).is_some_and(|app| app.is_master(id.number))
    };
    use Instruction::{Answer, Attach, Begin, End, Notify};
    match command {
        Command::Instruct(
            app,
            End { .. } | Begin { attempt: 2.., .. } | Attach(..) | Answer(..),
        ) => Basis::App(*app),
        // New tokens must not overtake the old ones in the answer to a registration.
        Command::Instruct(app, Notify(_)) => Basis::App(*app),
        Command::Order(_, Order::StartMaster(start)) => Basis::App(start.app.number),
        Command::Order(_, Order::FinishApp(app) | Order::ForgetApp(app)) => Basis::App(app.number),
        // A master's end must not overtake its start.
        Command::Order(_, Order::Kill(id, _)) if is_master(id) => Basis::App(id.app.number),
        Command::Order(_, Order::Kill(..) | Order::Revoke(..) | Order::ResizeContainer(..)) => {
            Basis::Nothing
        }
        Command::Order(..) => Basis::Cluster,
        _ => Basis::Nothing,
    }
}

impl Central {
    /// What must be done now, in order.
    pub fn take_commands(&mut self) -> Vec<Command> {
        let mut ready = take(&mut self.released);
        for command in take(&mut self.commands) {
            let round = match basis(&command, &self.apps) {
                Basis::Nothing => 0,
                Basis::Cluster => self.cluster_round(),
                Basis::App(app) => self.app_round(app),
            };
            match self.is_durable(round) {
                true => ready.push(command),
                false => self.saving.held.entry(round).or_default().push(command),
            }
        }
        ready
    }

    pub fn is_durable(&self, round: u64) -> bool {
        round <= self.saving.durable
    }

    /// Whether the store takes nothing at all, for want of room.
    pub fn is_blocked(&self) -> bool {
        self.saving.blocked.is_some()
    }

    /// The round that a word about nodes, names or queues must wait for.
    pub fn cluster_round(&self) -> u64 {
        if self.has_cluster_changes() {
            self.saving.next_round()
        } else {
            self.saving.cluster_round
        }
    }

    /// The round that a word about one application must wait for.
    pub fn app_round(&self, app: u32) -> u64 {
        self.cluster_round().max(self.saving.app_rounds.get(&app).copied().unwrap_or(0))
    }

    /// The round that a report must wait for.
    pub fn public_round(&self) -> u64 {
        self.cluster_round().max(self.saving.public_round)
    }

    pub(super) fn release_commands(&mut self) {
        let durable = self.saving.durable;
        self.saving.app_rounds.retain(|_, round| *round > durable);
        while let Some(first) =
            self.saving.held.first_entry().filter(|first| *first.key() <= durable)
        {
            self.released.extend(first.remove());
        }
    }

    /// Undoes a submission that the store has refused, and of which nobody has heard.
    pub(super) fn withdraw(&mut self, number: u32, error: Error) {
        self.saving.app_rounds.remove(&number);
        self.saving.withdrawn.insert(number);
        let is_its = |command: &mut Command| matches!(basis(command, &self.apps), Basis::App(app) if app == number);
        let held = self.saving.held.values_mut().flat_map(|held| held.extract_if(.., is_its));
        let mut commands: Vec<_> = held.collect();
        commands.extend(self.commands.extract_if(.., is_its));
        for command in commands {
            self.commands.push(match command {
                Command::Order(node, Order::StartMaster(start)) => {
                    let exit = Exit::unseen(Cause::AppEnded, "");
                    let container = start.grant.container_number();
                    Command::Instruct(number, Instruction::Ended(node, container, exit))
                }
                command => command,
            });
        }
        self.stop_app(number, Cause::Cancelled, error.message.clone());
        let (user, nonce) = (self.app(number).user.clone(), self.app(number).nonce);
        self.apps.by_nonce.remove(&(user.clone(), nonce));
        let mut theirs = self.apps.table.iter().rev().filter(|(_, app)| app.user == user);
        match theirs.find(|(other, _)| !self.saving.withdrawn.contains(*other)) {
            Some((&latest, _)) => self.apps.latest.insert(user, latest),
            None => self.apps.latest.remove(&user),
        };
        self.commands.push(Command::Withdrawn(number, error));
    }
}
