//! A standby sends its callers to the active manager.

use crate::{Failure, Site};
use axum::extract::{Request, State};
use axum::response::Redirect;
use creel_wire::Code;
use creel_wire::standby::ManagerRole;

pub(crate) async fn refer(State(site): State<Site>, request: Request) -> Result<Redirect, Failure> {
    let (request, _) = request.into_parts();
    let managers = match tokio::task::spawn_blocking(move || site.enter().map(drop)).await? {
        Err(creel_client::Error::Standby(referral)) => referral.managers,
        other => other.map(|()| Vec::new())?,
    };
    let standby =
        |rest: &str| Failure::new(Code::Unavailable, format!("this is a standby; {rest}"));
    let active = managers.iter().find(|manager| manager.role == ManagerRole::Active);
    let active = &active.ok_or_else(|| standby("no manager is active yet"))?.name;
    // Programs probe this path to choose a manager, and would drop their token at each later redirect.
    if request.uri.path() == "/cluster" && !super::is_browser(&request.headers) {
        return Err(standby(&format!("the active manager is {active}")));
    }
    let rest = request.uri.path_and_query().map_or("/", |rest| rest.as_str());
    Ok(Redirect::temporary(&format!("https://{active}{rest}")))
}
