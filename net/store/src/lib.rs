//! The manager's durable state: in one file, or in ZooKeeper with an election and a fence.
