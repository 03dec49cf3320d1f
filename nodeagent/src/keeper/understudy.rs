//! The bundled master's process, which can be started before its container is known.
//!
//! Loading the program is most of what that master costs a short job. It takes nothing from its
//! container but its credentials, on its stdin, and needs no folder. So after one has ended, its
//! keeper can start the next as an *understudy*: as the same user and within the same limits, and
//! waiting on that pipe. It serves one application, like any other master.
//!
//! A launch that asks for anything more, or credentials that a pipe might not hold, make an
//! ordinary container, whose credentials are in a file.

use super::message::{self, Run};
use super::output::{Output, Pipes};
use super::program::Program;
use super::rights::{Rights, acting};
use super::spawn::Context;
use super::start::unprepared;
use super::tree::Tree;
use super::{Keeper, wait};
use creel_wire::client::Credentials;
use creel_wire::{Exit, Launch, Size};
use std::io::{self, PipeWriter, Write};
use std::os::fd::AsFd;
use std::time::Instant;

/// The argument with which an agent's program is the bundled master. Unless it has
/// [`Credentials::VARIABLE`], it must then call [`await_credentials`].
pub const MASTER_ARGUMENT: &str = "shell-master";

/// Waits for the credentials of the application whose bundled master this process is to be.
pub fn await_credentials() -> io::Result<Credentials> {
    message::read(io::stdin()).map_err(|_| io::Error::other("no agent launched this as a master"))
}

/// The launch of the bundled master.
pub fn bundled_master() -> Launch {
    Launch { command: vec![MASTER_ARGUMENT.into()], bundled: true, ..Launch::default() }
}

/// Only with nothing added: a variable could load its user's code into a process that is no container.
pub fn is_bundled_master(launch: &Launch) -> bool {
    launch.bundled && *launch == bundled_master()
}

/// What a master reads on its stdin, if even the smallest pipe has room for it.
pub fn cue(credentials: &Credentials) -> Option<Vec<u8>> {
    let mut bytes = Vec::new();
    message::encode(&mut bytes, credentials);
    (bytes.len() <= libc::PIPE_BUF).then_some(bytes)
}

/// All that sets one master's process apart from another's, given the program.
#[derive(Clone, Debug, PartialEq)]
pub struct Part {
    rights: Option<Rights>,
    size: Size,
}

#[derive(Debug)]
pub struct Understudy {
    part: Part,
    tree: Tree,
    stdin: PipeWriter,
    pipes: Pipes,
}

impl Keeper<'_> {
    /// Makes a container of the understudy if it suits, or else of a new process.
    pub(super) fn start_master(
        &mut self,
        program: &Program,
        run: &Run,
        cue: &[u8],
        rights: Option<&Rights>,
    ) -> Result<(Tree, Output), Exit> {
        let part = Part { rights: rights.cloned(), size: run.size };
        // The write fails if it has died.
        let suits = |it: &mut Understudy| it.part == part && it.stdin.write_all(cue).is_ok();
        let master = match self.understudy.take_if(suits) {
            Some(master) => master,
            None => {
                self.dismiss_understudy().map_err(unprepared)?;
                let mut master = self.cast(program, part)?;
                // If it has died already, its exit says why.
                let _ = master.stdin.write_all(cue);
                master
            }
        };
        self.fence.started(Instant::now());
        // Without the folder, anything that it prints is reported as lost.
        let _ = crate::folder::create_passable(&self.setup.layout().app_logs(run.container.app));
        self.last_part = Some(master.part);
        Ok((master.tree, Output::new(&self.setup.layout(), run, master.pipes)))
    }

    /// Starts a process like the last container's, if that was a bundled master.
    pub(super) fn start_understudy(&mut self, program: &Program) {
        if let Some(part) = self.last_part.take() {
            // The next master would meet the same failure, and report it.
            self.understudy = self.cast(program, part).ok();
        }
    }

    fn cast(&mut self, program: &Program, part: Part) -> Result<Understudy, Exit> {
        let rights = part.rights.as_ref();
        let (pipes, (reader, stdin)) =
            Pipes::new(rights).and_then(|pipes| Ok((pipes, io::pipe()?))).map_err(unprepared)?;
        // Its user could fill the pipe, and so hold up the keeper.
        rustix::io::ioctl_fionbio(&stdin, true).map_err(unprepared)?;
        let command = acting(rights, || program.find(&[])).map_err(unprepared)??;
        let (input, outputs) = (Some(reader.as_fd()), pipes.writers());
        let tree = self.spawn(&command, part.size, Context { input, outputs, rights })?;
        Ok(Understudy { part, tree, stdin, pipes })
    }

    /// Kills it, and waits until no process is left.
    pub(super) fn dismiss_understudy(&mut self) -> io::Result<()> {
        self.last_part = None;
        let Some(Understudy { mut tree, .. }) = self.understudy.take() else { return Ok(()) };
        tree.kill(&self.fence);
        loop {
            if let Some(mut exit) = tree.reap(&mut self.fence) {
                self.fence.finish(&mut exit);
                return Ok(());
            }
            wait([Some(self.exits.as_fd())], None)?;
            self.exits.read_signal()?;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_launch_with_a_variable_is_never_started_ahead() {
        let mut launch = bundled_master();
        assert!(is_bundled_master(&launch));
        launch.env.push(("NAME".into(), "value".into()));
        assert!(!is_bundled_master(&launch));
    }
}
