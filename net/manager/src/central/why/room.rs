//! The words for an ask that the engine cannot grant.

use super::{Wait, counted};
use crate::bounds::{narrow, shortfalls, times};
use crate::central::Central;
use crate::central::apps::App;
use crate::clock::span;
use creel_engine::{AppId, NodeId, Party, QueueId, Reason as Obstacle, Selector, Totals, Why};
use creel_wire::Size;
use creel_wire::client::AttemptState;
use creel_wire::why::Reason;
use std::time::Duration;

impl Central {
    /// `time` is when the shards gave `why`.
    pub(super) fn wait_for_room(&self, app: &App, why: &Why, time: Duration) -> Wait {
        let words = self.nodes.words();
        let size = words.all(&why.size.into());
        let sort = words.qualifier(why.selector);
        let nodes = if sort.is_empty() { sort } else { format!(", on a node{sort}") };
        let want = match app.attempts.last().map(|attempt| attempt.state) {
            Some(AttemptState::Scheduled) => format!("Its master waits for {size}{nodes}."),
            _ if why.selector == Selector::ANY => format!("A container waits to grow by {size}."),
            _ => format!("It waits for {} of {size}{nodes}.", counted(why.count, "container")),
        };
        let wait = self.wait_for_nodes(why.selector);
        let wait = wait.unwrap_or_else(|| self.obstacle(app, why, time));
        self.mention_closed(wait, &Size(why.size.0), why.selector).after(want)
    }

    fn obstacle(&self, app: &App, why: &Why, time: Duration) -> Wait {
        let words = self.nodes.words();
        let left = |until: &Duration| span(until.saturating_sub(time));
        match &why.reason {
            Obstacle::Limit { owner, limit, used, kept_for } => {
                self.wait_under_limit(why, *owner, limit, used, *kept_for)
            }
            Obstacle::Full { largest_free, rival } => {
                let (size, free) = (why.size.into(), (*largest_free).into());
                let room = match &shortfalls(&size, &free)[..] {
                    [] => "No one node has all of that free.".into(),
                    short => format!("The most that a node has free is {}.", words.some(&free, short)),
                };
                self.wait_behind(app, rival.as_ref()).after(room)
            }
            Obstacle::Gang { held, free } => self.wait_for_gang(why, *held, free),
            Obstacle::BehindGang { app: other } => {
                let other = self.app_name(*other);
                Wait::new(Reason::BehindGang, format!("behind the gang of {other}"))
                    .detail(format!("Room that comes free is held until the gang of {other} has all that it needs."))
                    .remedy("It goes on once that gang has started.")
            }
            Obstacle::Preempting { node, until } => {
                let node = self.node_name(*node);
                Wait::new(Reason::Preempting, format!("preempting on node {node}"))
                    .detail("Its queue is below its guarantee, so it takes room back from others.")
                    .detail(format!("Containers on node {node} have been given notice, of which {} is left.", left(until)))
                    .remedy(format!("The notice is preemption_notice under [manager], which is {}.", span(self.config.preemption_notice)))
            }
            Obstacle::Reserving { node, short } => {
                let (node, short) = (self.node_name(*node), Totals::from(*short));
                let wait = Wait::new(Reason::Reserving, format!("node {node} is reserved for it"));
                wait.detail(format!("Node {node} is reserved for it, and has yet to free {}.", words.some(&short, &shortfalls(&short, &Totals::default()))))
                    .remedy("It starts once enough has ended there. A smaller container would start sooner.")
            }
            Obstacle::ReservedForOther { node, app: other } => {
                let (node, other) = (self.node_name(*node), self.app_name(*other));
                Wait::new(Reason::ReservedForOther, format!("node {node} is reserved for {other}"))
                    .detail(format!("Node {node} has room, but that is kept for a larger container of {other}, whose turn it is."))
                    .remedy("It goes on once that has started. With reservations = false under [manager], no room is kept.")
            }
            Obstacle::LocalityDelay { until } => Wait::new(Reason::LocalityDelay, "waiting for a preferred node")
                .detail(format!("Other nodes have room, and it takes any of them in {}.", left(until)))
                .remedy(format!("Lower locality_delay under [manager], which is {}.", span(self.config.locality_delay))),
            Obstacle::StrictLocality if why.selector == Selector::ANY => {
                Wait::new(Reason::StrictLocality, "no room to grow")
                    .detail("Its node has too little free.")
                    .remedy("It grows once enough has ended there.")
            }
            Obstacle::StrictLocality => Wait::new(Reason::StrictLocality, "strict locality")
                .detail("It takes only the nodes or racks that it names, and those are full or not running.")
                .remedy("Its master could ask with relaxed locality, or name more places."),
            Obstacle::Blacklisted => Wait::new(Reason::Blacklisted, "blacklisted the nodes with room")
                .detail("Its master has blacklisted every node that has room.")
                .remedy("It starts when another node has room, or its master shortens the blacklist."),
            // Nodes of the right sort are running, so a shard that knew of none has yet to hear.
            Obstacle::TooLarge { .. } | Obstacle::NoNodes | Obstacle::NoMatchingNode => {
                let size = Totals::from(why.size);
                let nearest = self.nodes.running_bounds().nearest(&narrow(&size), why.selector);
                let node = crate::bounds::totals(&nearest.expect("some are running").size);
                match &shortfalls(&size, &node)[..] {
                    [] => self.wait_behind(app, None),
                    short => Wait::new(Reason::TooLarge, "no node is large enough")
                        .detail(format!("The largest running node that it could use has {}.", words.some(&node, short)))
                        .remedy("Start a larger node, or ask for less."),
                }
            }
        }
    }

    /// `free` is that of the whole cluster.
    fn wait_for_gang(&self, why: &Why, held: u32, free: &Totals) -> Wait {
        let (bounds, words) = (self.nodes.running_bounds(), self.nodes.words());
        let (size, count) = (Size(why.size.0), why.count);
        let whole = words.all(&times(&size, count));
        let need = format!("They are a gang, which needs {whole} at once.");
        let places = bounds.all_places(&size, why.selector);
        if places < count.into() {
            let sort = words.qualifier(why.selector);
            return Wait::new(Reason::TooLarge, "too few nodes for its gang")
                .detail(need)
                .detail(format!("Even when empty, the running nodes{sort} have room for {places} of the {count}."))
                .remedy("Start more nodes, or submit a smaller gang.");
        }
        let free = match bounds.capacity_for(why.selector) == bounds.capacity {
            true => format!(", and the cluster has {} free", words.all(free)),
            false => String::new(),
        };
        Wait::new(Reason::Gang, "gang is waiting for room")
            .detail(need)
            .detail(format!("Room for {held} of the {count} is held{free}."))
            .remedy("It starts once enough has ended. A smaller gang, or more nodes, would start sooner.")
    }

    fn wait_under_limit(
        &self,
        why: &Why,
        owner: Party,
        limit: &Totals,
        used: &Totals,
        kept_for: Option<AppId>,
    ) -> Wait {
        let (words, name) = (self.nodes.words(), self.party_name(owner));
        let mut short = shortfalls(&(*used + why.size.into()), limit);
        if short.is_empty() {
            short = shortfalls(&self.engine.capacity().clone(), limit);
        }
        let (limit, used) = (words.some(limit, &short), words.some(used, &short));
        let wait = match owner {
            Party::User(queue, user) => {
                let (queue, user) = (self.queues.by_engine(queue), self.queues.user_name(user));
                let own =
                    queue.and_then(|queue| self.queues[queue].config.users.get(user)?.maximum);
                let setting = match own {
                    Some(_) => format!("users.{user}.maximum"),
                    None => "user_maximum".into(),
                };
                let path = queue.map_or("", |queue| self.path(queue));
                Wait::new(Reason::UserLimit, format!("{name} is at their limit in {path}"))
                    .detail(format!(
                        "In queue {path}, {name} holds {used}, and the limit is {limit}."
                    ))
                    .remedy(format!("Raise {setting} of queue {path}."))
            }
            _ => Wait::new(Reason::QueueMaximum, format!("{name} is at its maximum"))
                .detail(format!("The maximum of {name} is {limit}, and it holds {used}."))
                .remedy(format!("Raise maximum of {name}, or use `creel move`.")),
        };
        match kept_for.map(|other| self.app_name(other)) {
            Some(other) => wait
                .detail(format!("The rest is kept for a larger ask of {other}, whose turn it is.")),
            None => wait,
        }
    }

    pub(super) fn party_name(&self, party: Party) -> String {
        match party {
            Party::Queue(queue) => self.queue_name(queue),
            Party::User(_, user) => format!("user {}", self.queues.user_name(user)),
            Party::App(app) => self.app_name(app),
        }
    }

    /// Whatever a shard named may have gone since.
    fn queue_name(&self, queue: QueueId) -> String {
        let path = self.queues.by_engine(queue).map(|queue| format!("queue {}", self.path(queue)));
        path.unwrap_or_else(|| "a removed queue".into())
    }

    fn app_name(&self, app: AppId) -> String {
        let id = self.apps.by_engine.get(&app).map(|&number| self.app_id(number).to_string());
        id.unwrap_or_else(|| "an application that has ended".into())
    }

    fn node_name(&self, node: NodeId) -> &str {
        self.nodes.names.name(node.0)
    }
}
