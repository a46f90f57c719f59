//! What the two programs of `bench/run` share.

pub mod input;
pub mod measure;

pub type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;
