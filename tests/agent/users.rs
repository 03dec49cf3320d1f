//! A root agent runs each container as its submitter.
