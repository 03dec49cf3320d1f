//! Submitting. The JSON becomes the record that Hadoop's RPC has, and is translated as that is.

use super::ROOT;
use crate::rest::amounts::{Amount, Asked, total};
use crate::rest::input::{Body, Entries, Loose, Many, choice, pairs};
use crate::rest::{Reply, app_id};
use crate::server::Origin;
use crate::{Failure, Turn, Viewer};
use axum::http::{StatusCode, header::LOCATION};
use axum::response::IntoResponse;
use axum::{Extension, Json};
use creel_hadoop::client::messages::SubmissionContext;
use creel_hadoop::client::submission;
use creel_hadoop::credentials::Credentials;
use creel_hadoop::records::{self, Access, AclEntry, BytesEntry, ContainerLaunchContext, Empty};
use creel_hadoop::records::{
    LocalResourceEntry, LocalResourceType, Priority, ResourceRequest, TextEntry, Visibility,
};
use creel_hadoop::token::Token;
use creel_hadoop::writable::{Reader, read_base64};
use creel_wire::client::{Reserve, Reserved};
use creel_wire::units::now_ms;
use percent_encoding::percent_decode_str;
use serde::Deserialize;
use serde_json::json;

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) struct Submission {
    application_id: String,
    application_name: Option<String>,
    application_type: Option<String>,
    queue: Option<String>,
    priority: Option<Loose<i32>>,
    am_container_spec: Option<Spec>,
    resource: Option<Asked>,
    #[serde(rename = "unmanaged-AM")]
    is_unmanaged: Option<Loose<bool>>,
    max_app_attempts: Option<Loose<i32>>,
    keep_containers_across_application_attempts: Option<Loose<bool>>,
    cancel_tokens_when_complete: Option<Loose<bool>>,
    attempt_failures_validity_interval: Option<Loose<i64>>,
    application_tags: Option<Tags>,
    app_node_label_expression: Option<String>,
    am_container_node_label_expression: Option<String>,
    reservation_id: Option<String>,
}

#[derive(Deserialize)]
struct Tags {
    #[serde(default)]
    tag: Many<String>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "kebab-case")]
struct Spec {
    local_resources: Option<Entries<File>>,
    environment: Option<Entries<Loose<String>>>,
    commands: Option<Commands>,
    service_data: Option<Entries<String>>,
    credentials: Option<Secrets>,
    application_acls: Option<Entries<String>>,
}

#[derive(Deserialize)]
struct Commands {
    command: Many<String>,
}

#[derive(Deserialize)]
struct Secrets {
    tokens: Option<Entries<String>>,
    secrets: Option<Entries<String>>,
}

#[derive(Deserialize)]
struct File {
    resource: String,
    r#type: String,
    visibility: String,
    size: Loose<i64>,
    timestamp: Loose<i64>,
    pattern: Option<String>,
}

pub(super) async fn reserve(viewer: Viewer) -> Reply {
    let Reserved { app, maximum } = viewer.call(Reserve {}).await?;
    let maximum = Amount::room(total(maximum), &viewer.welcome().resources);
    Ok(Json(json!({ "application-id": app.to_string(), "maximum-resource-capability": maximum })))
}

pub(super) async fn submit(
    Turn(viewer): Turn,
    Extension(Origin(origin)): Extension<Origin>,
    Body(given): Body<Submission>,
) -> Reply<impl IntoResponse> {
    let call = submission(given.context()?, &viewer.welcome().resources, now_ms())?;
    let app = viewer.call(call).await.map_err(Failure::about_body)?.app;
    Ok((StatusCode::ACCEPTED, [(LOCATION, format!("{origin}{ROOT}/apps/{app}"))]))
}

impl Submission {
    fn context(self) -> Reply<SubmissionContext> {
        let (usual, is_unmanaged) =
            (SubmissionContext::default(), self.is_unmanaged.is_some_and(|it| it.0));
        let master = self.am_container_spec.unwrap_or_default().context()?;
        if !is_unmanaged && master.command.is_empty() {
            return Err(Failure::invalid("am-container-spec has no commands.command to run"));
        }
        let row = |asked: Asked| ResourceRequest {
            place: "*".into(),
            capability: asked.into(),
            label: self.am_container_node_label_expression.filter(|label| !label.is_empty()),
            ..ResourceRequest::default()
        };
        Ok(SubmissionContext {
            id: Some(app_id(&self.application_id)?.into()),
            name: self.application_name.unwrap_or(usual.name),
            kind: self.application_type.unwrap_or(usual.kind),
            queue: self.queue.unwrap_or(usual.queue),
            priority: self.priority.map(|Loose(priority)| Priority { priority }),
            master,
            master_requests: Vec::from_iter(self.resource.map(row)),
            is_unmanaged,
            max_attempts: self.max_app_attempts.unwrap_or_default().0,
            keep_containers: self.keep_containers_across_application_attempts.unwrap_or_default().0,
            cancel_tokens_when_complete: self.cancel_tokens_when_complete.is_none_or(|it| it.0),
            failure_window_ms: self.attempt_failures_validity_interval.unwrap_or_default().0,
            tags: self.application_tags.map(|tags| tags.tag.0).unwrap_or_default(),
            label: self.app_node_label_expression.filter(|label| !label.is_empty()),
            reservation: self.reservation_id.filter(|id| !id.is_empty()).map(|_| Empty {}),
            ..usual
        })
    }
}

impl Spec {
    fn context(self) -> Reply<ContainerLaunchContext> {
        let file = |(key, file): (_, File)| Ok(LocalResourceEntry { key, value: file.resource()? });
        let data =
            |(key, text): (String, String)| Ok(BytesEntry { value: bytes(&key, &text)?, key });
        let acl = |(right, acl): (String, _)| {
            let right = choice(right.trim_end_matches("_APP"), &[Access::View, Access::Modify])?;
            Ok(AclEntry { access: right.into(), acl })
        };
        Ok(ContainerLaunchContext {
            local_resources: pairs(self.local_resources).map(file).collect::<Reply<_>>()?,
            tokens: self.credentials.map(Secrets::file).transpose()?,
            service_data: pairs(self.service_data)
                .filter(|(_, text)| !text.is_empty())
                .map(data)
                .collect::<Reply<_>>()?,
            environment: pairs(self.environment)
                .map(|(key, Loose(value))| TextEntry { key, value })
                .collect(),
            command: self.commands.map(|commands| commands.command.0).unwrap_or_default(),
            acls: pairs(self.application_acls).map(acl).collect::<Reply<_>>()?,
            ..ContainerLaunchContext::default()
        })
    }
}

impl Secrets {
    fn file(self) -> Reply<Vec<u8>> {
        let token = |(alias, text): (String, String)| {
            Ok((alias.clone(), Token::read_writable(&mut Reader(&bytes(&alias, &text)?))?))
        };
        let secret = |(alias, text): (String, String)| Ok((alias.clone(), bytes(&alias, &text)?));
        let tokens = pairs(self.tokens).map(token).collect::<Reply<_>>()?;
        Ok(Credentials { tokens, secrets: pairs(self.secrets).map(secret).collect::<Reply<_>>()? }
            .to_bytes())
    }
}

impl File {
    fn resource(self) -> Reply<records::LocalResource> {
        use {LocalResourceType as Kind, Visibility as Who};
        let bad = |why| Failure::invalid(format!("{:?} is not a URL: {why}", self.resource));
        let url = url::Url::parse(&self.resource).map_err(bad)?;
        let file = percent_decode_str(url.path()).decode_utf8_lossy().into_owned();
        let (host, port) = (url.host_str().map(String::from), url.port().map(Into::into));
        let user_info = Some(url.username().to_owned()).filter(|name| !name.is_empty());
        Ok(records::LocalResource {
            url: records::Url { scheme: Some(url.scheme().into()), host, port, file, user_info },
            size: self.size.0,
            timestamp: self.timestamp.0,
            kind: Some(choice(&self.r#type, &[Kind::Archive, Kind::File, Kind::Pattern])?.into()),
            visibility: Some(
                choice(&self.visibility, &[Who::Public, Who::Private, Who::Application])?.into(),
            ),
            pattern: self.pattern,
        })
    }
}

fn bytes(name: &str, text: &str) -> Reply<Vec<u8>> {
    read_base64(text)
        .ok_or_else(|| Failure::invalid(format!("the value of {name:?} is not base64")))
}
