//! A manager that is killed and started again.
