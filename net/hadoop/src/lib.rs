//! Hadoop's protocols, translated to Creel's.
