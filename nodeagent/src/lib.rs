//! Creel's node agent.
