//! Hadoop's protocols, translated to Creel's.

pub mod records;
