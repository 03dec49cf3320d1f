//! A keeper's steps from an order to a running container.

use super::message::Run;
use super::output::{Output, Pipes};
use super::program::{Command, Program, cannot_run};
use super::rights::{self, Rights, acting};
use super::spawn::Context;
use super::tree::Tree;
use super::{Keeper, room, understudy};
use crate::account::{self, Account};
use creel_wire::client::Credentials;
use creel_wire::{AppId, Enclosure, Exit, OsText, Size, file};
use std::fmt::Display;
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

/// Whom an application's containers run as. A change to an account applies from the next one.
pub struct Tenant {
    app: AppId,
    /// None if the keeper's own are right.
    rights: Option<Rights>,
    /// Looked up when a launch first lacks `HOME`.
    home: Option<Option<PathBuf>>,
}

impl Tenant {
    fn find(run: &Run, last: Option<Self>) -> io::Result<Self> {
        let app = run.container.app;
        if let Some(last) = last.filter(|last| last.app == app) {
            return Ok(last);
        }
        if rustix::process::getuid().is_root() {
            rights::drop_keys();
        }
        let rights =
            Account::for_work_of(&run.user, run.min_uid)?.as_ref().map(Rights::of).transpose()?;
        Ok(Self { app, rights, home: None })
    }

    fn home(&mut self) -> Option<PathBuf> {
        let uid = self.rights.as_ref().map_or_else(rustix::process::getuid, |rights| rights.uid);
        self.home.get_or_insert_with(|| account::home(uid.as_raw())).clone()
    }
}

impl Keeper<'_> {
    pub(super) fn start(&mut self, program: &Program, run: Run) -> Result<(Tree, Output), Exit> {
        let mut tenant = Tenant::find(&run, self.tenant.take()).map_err(unprepared)?;
        let started = self.start_as(&mut tenant, program, run);
        self.tenant = Some(tenant);
        started
    }

    fn start_as(
        &mut self,
        tenant: &mut Tenant,
        program: &Program,
        mut run: Run,
    ) -> Result<(Tree, Output), Exit> {
        let credentials = run.credentials.as_ref().filter(|_| program.is_master);
        if let Some(cue) = credentials.and_then(understudy::cue) {
            return self.start_master(program, &run, &cue, tenant.rights.as_ref());
        }
        self.dismiss_understudy().map_err(unprepared)?;
        let homeless = !program.sets("HOME") && run.env.iter().all(|(name, _)| name.0 != "HOME");
        if homeless && let Some(home) = tenant.home() {
            run.env.push(("HOME".into(), home.into()));
        }
        let rights = tenant.rights.as_ref();
        let folders = self.room.enter(&run, rights).map_err(unprepared)?;
        let shared = run.app_disks.as_ref().map(|disks| self.room.share(&run, disks, rights));
        let local_dirs = shared.transpose().map_err(unprepared)?;
        run.env.push(("LOCAL_DIRS".into(), local_dirs.unwrap_or_else(|| (&folders[0]).into())));
        let pipes = Pipes::new(rights).map_err(unprepared)?;
        let output = Output::new(&self.setup.layout(), &run, pipes);
        let size = run.size;
        let found = acting(rights, || {
            let own = self.furnish(program, run, folders).map_err(unprepared)?;
            program.find(&own)
        });
        let command = found.map_err(unprepared)??;
        let context = Context { input: None, outputs: output.writers(), rights };
        Ok((self.spawn(&command, size, context)?, output))
    }

    pub(super) fn spawn(
        &mut self,
        command: &Command,
        size: Size,
        context: Context,
    ) -> Result<Tree, Exit> {
        self.fence.prepare(size).map_err(unprepared)?;
        let main = command.start(&context, &self.fence);
        self.fence.started(Instant::now());
        let main = main.map_err(|mut exit| {
            self.fence.finish(&mut exit);
            exit
        })?;
        let grace = command.program.grace_ms.map(|ms| Duration::from_millis(ms.into()));
        Ok(Tree::new(main, grace.unwrap_or(self.setup.grace)))
    }

    /// Fills the work folder, enters the container's folder, and gives its own variables.
    fn furnish(
        &mut self,
        program: &Program,
        run: Run,
        [work, logs]: [PathBuf; 2],
    ) -> io::Result<Vec<(OsText, OsText)>> {
        let mut env = run.env;
        if !run.links.is_empty() {
            room::link(&work, &run.links)?;
            env.push((file::VARIABLE.into(), work.as_path().into()));
        }
        if let Some(credentials) = &run.credentials {
            env.push((Credentials::VARIABLE.into(), room::store(&work, credentials)?.into()));
        }
        for Enclosure { name, variable, content } in &program.enclosures {
            env.push((variable.into(), room::enclose(&work, name, content)?.into()));
        }
        let folder = self.change_folder(program, &work)?;
        let variables: [(&str, OsText); 6] = [
            ("CONTAINER_ID", run.container.to_string().into()),
            ("NM_HOST", (&self.setup.node).into()),
            ("LOG_DIRS", logs.into()),
            ("USER", (&run.user.name).into()),
            ("LOGNAME", run.user.name.into()),
            ("PWD", folder.into()),
        ];
        env.extend(variables.map(|(name, value)| (name.into(), value)));
        Ok(env)
    }

    fn change_folder(&mut self, program: &Program, work: &Path) -> io::Result<PathBuf> {
        if let Some(OsText(dir)) = &program.dir {
            // A relative folder lies in the private one.
            let folder = work.join(dir);
            let Err(cause) = std::env::set_current_dir(&folder) else { return Ok(folder) };
            let kind = cause.kind();
            self.warn(format!(
                "cannot enter {dir:?} ({kind}), so tasks here run in private folders"
            ));
        }
        std::env::set_current_dir(work).map_err(|cause| {
            let hint = "every folder above it must let its user pass";
            io::Error::other(format!("cannot enter {work:?} ({}): {hint}", cause.kind()))
        })?;
        Ok(work.into())
    }
}

pub(super) fn unprepared(cause: impl Display) -> Exit {
    cannot_run(format!("the node cannot prepare for it: {cause}"))
}
