//! Takes a reported window to its boundary, unless a gateway has.

use capsule::{Block, Boundary, BranchBinding, Capsule, Digest, Event, Hasher, Label, Source};
use contracts::{Happening, Job, Report, Serial};
use runtime::server::compute;
use store::{Branch, Closer, Closing, Error, Hooked};

use super::Reports;
use crate::metrics::{BOUNDARIES, UNINSPECTED};

const MAX_KNOWN_BLOCKS: usize = 8;

pub(super) struct Window<'a> {
    pub reports: &'a Reports<'a>,
    pub report: &'a Report,
    pub binding: BranchBinding,
    pub hooked: Hooked,
    /// That of the last boundary. An earlier one's result would come too late for any block.
    pub job: Option<Job>,
}

impl Window<'_> {
    pub async fn take(
        &mut self,
        serial: Serial,
        happening: &Happening,
        is_erased: bool,
    ) -> Result<(), Error> {
        self.hooked.next = Some(Serial { number: serial.number + 1, ..serial });
        match happening {
            Happening::Said(_) if is_erased => return Ok(()),
            Happening::Said(Event::Human(_)) if self.report.is_subagent => return Ok(()),
            Happening::Said(event) => return self.hear(event.clone()).await,
            Happening::Started { block } => self.start(block.as_deref()).await?,
            Happening::Compacted { block } => self.compact(serial, block.as_deref()).await?,
        }
        self.know(self.hooked.base.as_ref().map(Capsule::boundary));
        self.hooked.trace = self.reports.store.trace(&self.branch().await?).await?;
        Ok(())
    }

    async fn hear(&mut self, event: Event) -> Result<(), Error> {
        let (events, redactor) = (&mut self.hooked.events, self.reports.policy.redactor.clone());
        let is_assistants = |event: &Event| matches!(event, Event::Assistant(_));
        // Only the assistant's last words are ever replied to.
        events.pop_if(|last| is_assistants(last) && is_assistants(&event));
        // The hook, which saw what was asked, has redacted a reply for that.
        events.push(compute(move || redactor.event("", event.trimmed())).await);
        let size = |event: &Event| event.bytes() + Report::FRAME_BYTES;
        let mut bytes: usize = events.iter().map(size).sum();
        // What is largest is most likely a paste.
        while bytes > Report::MAX_BYTES
            && let Some(largest) = (0..events.len()).rev().max_by_key(|at| size(&events[*at]))
        {
            bytes -= size(&events.remove(largest));
            UNINSPECTED.count("window_too_large");
            tracing::warn!("left the largest message of a hook's window unread");
        }
        Ok(())
    }

    /// A fork has its parent's block, and a gateway may have carried the branch without its hooks.
    async fn start(&mut self, block: Option<&str>) -> Result<(), Error> {
        let compacted = self.compacted_since(&self.branch().await?);
        self.hooked.delivers &= compacted.is_none();
        self.hooked.base = compacted.or(self.hooked.base.take());
        if let Some(told) = self.read_back(block).filter(|_| self.hooked.base.is_none()) {
            let sifted = self.reports.store.sift(self.reports.owner, self.binding, &[told]).await?;
            self.hooked.base = sifted.base.into_iter().next();
        }
        self.hooked.has_gateway = false;
        Ok(())
    }

    async fn compact(&mut self, serial: Serial, block: Option<&str>) -> Result<(), Error> {
        let branch = self.branch().await?;
        let history = Hasher::new("carryover/reported/1").part(serial.series.0);
        let history = Digest(history.part(serial.number.to_be_bytes()).finish());
        let base = self.hooked.base.as_ref().map(Capsule::boundary);
        let is_retry =
            branch.log.has_compaction(Boundary::new(self.binding, base, history).fingerprint);
        let trace = self.reports.store.trace(&branch).await?;
        let is_seen = !is_retry && trace.shows_gateway_since(self.hooked.trace);
        // A block that the branch has had is the summariser's echo, or one that a gateway hands on.
        let is_gateways =
            |named: &Boundary| self.hooked.has_gateway || !self.hooked.known.contains(named);
        let told = Vec::from_iter(self.read_back(block));
        let is_erased = self.reports.store.is_erased(self.reports.owner, &told).await?;
        let named = block.and_then(Block::claims).filter(is_gateways).filter(|_| !is_erased);
        self.know(named);
        self.hooked.has_gateway = is_seen || named.is_some();
        self.hooked.delivers = !self.hooked.has_gateway;
        let carried = named.and(told.into_iter().next());
        match carried.or_else(|| self.compacted_since(&branch).filter(|_| is_seen)) {
            Some(base) => (self.hooked.base, self.hooked.events) = (Some(base), Vec::new()),
            // The gateway has yet to find this compaction, and will then pin its window.
            None if is_seen => {}
            None => self.close(history).await?,
        }
        Ok(())
    }

    /// Where a gateway with another store has carried it, this keeps up for when that has gone.
    async fn close(&mut self, history: Digest) -> Result<(), Error> {
        let Reports { store, queue, owner, policy, .. } = *self.reports;
        let (base, events) = (self.hooked.base.take(), std::mem::take(&mut self.hooked.events));
        let has_news = events.iter().any(|event| matches!(event, Event::Human(_)));
        let revision = base.as_ref().map_or(0, Capsule::source_high_watermark);
        let redactor = policy.redactor.clone();
        let source = compute(move || Source::new(revision, events, &redactor)).await;
        let window = (Vec::from_iter(base), source);
        let closing = Closing::new(self.binding, window, history, policy).await;
        let stored = store.newest(&closing.base).await?.filter(|stored| !stored.is_empty());
        let may_extract = queue.is_some() && has_news && self.hooked.delivers;
        let model = self.report.model.as_ref().map(Label::as_str);
        let closer = Closer { owner, policy, may_extract, model };
        let offer = |capsule: &Capsule| self.hooked.base = Some(capsule.clone());
        let job = store.close(&closing, stored, closer, offer).await?.job;
        if let Some(overtaken) = std::mem::replace(&mut self.job, job) {
            store.finish_job(owner, overtaken.boundary, None).await?;
        }
        BOUNDARIES.count("hook");
        Ok(())
    }

    /// The branch's capsule, if it has had a compaction that was not this hook's.
    fn compacted_since(&self, Branch { log, .. }: &Branch) -> Option<Capsule> {
        let current = log.current().filter(|_| log.compactions > self.hooked.trace.compactions)?;
        log.capsule(current.seq)?.ok()
    }

    fn read_back(&self, block: Option<&str>) -> Option<Capsule> {
        Some(Block::find(block?, self.reports.owner, self.reports.keys)?.read_back())
    }

    fn know(&mut self, boundary: Option<Boundary>) {
        let known = &mut self.hooked.known;
        known.retain(|earlier| Some(*earlier) != boundary);
        known.extend(boundary);
        known.drain(..known.len().saturating_sub(MAX_KNOWN_BLOCKS));
    }

    async fn branch(&self) -> Result<Branch, Error> {
        self.reports.store.branch(self.reports.owner, self.binding).await
    }
}
