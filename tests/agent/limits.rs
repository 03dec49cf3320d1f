//! Containers are held to their sizes.
