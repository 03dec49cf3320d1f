//! Files wherever they are kept: a folder, HTTP, S3, HDFS or the manager.
