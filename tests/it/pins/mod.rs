//! Windows whose summary has no block.

mod afterwards;
mod long;
mod opaque;
