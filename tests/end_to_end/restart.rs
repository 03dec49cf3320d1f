//! An agent that is killed and started again.
