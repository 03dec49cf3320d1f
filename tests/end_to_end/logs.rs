//! Reading output: live, after the end, and once its node has gone.
