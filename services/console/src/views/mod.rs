//! What the API takes and answers. A figure that is not known is null, and never 0.

mod chats;
mod figures;
mod history;
mod projects;
mod requests;

use std::collections::BTreeMap;

pub use chats::*;
pub use figures::*;
pub use history::*;
pub use projects::*;
pub use requests::*;

/// Why each null is one, by the name of its field.
pub type Unavailable = BTreeMap<String, String>;
