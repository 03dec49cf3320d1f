//! Files that nodes fetch for tasks.
