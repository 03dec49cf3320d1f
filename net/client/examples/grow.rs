//! A master that gives a command more memory until it fits: `grow CLUSTER_FOLDER COMMAND`.

use creel_client::wire::client::{MasterSpec, Submit};
use creel_client::wire::node::Start;
use creel_client::wire::{Cause, Launch, Size};
use creel_client::{Client, Event, Master, Request};
use std::error::Error;

/// Is the client or the master, as its arguments say.
pub fn main() -> Result<(), Box<dyn Error>> {
    match &Vec::from_iter(std::env::args().skip(1))[..] {
        [word] if word == "master" => master(),
        [cluster, command] => submit(cluster, command),
        _ => Err("usage: grow CLUSTER_FOLDER COMMAND".into()),
    }
}

fn submit(cluster: &str, command: &str) -> Result<(), Box<dyn Error>> {
    let program = vec![std::env::current_exe()?.into(), "master".into()];
    let launch = Launch { command: program, ..Launch::default() };
    let master = Some(MasterSpec { launch, size: Size::new(64, 0), ..MasterSpec::default() });
    let payload = command.as_bytes().to_vec().into();
    let mut client = Client::connect(cluster)?;
    let app =
        client.call(Submit { name: "grow".into(), master, payload, ..Submit::default() })?.app;
    let report = client.wait(&app.to_string())?;
    println!("{app} {:?}: {}", report.state, report.diagnostics);
    Ok(())
}

fn master() -> Result<(), Box<dyn Error>> {
    let mut master = Master::from_env()?;
    let script = String::from_utf8(master.registered().payload.to_vec())?;
    let launch =
        Launch { command: vec!["sh".into(), "-c".into(), script.into()], ..Launch::default() };
    let mut mib = 32;
    master.ask(Request::new(Size::new(mib, 1000)));
    loop {
        match master.next_event()? {
            Event::Granted(grant) => {
                let env = vec![("MEMORY_MIB".into(), mib.to_string().into())];
                master.start(&launch, [Start { grant, task: None, env }]);
            }
            Event::Started(container, Err(_)) => master.release(container),
            Event::Completed(_, exit) if exit.cause == Cause::OutOfMemory => {
                mib *= 2;
                master.ask(Request::new(Size::new(mib, 1000)));
            }
            Event::Completed(_, exit) if exit.cause.blames_program() => {
                return Ok(master.unregister(exit.code, format!("it ran in {mib} MiB"))?);
            }
            Event::Completed(..) => drop(master.ask(Request::new(Size::new(mib, 1000)))),
            Event::Refused(_, why) => return Ok(master.unregister(1, why.message)?),
            _ => {}
        }
    }
}
