//! How containers end, and what they used.
