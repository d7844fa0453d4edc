//! What each thing that a hook reports does to its window.

use capsule::{Block, Boundary, BranchBinding, Capsule, Digest, ErasedText, Event, Hasher};
use contracts::{Report, Serial};
use runtime::server::compute;
use store::{Branch, Error, HookWindow, Note, Record};

use super::{
    Reports,
    beside::{gateway_trace, is_same_session, shows_gateway},
};
use crate::{
    Closer, Closing, JobStart, OpenWindow,
    metrics::{BOUNDARIES, UNINSPECTED},
    steer,
};

const MAX_KNOWN_BLOCKS: usize = 8;

/// A window, while a report is being added to it.
pub(super) struct Taking<'a> {
    pub reports: Reports<'a>,
    pub binding: BranchBinding,
    pub window: HookWindow,
}

impl Taking<'_> {
    pub async fn hear(&mut self, event: Event) {
        let (events, redactor) =
            (&mut self.window.events, self.reports.closer.policy.redactor.clone());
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
    }

    /// A fork has its parent's block, and a gateway may have carried the branch without its hooks.
    pub async fn start(&mut self, block: Option<&str>) -> Result<(), Error> {
        let compacted = self.compacted_since(&self.branch().await?);
        self.window.delivers &= compacted.is_none();
        self.window.base = match compacted.or(self.window.base.take()) {
            None => self.named_by(block).await?,
            base => base,
        };
        self.window.has_gateway = false;
        self.opened().await
    }

    /// Puts the window that the agent now shows in the place of the one that was heard.
    pub async fn rewind(
        &mut self,
        block: Option<&str>,
        is_first: bool,
        mut said: Vec<Event>,
    ) -> Result<(), Error> {
        let own = self.window.base.take().filter(|_| !is_first);
        self.window.base = self.named_by(block).await?.or(own);
        let erased =
            self.reports.closer.store.get(&ErasedText::shared_key(Note::id(self.binding))).await?;
        let erased = erased.filter(|erased| erased.bears_on(self.window.base.as_slice()));
        erased.inspect(|erased| erased.remove_from_events(&mut said));
        self.window.events.clear();
        for event in said {
            self.hear(event).await;
        }
        self.know(self.window.base.as_ref().map(Capsule::boundary));
        Ok(())
    }

    /// Closes the window, unless a gateway has. An earlier boundary of the report than its last gets
    /// no job, whose result would come too late for any block.
    pub async fn compact(
        &mut self,
        serial: Serial,
        block: Option<&str>,
        is_last: bool,
    ) -> Result<(), Error> {
        let (closer, branch) = (self.reports.closer, self.branch().await?);
        let history = Hasher::new("carryover/reported/1").part(serial.series.0);
        let history = Digest(history.part(serial.number.to_be_bytes()).finish());
        let (base, events) = (Vec::from_iter(self.window.base.clone()), self.window.events.clone());
        let redactor = closer.policy.redactor.clone();
        let open = compute(move || OpenWindow::of_events(base, events, &redactor)).await;
        let closing = Closing::new(open, self.binding, history, closer.policy).await;
        let is_retry = branch.log.has_compaction(closing.capsule.boundary().fingerprint);
        let trace = gateway_trace(closer.store, &branch).await?;
        let is_seen = !is_retry && shows_gateway(self.window.trace, trace);
        let block = self.gateways(block, &closing.capsule).await?;
        self.know(block.and_then(Block::claims));
        self.window.has_gateway = is_seen || block.is_some();
        self.window.delivers = !self.window.has_gateway;
        let signed = block.and_then(|block| Block::find(block, closer.owner, self.reports.keys));
        match signed
            .map(|it| it.read_back())
            .or_else(|| self.compacted_since(&branch).filter(|_| is_seen))
        {
            Some(base) => self.go_on_from(base),
            // The gateway has yet to find this compaction, and will then pin its window.
            None if is_seen => {}
            // Where a gateway with another store has carried it, this keeps up for when that has gone.
            None => {
                let start =
                    if is_last && self.window.delivers { JobStart::Now } else { JobStart::Never };
                let closed = closer.close_now(&closing, start).await?;
                (self.window.base, self.window.events) = (Some(closed.capsule), Vec::new());
                BOUNDARIES.count("hook");
            }
        }
        self.opened().await
    }

    /// `block`, if a gateway wrote it for this compaction. It is not the gateway's if the summariser
    /// echoed a block that the branch has had, or quoted another session's.
    async fn gateways<'b>(
        &self,
        block: Option<&'b str>,
        own: &Capsule,
    ) -> Result<Option<&'b str>, Error> {
        let Closer { store, owner, .. } = self.reports.closer;
        let Some((block, named)) = block.zip(block.and_then(Block::claims)) else {
            return Ok(None);
        };
        let told =
            Vec::from_iter(Block::find(block, owner, self.reports.keys).map(|it| it.read_back()));
        let is_echo = !self.window.has_gateway && self.window.known.contains(&named);
        let is_own = named.branch_binding == self.binding
            || is_same_session(block, own.contents())
                && store.get(&HookWindow::key(owner, named.branch_binding)).await?.is_none();
        Ok((is_own && !is_echo && !store.is_erased(owner, &told).await?).then_some(block))
    }

    /// A gateway never saw the newest turns, which the agent keeps. They stay for the next window.
    fn go_on_from(&mut self, base: Capsule) {
        let is_carried = |event: &Event| matches!(event, Event::Human(text) if base.contents().facts().any(|it| text.contains(&it.text)));
        let events = &mut self.window.events;
        events.drain(..events.iter().rposition(is_carried).map_or(0, |last| last + 1));
        events.drain(..events.iter().take_while(|event| !matches!(event, Event::Human(_))).count());
        self.window.base = Some(base);
    }

    /// The capsule that `block` tells or, if its signature does not hold, the stored one that it names.
    async fn named_by(&self, block: Option<&str>) -> Result<Option<Capsule>, Error> {
        let (Closer { store, owner, .. }, Some(block)) = (self.reports.closer, block) else {
            return Ok(None);
        };
        let told = match (Block::find(block, owner, self.reports.keys), Block::claims(block)) {
            (Some(signed), _) => Some(signed.read_back()),
            (None, Some(boundary)) => store.load_for(owner, boundary).await?,
            (None, None) => None,
        };
        Ok(steer::sift(store, owner, self.binding, told.as_slice()).await?.base.pop())
    }

    /// The branch's capsule, if it has had a compaction that was not this hook's.
    fn compacted_since(&self, Branch { log, .. }: &Branch) -> Option<Capsule> {
        let current = log.current().filter(|_| log.compactions > self.window.trace.compactions)?;
        log.capsule(current.seq)?.ok()
    }

    async fn opened(&mut self) -> Result<(), Error> {
        self.know(self.window.base.as_ref().map(Capsule::boundary));
        self.window.trace = gateway_trace(self.reports.closer.store, &self.branch().await?).await?;
        Ok(())
    }

    fn know(&mut self, boundary: Option<Boundary>) {
        let known = &mut self.window.known;
        known.retain(|earlier| Some(*earlier) != boundary);
        known.extend(boundary);
        known.drain(..known.len().saturating_sub(MAX_KNOWN_BLOCKS));
    }

    async fn branch(&self) -> Result<Branch, Error> {
        self.reports.closer.store.branch(self.reports.closer.owner, self.binding).await
    }
}
