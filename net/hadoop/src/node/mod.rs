//! Container management: what masters ask of an agent.

pub mod messages;

use crate::gateway::{Answer, Call};
use crate::records::{BytesEntry, ContainerId, ContainerStatus, Empty, Resource};
use crate::{Exception, launch, token};
use creel_wire::node::{self, GetContainers, GetServices, StartContainers, StopContainers};
use creel_wire::{Code, ContainerNumber, Error, Size};
use messages::{Containers, Failure, Outcomes, Signal, Started, Starts, Statuses, Thrown, Updates};

const NO_SERVICE: &str = "org.apache.hadoop.yarn.exceptions.InvalidAuxServiceException";

pub(crate) async fn serve(call: Call) -> Answer {
    match call.method.as_str() {
        "startContainers" => call.answer(start).await,
        "stopContainers" => call.answer(stop).await,
        "getContainerStatuses" => call.answer(statuses).await,
        "signalToContainer" => call.answer(signal).await,
        "updateContainer" | "increaseContainersResource" => call.answer(update).await,
        _ => call.not_supported(),
    }
}

/// The signal for a thread dump, a graceful shutdown or a forceful one.
pub fn signal_number(command: i32) -> Option<i32> {
    use rustix::process::Signal;
    let signals = [Signal::QUIT, Signal::TERM, Signal::KILL];
    (1..).zip(signals).find(|&(known, _)| known == command).map(|(_, signal)| signal.as_raw())
}

async fn start(call: &Call, Starts { starts }: Starts) -> Result<Started, Exception> {
    let mut started = Started::default();
    for messages::Start { context, token } in starts {
        let (app, grant) = token::read_container(&token)?;
        let id = ContainerId::new(app, grant.container_number());
        let outcome = match own(call, id).and_then(|_| launch::for_task(context)) {
            Ok(launch) => {
                let containers = vec![node::Start { grant, task: None, env: Vec::new() }];
                call.native(StartContainers { launch, containers }).await?.remove(0)
            }
            Err(refusal) => Err(refusal),
        };
        match outcome {
            Ok(()) => started.succeeded.push(id),
            // Clients try a whole call again but never one container, and a second start is harmless.
            Err(busy) if busy.code == Code::Unavailable => return Err(busy.into()),
            Err(error) => {
                started.failed.push(failure(id, Exception::if_missing(NO_SERVICE, error)))
            }
        }
    }
    let services = call.native(GetServices {}).await?.into_iter();
    started.services = services.map(|(key, it)| BytesEntry { key, value: it.into_vec() }).collect();
    Ok(started)
}

async fn stop(call: &Call, Containers { ids }: Containers) -> Result<Outcomes, Exception> {
    let (done, failed) = each(call, ids, |containers| StopContainers { containers }).await?;
    Ok(Outcomes { succeeded: done.into_iter().map(|(id, ())| id).collect(), failed })
}

async fn statuses(call: &Call, Containers { ids }: Containers) -> Result<Statuses, Exception> {
    let (found, failed) = each(call, ids, |containers| GetContainers { containers }).await?;
    let names = &call.link()?.welcome().resources;
    let containers = found.iter().map(|(_, status)| status.container).collect();
    let sizes = call.native(node::GetSizes { containers }).await?;
    let status =
        |((id, node::ContainerStatus { exit, .. }), size): (_, Option<Size>)| ContainerStatus {
            capability: size.map(|size| Resource::of(size, names)),
            ..exit
                .map_or_else(|| ContainerStatus::running(id), |it| ContainerStatus::ended(id, &it))
        };
    Ok(Statuses { statuses: found.into_iter().zip(sizes).map(status).collect(), failed })
}

async fn signal(call: &Call, Signal { id, command }: Signal) -> Result<Empty, Exception> {
    let unknown = || Exception::not_supported(format_args!("the signal command {command}"));
    let signal = signal_number(command).ok_or_else(unknown)?;
    call.native(node::SignalContainer { container: own(call, id)?, signal }).await?;
    Ok(Empty {})
}

/// The manager tells the agent of a new size itself, so this only finds the containers.
async fn update(call: &Call, Updates { tokens }: Updates) -> Result<Outcomes, Exception> {
    let id = |token| {
        token::read_container(token).map(|(app, it)| ContainerId::new(app, it.container_number()))
    };
    let ids = tokens.iter().map(id).collect::<Result<_, _>>()?;
    let (found, failed) = each(call, ids, |containers| GetContainers { containers }).await?;
    let mut outcomes = Outcomes { succeeded: Vec::new(), failed };
    for (id, status) in found {
        match status.exit {
            None => outcomes.succeeded.push(id),
            Some(_) => {
                outcomes.failed.push(failure(id, Exception::yarn("the container has ended")))
            }
        }
    }
    Ok(outcomes)
}

/// Makes a native call that has a result for each container, and sorts the results.
async fn each<T, C: creel_wire::call::Call<Reply = Vec<Result<T, Error>>>>(
    call: &Call,
    ids: Vec<ContainerId>,
    native: impl FnOnce(Vec<ContainerNumber>) -> C,
) -> Result<(Vec<(ContainerId, T)>, Vec<Failure>), Error> {
    let numbers = Vec::from_iter(ids.iter().map(|&id| own(call, id)));
    let mut results =
        call.native(native(numbers.iter().flatten().copied().collect())).await?.into_iter();
    let (mut done, mut failed) = (Vec::new(), Vec::new());
    for (id, number) in ids.into_iter().zip(numbers) {
        match number.and_then(|_| results.next().expect("the agent answers for each")) {
            Ok(result) => done.push((id, result)),
            Err(error) => failed.push(failure(id, error.into())),
        }
    }
    Ok((done, failed))
}

/// Native calls name a container by its number within the caller's application.
fn own(call: &Call, id: ContainerId) -> Result<ContainerNumber, Error> {
    let container = id.native()?;
    let foreign = || Error::new(Code::Invalid, format!("{container} is another application's"));
    (call.caller.app() == Some(container.app)).then_some(container.number).ok_or_else(foreign)
}

fn failure(id: ContainerId, Exception { class, message }: Exception) -> Failure {
    Failure { id, thrown: Thrown { message, trace: String::new(), class: class.into() } }
}
