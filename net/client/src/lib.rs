//! The SDK for Creel's clients and application masters.
