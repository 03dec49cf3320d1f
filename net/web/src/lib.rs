//! Creel's pages, REST API and metrics.
