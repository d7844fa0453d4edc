//! From a request to the window that it shows, with what its provider holds of that window.

use std::{
    collections::HashSet,
    sync::{Arc, Weak},
};

use capsule::{BranchBinding, Digest, Event, SourceBuilder};
use config::Policy;
use runtime::server::compute;
use store::{Pin, Store};
use wire::Confirmed;

use super::{
    Inspected,
    base::{self, ShownBase},
    seen::SeenMessages,
    threads::Threads,
};
use crate::{OpenWindow, Stage, metrics::HEARSAY, open::windows_in};

/// Text that is redacted in a few milliseconds. More is given a thread of its own.
const MAX_BYTES_AT_ONCE: usize = 64 * 1024;

pub(super) struct WindowReader {
    pub store: Store,
    pub seen: SeenMessages,
    pub threads: Threads,
}

/// A window as one request shows it.
pub(super) struct ShownWindow {
    pub open: OpenWindow,
    pub id: Option<Digest>,
    /// Set where the provider holds the history.
    pub thread: Option<InThread>,
}

#[derive(Clone, Copy)]
pub(super) struct InThread {
    /// Every earlier turn of the window was found.
    pub is_whole: bool,
    pub head: Option<Digest>,
    pub branch: Option<BranchBinding>,
}

/// What was worked out for a branch's last request, and need not be again for its next.
#[derive(Default)]
pub(super) struct WorkedOut {
    /// A reload makes new policies, and may change the secrets and what is redacted.
    pub policy: Weak<Policy>,
    builder: SourceBuilder,
    /// What the blocks told, with the print of their summaries.
    told: Option<(u64, ShownBase)>,
    shown_bytes: usize,
}

impl WorkedOut {
    /// A base takes a few times the text of its summary, which the request's size includes.
    pub fn bytes(&self) -> usize {
        self.builder.bytes() + self.shown_bytes
    }
}

impl WindowReader {
    pub async fn told(
        &self,
        request: &Inspected,
        pin: Option<&Pin>,
        progress: &mut WorkedOut,
    ) -> ShownBase {
        let print = request.reading.shown.summaries_print();
        match (base::pinned(request, pin), &progress.told) {
            (Some(told), _) => told,
            (None, Some((known, told))) if *known == print && !told.base.is_empty() => told.clone(),
            (None, _) => {
                progress.told.insert((print, base::in_blocks(&self.store, request).await)).1.clone()
            }
        }
    }

    /// It must not run on a forwarding thread.
    pub async fn read(
        &self,
        request: &Arc<Inspected>,
        pin: Option<&Pin>,
        progress: &mut WorkedOut,
    ) -> ShownWindow {
        let (shown, mut id) = (&request.reading.shown, request.reading.outline.window);
        let (ShownBase { mut base, said_before }, seen, earlier) = tokio::join!(
            self.told(request, pin, progress),
            self.seen.confirm(request),
            self.threads.earlier(request)
        );
        let (mut before, mut thread) = (Vec::new(), None);
        if let Some(mut earlier) = earlier {
            // This replica's memory of a thread outlasts an erasure.
            let erasure = match earlier.branch {
                Some(branch) => request.patiently(self.store.erasure(&request.owner, branch)).await,
                None => Ok(0),
            };
            before.extend(earlier.events(Stage::Read.ok(erasure).unwrap_or(0)).cloned());
            let (is_whole, head, branch) =
                (earlier.opening.is_some(), earlier.head, earlier.branch);
            let opening = earlier.opening.take().unwrap_or_default();
            (base, id, thread) =
                (opening.base, opening.window, Some(InThread { is_whole, head, branch }));
        }
        let news_from = if base.is_empty() { request.said_before_window(0) } else { said_before };
        let has_news = shown.humans_after(news_from) > 0
            || before.iter().any(|it| matches!(it, Event::Human(_)));
        let has_bad_block = base.is_empty() && shown.summaries.iter().any(|it| it.has_block);
        let bytes = shown.bytes() + before.iter().map(Event::bytes).sum::<usize>();
        let is_short = bytes.abs_diff(std::mem::replace(&mut progress.shown_bytes, bytes))
            <= MAX_BYTES_AT_ONCE;
        let (mut builder, request, windows) =
            (std::mem::take(&mut progress.builder), request.clone(), windows_in(&base));
        let work = move || {
            before.extend(confirmed(&request, said_before, &seen));
            (builder.source(windows, before, &request.policy.redactor), builder)
        };
        let source;
        (source, progress.builder) = if is_short { work() } else { compute(work).await };
        ShownWindow {
            open: OpenWindow {
                base,
                source,
                has_news,
                has_bad_block,
                erased_up_to: 0,
                is_recalled: true,
            },
            id,
            thread,
        }
    }
}

fn confirmed(request: &Inspected, said_before: usize, seen: &HashSet<Digest>) -> Vec<Event> {
    let Confirmed { events, left_out, .. } = request.reading.shown.confirm(said_before, seen);
    if left_out > 0 && !request.reading.is_turn() {
        HEARSAY.add("left_out", left_out as f64);
        tracing::info!(messages = left_out, "left out text that no turn showed to be the user's");
    }
    events
}
