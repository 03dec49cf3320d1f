//! The parser that the fuzz targets reach.

/// Reads and checks all that a store holds, as a manager does when it starts.
pub fn read_state(contents: creel_store::Contents) -> Result<(), String> {
    crate::central::Stored::read(contents).map(drop)
}
