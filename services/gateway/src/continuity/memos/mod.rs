//! Adds memos to a window: a project's rules, a parent's rules, a handoff, or the user's edits.
//!
//! A memo goes after all that its first request holds, and then at that same place in every later one.
//! The store decides once for every replica. A request waits for it only if a memo is due, or if this
//! replica has yet to learn where the window's memos are.

mod flags;
mod place;

use std::{sync::Arc, time::Duration};

use cached::Cached;
use capsule::{Block, BranchBinding, Digest, Hasher, Owner};
use contracts::Mark;
use store::{Flag, Handoff, Note, Pin, PlacedMemos};
use tokio::time::Instant;
use window::{Inspected, Recent, Stage};
use wire::Insertion;

use self::flags::Flags;
use super::backends::Backends;

const MAX_REMEMBERED: usize = 16_384;
const WAIT_FOR_STORE: Duration = Duration::from_millis(500);
/// After the store has failed a window, its requests go on without asking for this long.
const REST: Duration = Duration::from_secs(30);

pub(super) struct Placer {
    backends: Backends,
    flags: Flags,
    known: Recent<(Owner, BranchBinding), Known>,
}

#[derive(Clone, Default)]
struct Known {
    placed: Arc<PlacedMemos>,
    /// The flags of the branch and of its project's handoff, and the count of erasures, as they were
    /// before `placed` was read. It is `None` while a memo is due.
    as_of: Option<(Option<i64>, Option<i64>, u64)>,
    rests_until: Option<Instant>,
}

/// A request, with all that its memos depend on.
#[derive(Clone, Copy)]
pub(super) struct Asking<'a> {
    pub request: &'a Inspected,
    pub body: &'a [u8],
    pub pin: Option<&'a Pin>,
    /// It adds to the conversation. Any other request only repeats the memos that it reaches.
    pub is_turn: bool,
}

/// The memos of one request's window.
#[derive(Default)]
pub(super) struct Placed(Option<Arc<PlacedMemos>>);

impl Placer {
    pub fn new(backends: Backends, retention: Duration) -> Self {
        Self { backends, flags: Flags::default(), known: window::recent(MAX_REMEMBERED, retention) }
    }

    /// It never ends.
    pub async fn keep_looking(&self, is_on: impl Fn() -> bool) {
        self.flags.keep_looking(&self.backends.store, is_on).await;
    }

    pub async fn find(&self, asking: Asking<'_>) -> Placed {
        let Inspected { owner, reading, workplace, .. } = asking.request;
        let is_owed = workplace.rules.is_some() || reading.delegator().is_some();
        if !is_owed && self.flags.is_empty() && self.known.lock().cache_size() == 0 {
            return Placed::default();
        }
        let Some(binding) = asking.binding() else { return Placed::default() };
        let edited = self.flags.raised(Flag::of(owner, Note::id(binding)));
        let handoff = workplace.project.as_ref().map(|it| Flag::of(owner, Handoff::id(it)));
        let handoff = handoff.and_then(|flag| self.flags.raised(flag));
        let (key, as_of) =
            ((owner.clone(), binding), Some((edited, handoff, self.flags.erasures())));
        let mut known = self.known.lock().cache_get(&key).cloned();
        let must_ask = match &known {
            None => is_owed || edited.is_some() || handoff.is_some(),
            Some(Known { rests_until: Some(end), .. }) => *end < Instant::now(),
            Some(known) => known.as_of != as_of || asking.is_turn && asking.outdates(&known.placed),
        };
        if must_ask {
            let settled =
                tokio::time::timeout(WAIT_FOR_STORE, self.settle(asking, binding, handoff));
            let settled = Stage::Read.ok(settled.await.unwrap_or(Err(store::Error::TimedOut)));
            let now = match settled {
                Some((placed, is_due)) => Known {
                    placed: placed.into(),
                    as_of: as_of.filter(|_| !is_due),
                    rests_until: None,
                },
                None => {
                    Known { rests_until: Some(Instant::now() + REST), ..known.unwrap_or_default() }
                }
            };
            self.known.lock().cache_set(key, now.clone());
            known = Some(now);
        }
        let placed = known.map(|known| known.placed);
        placed
            .iter()
            .flat_map(|it| it.handed_to)
            .for_each(|it| _ = asking.request.handed_to.set(it));
        Placed(placed.filter(|placed| asking.is_in_window_of(placed)))
    }
}

impl Asking<'_> {
    /// The branch that an edit of this session would be on.
    fn binding(&self) -> Option<BranchBinding> {
        self.known_branch().or_else(|| self.unnamed(self.request.reading.outline.first_reply()))
    }

    fn known_branch(&self) -> Option<BranchBinding> {
        let in_summary = || {
            let pieces = &self.request.reading.shown.summaries.first()?.pieces;
            pieces.iter().filter_map(|it| Block::last_in(it)).find_map(Block::claims)
        };
        let base = || in_summary().or(self.pin.and_then(|pin| Some(pin.base.first()?.boundary())));
        self.named().or_else(|| base().map(|it| it.branch_binding))
    }

    /// A session with no branch yet is known by its project and its first words. Many open with
    /// "continue", so once it has a reply, that counts too.
    fn unnamed(&self, reply: Option<Mark>) -> Option<BranchBinding> {
        let Inspected { reading, workplace, .. } = self.request;
        let project = workplace.project.as_ref().filter(|_| !reading.outline.is_partial())?;
        let hasher = Hasher::new("carryover/unnamed/1").part(project.as_str());
        let hasher = match (reading.outline.summary(), reply) {
            (Some(summary), _) => hasher.part(summary.0.0),
            (None, None) => hasher.part(reading.shown.first_words()?.0.0),
            (None, Some(reply)) => hasher.part(reading.shown.first_words()?.0.0).part(reply.0.0),
        };
        Some(self.request.minted(Digest(hasher.finish())))
    }

    /// What an unnamed session was known by in its opening request, if this turn is that or the next.
    fn opening(&self) -> Option<BranchBinding> {
        let outline = &self.request.reading.outline;
        let is_unnamed =
            self.is_turn && outline.summary().is_none() && self.known_branch().is_none();
        (is_unnamed && outline.replies() <= 1).then(|| self.unnamed(None))?
    }

    fn named(&self) -> Option<BranchBinding> {
        self.request.binding.filter(|_| self.request.reading.names_compactions)
    }
}

impl Placed {
    fn memos(&self) -> impl Iterator<Item = &store::PlacedMemo> + Clone {
        self.0.iter().flat_map(|placed| &placed.memos)
    }

    pub fn insertions(&self, request: &Inspected) -> Vec<Insertion> {
        let outline = &request.reading.outline;
        self.memos().filter_map(|memo| outline.memo(memo.place.as_ref()?, &memo.text)).collect()
    }

    /// Those that go into a reply, and that no reply in the history has. An edit that is undone and made
    /// again has the same text twice.
    pub fn for_reply(&self, request: &Inspected) -> Vec<String> {
        let texts = self.memos().filter(|memo| memo.place.is_none()).map(|memo| &memo.text);
        let is_due = |(at, text): &(usize, &String)| {
            let earlier = texts.clone().take(*at).filter(|it| it == text).count();
            request.reading.shown.times_in_replies(text) <= earlier
        };
        texts.clone().enumerate().filter(is_due).map(|(_, text)| text.clone()).collect()
    }
}
