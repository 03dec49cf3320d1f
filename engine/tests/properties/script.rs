//! Random clusters, and random things to do to them. Numbers that pick one of many wrap around.

use crate::reference::{Amounts, Row};
use creel_engine::*;
use proptest::collection::{btree_map, vec};
use proptest::prelude::*;
use std::ops::Range;

const NODES: u32 = 24;
const RACKS: u32 = 4;

#[derive(Clone, Debug)]
pub struct Script {
    pub shards: usize,
    pub delay_ms: u64,
    pub placement: Placement,
    /// Whether there are reservations, gangs and preemption.
    pub promises: bool,
    /// Each queue's parent, among those before it.
    pub queues: Vec<(usize, QueueSpec)>,
    pub events: Vec<Event>,
}

#[derive(Clone, Debug)]
pub enum Event {
    Ask {
        app: usize,
        size: Amounts,
        count: u32,
        priority: i32,
        nodes: Vec<Row>,
        racks: Vec<Row>,
        relax: bool,
        selector: Selector,
        role: Role,
    },
    Shrink {
        container: usize,
        size: Amounts,
    },
    SetQueue {
        queue: usize,
        spec: Box<QueueSpec>,
    },
    Move {
        app: usize,
        queue: usize,
    },
    Prioritise {
        app: usize,
        priority: i16,
    },
    Change {
        ask: usize,
        by: i64,
    },
    Release {
        container: usize,
    },
    Step {
        shard: usize,
    },
    Wait {
        ms: u64,
    },
    Settle,
    AddApp {
        queue: usize,
        user: u32,
    },
    RemoveApp {
        app: usize,
    },
    Blacklist {
        app: usize,
        nodes: Vec<u32>,
        racks: Vec<u32>,
    },
    /// Joins a node, or resizes it if it is there.
    Node {
        node: u32,
        rack: u32,
        capacity: Amounts,
        traits: Traits,
    },
    Leave {
        node: u32,
    },
}

fn quota() -> impl Strategy<Value = Option<Quota>> {
    let amounts = prop::array::uniform2(prop::option::of(0..60u64));
    let amounts = amounts.prop_map(|[memory, cpu]| {
        Quota::Amounts([memory, cpu, None, None, None, None, None, None])
    });
    let fraction = (0..=8).prop_map(|eighths| Quota::Fraction(f64::from(eighths) / 8.0));
    prop::option::weighted(0.3, prop_oneof![amounts, fraction])
}

fn queue() -> impl Strategy<Value = QueueSpec> {
    let user =
        (1..4u8, quota()).prop_map(|(weight, maximum)| UserSpec { weight: weight.into(), maximum });
    let order = prop::sample::select(&[Order::Drf, Order::Drf, Order::Memory, Order::Fifo]);
    let users = btree_map((0..3u32).prop_map(UserId), user, 0..2);
    let guarantee = prop_oneof![
        quota().prop_map(|quota| quota.map(Guarantee::Fixed).unwrap_or_default()),
        Just(Guarantee::ByWeight)
    ];
    (1..5u8, guarantee, quota(), quota(), order, prop::bool::weighted(0.7), users).prop_map(
        |(weight, guarantee, maximum, user_maximum, order, by_user, users)| QueueSpec {
            weight: weight.into(),
            guarantee,
            maximum,
            user_maximum,
            order,
            by_user,
            preemptable: true,
            users,
        },
    )
}

/// With several shards grants arrive out of order, so the reference could not tell which rows they used.
fn rows(places: u32, counted: bool) -> impl Strategy<Value = Vec<Row>> {
    let rows =
        btree_map(0..places, (1..6u32, prop::bool::weighted(0.8)), 1..3).prop_map(move |rows| {
            let left = |count| if counted && count < 4 { count } else { u32::MAX };
            rows.into_iter()
                .map(|(place, (count, open))| Row { place, left: left(count), open })
                .collect()
        });
    prop_oneof![2 => Just(Vec::new()), 1 => rows]
}

pub fn event(counted: bool, varied: bool, promises: bool) -> impl Strategy<Value = Event> {
    // A few sizes make long lines. Many make shapes share classes.
    let gpus =
        prop::sample::select(if varied { &[0, 0, 0, 0, 300, 600, 1000, 2000][..] } else { &[0] });
    let size = (if varied { [1..12i64, 0..12] } else { [1..3, 1..3] }, gpus)
        .prop_map(|([memory, cpu], gpu)| [memory, cpu, gpu]);
    let selector = prop_oneof![3 => Just(Selector::default()), 1 => (0..3u16, 0..4u32).prop_map(|(label, models)| Selector { label, models })];
    let role = prop::sample::select(
        &[Role::Task, Role::Task, Role::Task, Role::Master, Role::Gang]
            [..if promises { 5 } else { 4 }],
    );
    let places = (rows(NODES, counted), rows(RACKS, counted), prop::bool::weighted(0.7));
    let any = || 0..1000usize;
    prop_oneof![
        30 => (any(), size, prop_oneof![1..3u32, 1..20u32], 0..3, places, selector, role).prop_map(
            |(app, size, count, priority, (nodes, racks, relax), selector, role)| Event::Ask { app, size, count, priority, nodes, racks, relax, selector, role }
        ),
        2 => (any(), 1..4i64, 0..4i64).prop_map(|(container, memory, cpu)| Event::Shrink { container, size: [memory, cpu, 0] }),
        1 => (any(), queue()).prop_map(|(queue, spec)| Event::SetQueue { queue, spec: spec.into() }),
        1 => (any(), any()).prop_map(|(app, queue)| Event::Move { app, queue }),
        1 => (any(), -1..2i16).prop_map(|(app, priority)| Event::Prioritise { app, priority }),
        4 => (any(), prop_oneof![Just(i64::MIN), -3..4i64]).prop_map(|(ask, by)| Event::Change { ask, by }),
        35 => any().prop_map(|container| Event::Release { container }),
        20 => any().prop_map(|shard| Event::Step { shard }),
        4 => (1..if promises { 900 } else { 8u64 }).prop_map(|ms| Event::Wait { ms }),
        5 => Just(Event::Settle),
        3 => add_app(),
        1 => any().prop_map(|app| Event::RemoveApp { app }),
        1 => (any(), vec(0..NODES, 0..6), vec(0..RACKS, 0..2)).prop_map(|(app, nodes, racks)| Event::Blacklist { app, nodes, racks }),
        3 => node(),
        1 => (0..NODES).prop_map(|node| Event::Leave { node }),
    ]
}

fn add_app() -> impl Strategy<Value = Event> {
    (0..1000usize, 0..3u32).prop_map(|(queue, user)| Event::AddApp { queue, user })
}

fn node() -> impl Strategy<Value = Event> {
    let traits = (0..3u16, any::<bool>(), 0..2u8).prop_map(|(label, lent, model)| Traits {
        label,
        lent,
        model,
    });
    let traits = prop_oneof![2 => Just(Traits::default()), 1 => traits];
    (0..NODES, 0..RACKS, [0..20i64, 0..20, 0..4], traits).prop_map(
        |(node, rack, [memory, cpu, gpus], traits)| Event::Node {
            node,
            rack,
            capacity: [memory, cpu, 1000 * gpus],
            traits,
        },
    )
}

/// A cluster with its queues, nodes and applications.
pub fn start(shards: Range<usize>, promises: bool) -> impl Strategy<Value = Script> {
    let placement = prop::sample::select(&[Placement::First, Placement::Spread, Placement::Pack]);
    let (delay_ms, queues) = (prop_oneof![Just(0), Just(5)], vec((0..100usize, queue()), 0..6));
    (shards, placement, delay_ms, queues, vec(node(), 0..16), vec(add_app(), 1..25)).prop_map(
        move |(shards, placement, delay_ms, queues, nodes, apps)| Script {
            shards,
            placement,
            promises,
            delay_ms,
            queues,
            events: [nodes, apps].concat(),
        },
    )
}
