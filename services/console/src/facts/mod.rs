//! The reporting facts. Nothing here writes, or puts off an expiry.

mod branches;
mod chats;
mod explain;
mod history;
mod money;
mod preview;
mod queues;
mod recall;
mod repeated;

pub(crate) use chats::events;
pub(crate) use preview::line_of;

use crate::views::Unavailable;

/// Collects why figures are missing.
#[derive(Default)]
struct Reasons(Unavailable);

impl Reasons {
    fn take<T>(&mut self, field: &str, figure: Result<T, impl ToString>) -> Option<T> {
        figure.map_err(|why| self.0.insert(field.into(), why.to_string())).ok()
    }
}
