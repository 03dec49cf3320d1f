//! Creel's scheduler: matches asks to free capacity, and does nothing else.
