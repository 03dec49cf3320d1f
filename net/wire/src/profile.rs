//! Client to manager: what each shard's thread does with its time.

use crate::Histogram;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// Profiles every shard, in order.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct GetProfile {}

/// One shard's thread.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ShardProfile {
    /// Its number, from 0.
    pub shard: u16,
    /// What it has now.
    pub depths: Depths,
    /// What it has done since the manager started.
    pub total: Activity,
    /// What it has done in about the last ten seconds.
    pub recent: Activity,
}

/// How much a shard has, and how much waits for it.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Depths {
    /// The nodes that it owns.
    pub nodes: u64,
    /// The unfinished applications whose home it is.
    pub apps: u64,
    /// The containers that those hold, on any shard's nodes.
    pub containers: u64,
    /// How many more they have asked for.
    pub pending: u64,
    /// Masters' connections.
    pub connections: u64,
    /// Bytes that those have yet to be sent.
    pub unsent_bytes: u64,
    /// Unread batches from the manager's other threads.
    pub mail: u64,
}

/// A part of a shard's turn.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Phase {
    /// Acting on what the manager's other threads have sent.
    Mail,
    /// Reading masters' sockets, and passing their asks and releases to the engine.
    Intake,
    /// The engine's step.
    Schedule,
    /// Recording grants, signing tokens and encoding updates.
    Deliver,
    /// Writing to masters' sockets.
    Write,
    /// Answering for reports.
    Report,
    /// Waiting for something to do.
    Idle,
}

impl Phase {
    /// In the order of a turn.
    pub const ALL: [Self; 7] = [
        Self::Mail,
        Self::Intake,
        Self::Schedule,
        Self::Deliver,
        Self::Write,
        Self::Report,
        Self::Idle,
    ];

    /// As it is sent.
    pub fn name(self) -> &'static str {
        ["mail", "intake", "schedule", "deliver", "write", "report", "idle"][self as usize]
    }
}

/// What a shard has done in some period.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Activity {
    /// The time spent in each phase, by the wall clock. Together they are the period.
    pub phases_ns: BTreeMap<Phase, u64>,
    /// Frames read from masters.
    pub frames: u64,
    /// Those of them that were for another shard.
    pub relayed: u64,
    /// Containers asked for.
    pub asks: u64,
    /// Containers ended or released.
    pub ends: u64,
    /// For each grant, the time from the turn that read its ask to the end of the step that made it.
    pub waits: Histogram,
    /// For each turn, its length, without the wait before it.
    pub turns: Histogram,
}

impl Activity {
    /// The period's length.
    pub fn seconds(&self) -> f64 {
        self.phases_ns.values().map(|&ns| ns as f64).sum::<f64>() / 1e9
    }

    /// So many in this period, as a rate each second.
    pub fn rate(&self, count: u64) -> f64 {
        count as f64 / self.seconds().max(1e-9)
    }

    /// The part of the period that a phase took, from 0 to 1.
    pub fn share(&self, phase: Phase) -> f64 {
        self.rate(self.phases_ns.get(&phase).copied().unwrap_or(0)) / 1e9
    }

    /// Containers granted.
    pub fn grants(&self) -> u64 {
        self.waits.count()
    }

    /// What has been done since it was `earlier`.
    pub fn since(&self, earlier: &Self) -> Self {
        let phase = |(&phase, &ns): (&Phase, &u64)| {
            (phase, ns.saturating_sub(earlier.phases_ns.get(&phase).copied().unwrap_or(0)))
        };
        Self {
            phases_ns: self.phases_ns.iter().map(phase).collect(),
            frames: self.frames.saturating_sub(earlier.frames),
            relayed: self.relayed.saturating_sub(earlier.relayed),
            asks: self.asks.saturating_sub(earlier.asks),
            ends: self.ends.saturating_sub(earlier.ends),
            waits: self.waits.since(&earlier.waits),
            turns: self.turns.since(&earlier.turns),
        }
    }
}
