//! Runs `hostname` in four containers of the cluster whose folder is the first argument.

use creel_client::wire::client::Submit;
use creel_client::wire::node::Start;
use creel_client::wire::{Launch, Size};
use creel_client::{Client, Event, Master, Request};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let dir = std::env::args_os().nth(1).ok_or("name the cluster's folder")?;
    // With no master in the submit, this process is the master. A launched one calls `from_env`.
    let submit = Submit { name: "hostnames".into(), ..Submit::default() };
    let submitted = Client::connect(dir)?.call(submit)?;
    let mut master = Master::connect(submitted.credentials.ok_or("no credentials")?)?;

    let launch = Launch { command: vec!["/bin/hostname".into()], ..Launch::default() };
    master.ask(Request::new(Size::new(64, 100)).count(4));
    let (mut ended, mut failed) = (0, 0);
    while ended < 4 {
        match master.next_event()? {
            Event::Granted(grant) => {
                master.start(&launch, [Start { grant, task: None, env: vec![] }])
            }
            Event::Started(container, Err(_)) => master.release(container),
            Event::Completed(_, exit) => {
                ended += 1;
                failed += i32::from(exit.code != 0);
                master.set_progress(ended as f32 / 4.0);
            }
            Event::Refused(_, why) => return Ok(master.unregister(1, why.message)?),
            _ => {}
        }
    }
    master.unregister(failed, format!("{failed} of 4 failed"))?;
    println!("{}", submitted.app);
    Ok(())
}
