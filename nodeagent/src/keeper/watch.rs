//! A keeper's loop while its container runs.

use super::message::Request;
use super::output::Output;
use super::tree::Tree;
use super::{Keeper, wait};
use creel_wire::{Cause, Exit};
use std::io;
use std::os::fd::AsFd;
use std::time::Instant;

impl Keeper<'_> {
    /// Stores output, enforces limits and obeys the agent until no process is left.
    pub(super) fn watch(&mut self, mut tree: Tree, mut output: Output) -> io::Result<Exit> {
        let mut exit = loop {
            self.obey(&mut tree, &mut output);
            self.line.flush();
            let patience = self.line.deadline(self.patience()).filter(|_| !self.leaving);
            let deadline = [tree.deadline(), self.fence.deadline(), patience];
            let pipe = |index: usize| output.wants(index).then(|| output.sources()[index]);
            let (exits, line) = (Some(self.exits.as_fd()), Some(self.line.as_fd()));
            let [exited, called, alarm, written @ ..] = wait(
                [exits, line, self.fence.alarm(), pipe(0), pipe(1)],
                deadline.into_iter().flatten().min(),
            )?;
            // Before any request, so that a program that has ended by itself is reported so.
            if exited
                && self.exits.read_signal()?.is_some()
                && let Some(exit) = tree.reap(&mut self.fence)
            {
                break exit;
            }
            for index in (0..written.len()).filter(|&index| written[index]) {
                output.forward(index, &mut self.line)?;
            }
            if called && self.listen()? {
                output.repeat(&mut self.line);
            }
            self.enforce(&mut tree, alarm);
        };
        if self.leaving && exit.code == 128 + libc::SIGKILL {
            exit = Exit { cause: Cause::NodeLost, note: "its agent had gone".into(), ..exit };
        }
        output.finish(&mut self.line)?;
        let used = self.fence.finish(&mut exit);
        self.report(used);
        Ok(exit)
    }

    fn obey(&mut self, tree: &mut Tree, output: &mut Output) {
        while let Some(request) = self.line.buffered() {
            self.badge.take_if(|_| matches!(request, Request::Stop | Request::Exit));
            match request {
                Request::Stop => tree.stop(),
                Request::Signal(signal) => tree.pass_on(signal),
                Request::Resize(size) => self.fence.resize(size, Instant::now()),
                Request::Output(taken) => output.obey(taken),
                Request::Exit => self.leave(tree),
                // These are sent only to an idle keeper.
                Request::Load(_) | Request::Run(_) | Request::Forget | Request::Understudy => {}
            }
        }
    }

    /// Acts on whichever deadlines have passed.
    fn enforce(&mut self, tree: &mut Tree, alarm: bool) {
        let now = Instant::now();
        let is_due = |deadline: Option<Instant>| deadline.is_some_and(|due| due <= now);
        let looks = alarm || is_due(self.fence.deadline());
        if looks && self.fence.look(now) || is_due(tree.deadline()) {
            tree.kill(&self.fence);
        }
        if looks && let Some(used) = self.fence.news() {
            self.report(used);
        }
        if !self.leaving && self.line.is_forsaken(self.patience()) {
            self.leave(tree);
        }
    }

    /// The task will run again elsewhere, so it gets no grace.
    fn leave(&mut self, tree: &mut Tree) {
        self.leaving = true;
        tree.kill(&self.fence);
    }
}
