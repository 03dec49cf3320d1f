//! Health scripts and disk checks.
