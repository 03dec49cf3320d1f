//! YARN's launch contract. `docs/hadoop-containers.md` describes it for users.
//!
//! A launch context becomes a native [`Launch`] of the bundled `creel`, with [`ARGUMENT`]. The agent
//! fetches the files and makes the folders; [`run`] then does the rest as the container's first process.

mod defaults;
mod resources;
#[doc(hidden)]
pub mod script;
mod start;

pub use start::run;

use crate::credentials::Credentials;
use crate::records::{ContainerLaunchContext, TextEntry};
use crate::token;
use creel_wire::{AppId, Code, Enclosure, Error, Launch};
use prost::Message;

/// The argument with which an agent runs the program, which must then call [`run`].
pub const ARGUMENT: &str = "hadoop-container";

/// The names of the enclosures, each with the variable that has its path.
const TOKENS: [&str; 2] = ["container_tokens", "HADOOP_TOKEN_FILE_LOCATION"];
const CONTEXT: [&str; 2] = [".launch-context", "CREEL_LAUNCH_CONTEXT"];

/// What frameworks call the files that take a program's stderr.
const ERROR_LOGS: [&str; 2] = ["stderr", ".err"];

/// The launch of an application's master. `submitted_ms` is since 1970.
pub fn for_master(
    context: &ContainerLaunchContext,
    app: AppId,
    submitted_ms: u64,
) -> Result<Launch, Error> {
    let added = [
        ("APPLICATION_WEB_PROXY_BASE", format!("/proxy/{app}")),
        ("APP_SUBMIT_TIME_ENV", submitted_ms.to_string()),
    ];
    let mut context = context.clone();
    context.environment.extend(added.map(|(key, value)| TextEntry { key: key.into(), value }));
    for_task(context)
}

/// The launch of any other container.
pub fn for_task(context: ContainerLaunchContext) -> Result<Launch, Error> {
    let ContainerLaunchContext { local_resources, tokens, service_data, .. } = &context;
    let mut credentials = Credentials::read(tokens.as_deref().unwrap_or_default())?;
    // It would let every task act as the submitter, for longer than the job lasts.
    credentials.tokens.retain(|(_, token)| token::read_delegation(token).is_err());
    let env = resources::variables(&context.environment);
    let files = resources::files(local_resources, &credentials)?;
    let services =
        service_data.iter().map(|it| (it.key.clone(), it.value.clone().into())).collect();

    let ContainerLaunchContext { environment, command, retry, .. } = context;
    let texts = environment.iter().flat_map(|entry| [&entry.key, &entry.value]).chain(&command);
    if let Some(text) = texts.into_iter().find(|text| text.contains('\0')) {
        let start = text.split('\0').next().unwrap_or_default();
        let message = format!("the command or a variable holds a NUL byte, after {start:.40?}");
        return Err(Error::new(Code::Invalid, message));
    }
    let rest = ContainerLaunchContext { environment, command, retry, ..Default::default() };
    let enclose = |[name, variable]: [&str; 2], content: Vec<u8>| Enclosure {
        name: name.into(),
        variable: variable.into(),
        content: content.into(),
    };
    Ok(Launch {
        command: vec![ARGUMENT.into()],
        bundled: true,
        env,
        files,
        services,
        enclosures: vec![
            enclose(TOKENS, credentials.to_bytes()),
            enclose(CONTEXT, rest.encode_to_vec()),
        ],
        app_folders: true,
        error_logs: ERROR_LOGS.map(Into::into).into(),
        ..Launch::default()
    })
}

/// The credentials file in a launch that was translated here.
pub fn credentials(launch: &Launch) -> Option<&[u8]> {
    let found = launch.enclosures.iter().find(|enclosure| enclosure.variable == TOKENS[1]);
    found.map(|enclosure| &enclosure.content[..])
}
