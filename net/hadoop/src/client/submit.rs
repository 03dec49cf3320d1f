//! Submitting: first an id, and then all else.

use super::messages::{NewApplication, SubmissionContext, SubmitRequest};
use crate::gateway::Call;
use crate::records::{AclEntry, Empty, Resource};
use crate::{Exception, launch, renewal};
use creel_wire::client::{MasterSpec, Reserve, Reserved, Submit};
use creel_wire::units::now_ms;
use creel_wire::{Code, Error, Size};

/// YARN's smallest container. Clients count on it, and ask for less than their masters' JVMs take.
const LEAST: Size = Size::new(1024, 1000);

pub(super) async fn reserve(call: &Call, _: Empty) -> Result<NewApplication, Exception> {
    let Reserved { app, maximum } = call.native(Reserve {}).await?;
    let maximum = Resource::room(maximum, &call.link()?.welcome().resources);
    Ok(NewApplication { id: app.into(), maximum })
}

pub(super) async fn submit(call: &Call, request: SubmitRequest) -> Result<Empty, Exception> {
    let names = &call.link()?.welcome().resources;
    let submit = submission(request.context, names, now_ms())?;
    let tokens = submit.payload.clone();
    let app = call.native(submit).await?.app;
    renewal::warn_of_unlisted(&call.gateway, app, &tokens);
    Ok(Empty {})
}

/// The native call for a submission, on a cluster with these named resources.
pub fn submission(
    context: SubmissionContext,
    names: &[String],
    now_ms: u64,
) -> Result<Submit, Error> {
    let app = context.id.ok_or_else(|| invalid("the submission has no id"))?.native();
    if context.reservation.is_some() {
        return Err(invalid("reservations are not supported by Creel"));
    }
    let master = || -> Result<_, Error> {
        let mut size = master_resource(&context)?.native(names)?;
        size.0.iter_mut().zip(LEAST.0).for_each(|(amount, least)| *amount = least.max(*amount));
        let attempts = context.max_attempts.min(MasterSpec::MAX_ATTEMPTS.into());
        Ok(MasterSpec {
            launch: launch::for_master(&context.master, app, now_ms)?,
            size,
            max_attempts: (attempts > 0).then_some(attempts as u16),
            keep_containers: context.keep_containers,
            failure_window_ms: positive(context.failure_window_ms),
            label: context.master_requests.iter().find_map(|row| label(row.label.as_deref())),
        })
    };
    let lifetime = context.timeouts.last().and_then(|lifetime| positive(lifetime.seconds));
    Ok(Submit {
        app: Some(app),
        polls: true,
        master: (!context.is_unmanaged).then(master).transpose()?,
        // Clients send `default` when their user has named no queue, and rules then choose one.
        queue: Some(context.queue).filter(|queue| !["", "default"].contains(&queue.as_str())),
        priority: context.priority.map(|priority| priority.for_app()),
        time_limit_ms: lifetime.map(|seconds| seconds.saturating_mul(1000)),
        label: label(context.label.as_deref()),
        payload: renewal::payload(&context.master, context.cancel_tokens_when_complete)?.into(),
        acls: AclEntry::native(&context.master.acls),
        name: context.name,
        kind: context.kind,
        tags: context.tags.iter().map(|tag| tag.to_lowercase()).collect(),
        ..Submit::default()
    })
}

/// A preferred place is passed over, but a required one is refused.
fn master_resource(context: &SubmissionContext) -> Result<&Resource, Error> {
    let rows = &context.master_requests;
    let anywhere = rows.iter().find(|row| row.place == "*").or(rows.first());
    if rows.len() > 1 && anywhere.is_some_and(|row| !row.relax_locality) {
        return Err(invalid("a master's host or rack cannot be required in Creel; use a label"));
    }
    let resource = anywhere.map(|row| &row.capability).or(context.resource.as_ref());
    resource.ok_or_else(|| invalid("the submission gives no size for its master"))
}

fn label(expression: Option<&str>) -> Option<String> {
    expression.map(|label| label.trim().into())
}

fn positive(number: i64) -> Option<u64> {
    (number > 0).then_some(number as u64)
}

fn invalid(message: &str) -> Error {
    Error::new(Code::Invalid, message)
}
