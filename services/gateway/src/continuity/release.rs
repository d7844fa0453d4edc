//! Stage 3: follows a reply to the provider's verdict and to its summary, over any transport.
//!
//! The frames stay here, outside every guard. An edit is a new list, which replaces them only once
//! it is whole.

use std::sync::Arc;

use bytes::Bytes;
use wire::{Frame, Kind, Step, Verdict, Watcher};

use super::{
    Preview, Stage,
    opened::{Opened, Pending},
    pins::Chosen,
};
use crate::{
    body::MAX_INSPECTED_BYTES,
    metrics::UNINSPECTED,
    room::{Share, Space},
};

/// A reply holds one opaque summary, perhaps in two copies.
const MAX_OPAQUE: usize = 4;

pub(crate) struct Release {
    boundary: Boundary,
    watcher: Watcher,
    /// Each with whether it is a ping.
    held: Vec<(Frame, bool)>,
    seen_bytes: usize,
    /// Of those, the ones before the first that is held.
    passed_bytes: usize,
    /// For the reading, and what has been kept of the reply.
    share: Share,
    is_over: bool,
}

/// What the reply may set off.
struct Boundary {
    preview: Arc<Preview>,
    chosen: Option<Arc<Chosen>>,
    /// `Turn` where only the verdict matters.
    kind: Kind,
    pending: Option<Pending>,
    opened: Option<Opened>,
    is_accepted: bool,
    linked: Vec<capsule::Digest>,
}

impl Release {
    /// `None` if nothing depends on the reply.
    pub(super) fn of(preview: &Arc<Preview>, chosen: Option<Arc<Chosen>>) -> Option<Self> {
        let reading = &preview.reading;
        // A capsule of a part of the history would lose the rest. The branch's note has that.
        let kind = if reading.outline.is_partial() && preview.binding.is_some() {
            Kind::Turn
        } else {
            reading.kind
        };
        if matches!(kind, Kind::Turn | Kind::Side)
            && !chosen.as_ref().is_some_and(|chosen| chosen.owes_job())
        {
            return None;
        }
        let mut share = preview.watched.quota.share();
        share.resize(reading.bytes()).then_some(())?;
        let compacts = matches!(kind, Kind::Compaction | Kind::Draft | Kind::Opaque);
        let pending = compacts.then(|| Pending::start(preview.clone(), chosen.clone()));
        let boundary = Boundary {
            preview: preview.clone(),
            chosen,
            kind,
            pending,
            opened: None,
            is_accepted: false,
            linked: Vec::new(),
        };
        let watcher = Watcher::new(preview.watched.endpoint.protocol);
        Some(Self {
            boundary,
            watcher,
            held: Vec::new(),
            seen_bytes: 0,
            passed_bytes: 0,
            share,
            is_over: false,
        })
    }

    pub(super) fn preview(&self) -> &Preview {
        &self.boundary.preview
    }

    /// Nothing is held, and every later frame would pass.
    pub fn is_over(&self) -> bool {
        self.is_over
    }

    /// Whether there is room for what it keeps, and `pending_bytes` more.
    pub fn fits_with(&mut self, pending_bytes: usize) -> bool {
        let held = self.held.first().map_or(0, |_| self.seen_bytes - self.passed_bytes);
        let kept = self.preview().reading.bytes() + self.watcher.text.len() + held;
        self.share.resize(kept + pending_bytes)
    }

    /// Takes the next frame, and returns those to forward now.
    pub async fn pass(&mut self, frame: Frame) -> Vec<Bytes> {
        let continuity = self.preview().continuity().clone();
        self.seen_bytes += frame.bytes.len();
        let step = match self.is_over {
            true => None,
            false if self.seen_bytes > MAX_INSPECTED_BYTES => {
                UNINSPECTED.count("too_large");
                None
            }
            false => self
                .fits_with(0)
                .then(|| continuity.guard(Stage::Release, || self.see(&frame)))
                .flatten(),
        };
        let was_holding = !self.held.is_empty();
        self.held.push((frame, step == Some(Step::Ping)));
        let gains_block = self.boundary.kind == Kind::Compaction;
        match step {
            Some(Step::Hold) if gains_block => return Vec::new(),
            Some(Step::Ping) if was_holding => return Vec::new(),
            Some(Step::Opaque(id)) => {
                continuity.guard_async(Stage::Release, self.boundary.link_opaque(id)).await;
            }
            Some(Step::Summary) => {
                self.is_over = true;
                if let Some(Some(edited)) =
                    continuity.guard_async(Stage::Release, self.edited()).await
                {
                    self.held.clear();
                    return edited;
                }
            }
            Some(Step::Over) | None => self.is_over = true,
            Some(Step::Pass | Step::Hold | Step::Ping) => {
                self.is_over = self.boundary.is_accepted
                    && matches!(self.boundary.kind, Kind::Turn | Kind::Side);
            }
        }
        self.held()
    }

    /// Gives up whatever is held, as it came.
    pub fn held(&mut self) -> Vec<Bytes> {
        self.passed_bytes = self.seen_bytes;
        self.held.drain(..).map(|(frame, _)| frame.bytes).collect()
    }

    pub fn holds_pings(&self) -> bool {
        self.held.iter().any(|(_, is_ping)| *is_ping)
    }

    /// Lets the pings overtake the rest of what is held.
    pub fn pings(&mut self) -> Vec<Bytes> {
        self.held.extract_if(.., |(_, is_ping)| *is_ping).map(|(frame, _)| frame.bytes).collect()
    }

    /// For a reply that is not streamed: the same with its block, if it gains one.
    pub(super) async fn whole(&mut self, body: &[u8]) -> Option<Bytes> {
        let protocol = self.preview().watched.endpoint.protocol;
        let Some(verdict) = protocol.verdict(body) else {
            UNINSPECTED.count("unreadable");
            return None;
        };
        (verdict == Verdict::Accepted).then(|| self.boundary.accept())?;
        if let Some(id) = protocol.opaque_summary(body) {
            self.boundary.link_opaque(id).await;
            let block = self.boundary.chosen.as_ref()?.pin.block.as_ref()?;
            return protocol.without_echo(body, block).map(Bytes::from);
        }
        let text = self.boundary.ending(&protocol.summary(body)?).await?;
        Some(wire::insert(body, or_failed(protocol.append(body, &text))?).into())
    }

    fn see(&mut self, frame: &Frame) -> Step {
        let step = self.watcher.see(frame);
        if self.watcher.verdict == Some(Verdict::Accepted) {
            self.boundary.accept();
        }
        step
    }

    async fn edited(&mut self) -> Option<Vec<Bytes>> {
        let text = self.boundary.ending(&self.watcher.text).await?;
        let held: Vec<_> = self.held.iter().map(|(frame, _)| frame.clone()).collect();
        or_failed(self.watcher.append(&held, &text))
    }
}

impl Boundary {
    fn accept(&mut self) {
        if std::mem::replace(&mut self.is_accepted, true) {
            return;
        }
        if let Some(chosen) = self.chosen.clone().filter(|chosen| chosen.owes_job()) {
            chosen.publish_job(&self.preview);
        }
        self.opened =
            self.pending.take().map(|pending| Opened::start(self.preview.clone(), pending));
    }

    async fn link_opaque(&mut self, id: capsule::Digest) {
        if matches!(self.kind, Kind::Turn | Kind::Side)
            || self.linked.contains(&id)
            || self.linked.len() == MAX_OPAQUE
        {
            return;
        }
        self.linked.push(id);
        let open = || {
            Opened::start(
                self.preview.clone(),
                Pending::start(self.preview.clone(), self.chosen.clone()),
            )
        };
        self.opened.get_or_insert_with(open).link_opaque(id).await;
    }

    /// What to append to `summary`.
    async fn ending(&mut self, summary: &str) -> Option<String> {
        let opened =
            self.opened.as_mut().filter(|_| matches!(self.kind, Kind::Compaction | Kind::Draft))?;
        opened.link_text(summary);
        // The model would copy a draft's block into the summary that the agent keeps.
        (self.kind == Kind::Compaction).then_some(())?;
        Some(format!("\n\n{}", opened.block(summary).await?))
    }
}

fn or_failed<T>(edit: Option<T>) -> Option<T> {
    if edit.is_none() {
        Stage::Release.failed(&"the reply has no summary to append to");
    }
    edit
}
