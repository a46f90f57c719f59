//! What the property tests and the fuzz targets share. None of it is in a release.

pub(crate) mod agreement;
pub mod fuzzing;
pub(crate) mod judges;
mod plain_leaves;
