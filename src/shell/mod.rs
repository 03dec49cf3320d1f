//! The bundled master, YARN's distributed shell: runs one program a number of times, each index
//! once. Given its credentials, it uses nothing but the public SDK.

mod gang;
mod job;
mod launcher;
pub mod ledger;
pub mod lines;
mod machine;
pub mod mpi;
mod recovery;
mod stretches;
#[cfg(test)]
mod tests;

pub use job::{Job, Places};

use anyhow::{Context, Result};
use creel_client::{Error, Master, Place, Request};
use creel_wire::client::Credentials;
use launcher::Launcher;
use machine::{Command, Machine};
use std::net::SocketAddr;
use std::time::Instant;

/// The argument with which this program is the bundled master.
pub const ARGUMENT: &str = creel_agent::keeper::MASTER_ARGUMENT;

/// The kind of its applications.
pub const KIND: &str = "shell";

/// The exit code of a job that failed, or could not be run, for a reason other than its command's.
/// `timeout`, `env` and `docker run` use the same.
pub const FAILURE: i32 = 125;

/// That of a job whose task ran out of memory: what a shell reports for SIGKILL.
const OUT_OF_MEMORY: i32 = 137;

/// Runs the job that this process was launched as the master of.
pub fn run() -> Result<()> {
    serve(match std::env::var_os(Credentials::VARIABLE) {
        Some(_) => creel_client::credentials_from_env()?,
        None => creel_agent::keeper::await_credentials()?,
    })
}

/// Runs the job that these credentials are for.
pub fn serve(credentials: Credentials) -> Result<()> {
    let managers = credentials.managers.addresses.clone();
    let mut master = Master::connect(credentials)?;
    let (code, words) = match prepare(&master, &managers) {
        Ok((job, machine, launcher)) => drive(&mut master, &job, machine, launcher)?,
        // Another attempt would fare no better.
        Err(error) => (FAILURE, format!("{error:#}")),
    };
    Ok(master.unregister(code, words)?)
}

fn prepare(master: &Master, managers: &[SocketAddr]) -> Result<(Job, Machine, Launcher)> {
    let registered = master.registered();
    let job: Job = job::decode(&registered.payload).context("cannot read the job")?;
    let machine = Machine::new(&job, registered, Instant::now());
    let (machine, launcher) =
        (machine.context("cannot read the checkpoint")?, Launcher::new(&job, managers)?);
    Ok((job, machine, launcher))
}

fn drive(
    master: &mut Master,
    job: &Job,
    mut machine: Machine,
    mut launcher: Launcher,
) -> Result<(i32, String)> {
    let request = if job.gang { Request::new(job.size).gang() } else { Request::new(job.size) };
    let request = match &job.gpu_models[..] {
        [] => request,
        names => match master.gpu_models(names) {
            Err(Error::Refused(why)) => return Ok((FAILURE, why.message)),
            models => request.gpu_models(models?),
        },
    };
    let Places { nodes, racks, strict } = &job.places;
    let [nodes, racks] =
        [nodes, racks].map(|names| Vec::from_iter(names.iter().map(String::as_str)));
    let places = match nodes.len() + racks.len() {
        0 => Vec::new(),
        _ => match master.places(&nodes, &racks) {
            Err(Error::Refused(why)) => return Ok((FAILURE, why.message)),
            places => places?,
        },
    };
    let request = if *strict { request.only(&places) } else { request.prefer(&places) };
    loop {
        let commands = machine.poll(Instant::now());
        master.set_progress(machine.progress());
        for command in commands {
            match command {
                Command::Ask(count) => drop(master.ask(request.count(count))),
                Command::Start(starts) => launcher.start(master, starts),
                Command::StartAgain(starts) => launcher.send(master, starts),
                Command::Release(container) => master.release(container),
                Command::Blacklist(nodes) => {
                    master.blacklist(&nodes.into_iter().map(Place::Node).collect::<Vec<_>>())?;
                }
                Command::WatchTasks(node) => master.watch_tasks(node),
                Command::Status(node, container) => master.status(node, &[container]),
                Command::Checkpoint(state, covered) => match master.checkpoint(state) {
                    Ok(()) => covered.iter().for_each(|(&n, keys)| master.forget_tasks(n, keys)),
                    // The agents then keep these outcomes until the job ends, which is as safe.
                    Err(Error::Refused(why)) => eprintln!("a checkpoint was refused: {why}"),
                    Err(error) => return Err(error.into()),
                },
                Command::Finish(code, words) => return Ok((code, words)),
            }
        }
        let timeout = machine.deadline().map(|at| at.saturating_duration_since(Instant::now()));
        let first = master.poll(timeout)?;
        std::iter::successors(first, |_| master.ready()).for_each(|event| machine.handle(event));
    }
}

fn times(count: u64) -> String {
    if count == 1 { "once".into() } else { format!("{count} times") }
}
