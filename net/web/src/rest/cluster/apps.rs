//! Listing, counting and reading applications.

use super::app::App;
use super::find_app;
use crate::rest::input::{Params, choice};
use crate::rest::{Reply, constant, long_listing};
use crate::{Failure, Turn, Viewer};
use axum::Json;
use axum::extract::Path;
use axum::response::Response;
use creel_client::Client;
use creel_hadoop::client::messages::AppState;
use creel_hadoop::client::{Reporter, app_state, final_status, native_states};
use creel_hadoop::records::FinalStatus;
use creel_wire::client::{AppReport, GetCluster, ListApps, ListNodes, ListQueues};
use creel_wire::{Code, Error};
use hashbrown::{HashMap, HashSet};
use serde_json::json;

pub(super) const STATES: [AppState; 8] = {
    use AppState::{Accepted, Failed, Finished, Killed, New, NewSaving, Running, Submitted};
    [New, NewSaving, Submitted, Accepted, Running, Finished, Failed, Killed]
};
const STATUSES: [FinalStatus; 5] = {
    use FinalStatus::{Ended, Failed, Killed, Succeeded, Undefined};
    [Undefined, Succeeded, Failed, Killed, Ended]
};

pub(super) async fn one(viewer: Viewer, Path(id): Path<String>) -> Reply {
    let app = describe(&viewer, &find_app(&viewer, &id).await?).await?;
    Ok(Json(json!({ "app": app })))
}

pub(super) async fn describe(viewer: &Viewer, app: &AppReport) -> Reply<App> {
    let (welcome, capacity) = (viewer.welcome(), viewer.call(GetCluster {}).await?.capacity);
    let node = |name: &str| app.nodes.iter().find(|node| node.name == name);
    Ok(App::new(app, &Reporter::with(welcome, capacity), welcome, node))
}

/// What a list's parameters ask for. Creel's states are not YARN's, so some of it is done here.
struct Filter {
    list: ListApps,
    states: Vec<AppState>,
    status: Option<FinalStatus>,
    limit: usize,
}

impl Filter {
    fn new(params: &Params) -> Reply<Self> {
        let words = [params.list("states"), params.list("state")].concat();
        let states = words.iter().map(|word| choice(word, &STATES)).collect::<Reply<Vec<_>>>()?;
        let status = params.get("finalStatus").map(|word| choice(word, &STATUSES)).transpose();
        let limit =
            params.number::<std::num::NonZeroUsize>("limit")?.map_or(usize::MAX, Into::into);
        let list = ListApps {
            states: states.iter().flat_map(|&state| native_states(state)).copied().collect(),
            users: params.get("user").into_iter().map(String::from).collect(),
            queues: params.get("queue").into_iter().map(String::from).collect(),
            kinds: params.list("applicationTypes"),
            tags: params.list("applicationTags"),
            name: params.get("name").unwrap_or_default().into(),
            submitted_ms: period(params, "started")?,
            finished_ms: period(params, "finished")?,
            newest_first: true,
            limit: limit.try_into().ok(),
            ..ListApps::default()
        };
        Ok(Self { list, states, status: status.map_err(Failure::illegal)?, limit })
    }

    fn apply(self, client: &mut Client) -> creel_client::Result<Vec<AppReport>> {
        let queue = self.list.queues.first().cloned();
        let is_wanted = |app: &AppReport| {
            (self.states.is_empty() || self.states.contains(&app_state(app)))
                && self.status.is_none_or(|status| status == final_status(app))
        };
        let (mut apps, mut next) = (Vec::new(), Some(self.list));
        while let Some(list) = next.filter(|_| apps.len() < self.limit) {
            let page = client.call(list.clone())?;
            next = list.further(&page);
            apps.extend(page.into_iter().filter(is_wanted).take(self.limit - apps.len()));
        }
        if let Some(name) = queue.filter(|_| apps.is_empty()) {
            let is_named = |path: &str| format!(".{path}").ends_with(&format!(".{name}"));
            if !client.call(ListQueues {})?.iter().any(|queue| is_named(&queue.path)) {
                return Err(Error::new(Code::Invalid, format!("there is no queue {name:?}")).into());
            }
        }
        Ok(apps)
    }
}

fn period(params: &Params, event: &str) -> Reply<Option<[u64; 2]>> {
    let [begin, end] = ["Begin", "End"].map(|edge| format!("{event}Time{edge}"));
    let (from, to) = (params.number(&begin)?, params.number(&end)?);
    if from.zip(to).is_some_and(|(from, to)| from > to) {
        return Err(Failure::invalid(format!("{end} must not be before {begin}")));
    }
    Ok(from.or(to).map(|_| [from.unwrap_or(0), to.unwrap_or(u64::MAX)]))
}

pub(super) async fn list(Turn(viewer): Turn, params: Params) -> Reply<Response> {
    let filter = Filter::new(&params)?;
    let is_brief =
        params.list("deSelects").iter().any(|it| it.eq_ignore_ascii_case("resourceInfo"));
    let find = move |client: &mut Client| {
        let (apps, capacity) = (filter.apply(client)?, client.call(GetCluster {})?.capacity);
        let masters = apps.iter().filter_map(|app| app.attempts.last()?.node.clone());
        let mut nodes = Vec::new();
        for names in Vec::from_iter(HashSet::<_>::from_iter(masters)).chunks(ListNodes::MAX_NAMES) {
            nodes.extend(client.find_nodes(ListNodes { from: 0, names: names.into() })?);
        }
        let by_name = nodes.into_iter().map(|node| (node.contact.name.clone(), node.contact));
        let (nodes, welcome) = (HashMap::<_, _>::from_iter(by_name), client.welcome().clone());
        let describe = move |app: AppReport| {
            let reporter = Reporter::with(&welcome, capacity);
            let mut app = App::new(&app, &reporter, &welcome, |name| nodes.get(name));
            app.resource_info.take_if(|_| is_brief);
            app
        };
        Ok(apps.into_iter().map(describe))
    };
    let apps = viewer.with(find).await?;
    Ok(long_listing(viewer, ["apps", "app"], apps))
}

pub(super) async fn statistics(Turn(viewer): Turn, params: Params) -> Reply {
    let filter = Filter::new(&params)?;
    let states = if filter.states.is_empty() { STATES.into() } else { filter.states.clone() };
    let kinds = Vec::from_iter(filter.list.kinds.iter().map(|kind| kind.to_lowercase()));
    let kinds = if kinds.is_empty() { vec!["*".into()] } else { kinds };
    let apps = viewer.with(|client| filter.apply(client)).await?;
    let mut counts = HashMap::<_, u64>::new();
    for app in apps {
        let kind = if kinds == ["*"] { "*".into() } else { app.kind.to_lowercase() };
        *counts.entry((app_state(&app) as i32, kind)).or_default() += 1;
    }
    let items = states.iter().flat_map(|&state| kinds.iter().map(move |kind| (state, kind)));
    let items = items.map(|(state, kind)| {
        let count = counts.get(&(state as i32, kind.clone())).unwrap_or(&0);
        json!({ "state": constant(state), "type": kind, "count": count })
    });
    Ok(Json(json!({ "appStatInfo": { "statItem": Vec::from_iter(items) } })))
}
