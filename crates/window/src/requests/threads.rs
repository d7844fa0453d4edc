//! Adds up the histories that providers hold. Each turn of such a thread is kept under the id of its
//! reply and names the turn before it, so a request that goes back to an earlier reply leaves the
//! later turns behind.

use std::{collections::HashSet, sync::Arc, time::Duration};

use capsule::{BranchBinding, Capsule, Digest, ErasedText, Event, Hasher, Owner, Redactor};
use contracts::SaidHash;
use runtime::server::compute;
use store::{Error, Link, Note, Record, Store, ThreadOpening, ThreadTurn};
use tokio::time::sleep;
use wire::Recorded;

use super::{Inspected, base::ShownBase, turns::Turns};
use crate::{SECOND_LOOK, Stage};

/// No model's context holds more.
const MAX_TURNS: usize = 10_000;
const LOOKS_FOR_NEWEST: usize = 10;

pub(super) struct Threads {
    store: Store,
    pub turns: Turns,
}

/// What came before a request in its window.
#[derive(Default)]
pub(super) struct Earlier {
    /// `None` if the start of the window was not found.
    pub opening: Option<ThreadOpening>,
    /// The id of the newest turn.
    pub head: Option<Digest>,
    pub branch: Option<BranchBinding>,
    /// Oldest first.
    turns: Vec<Arc<ThreadTurn>>,
    /// The ids of those turns, newest first.
    ids: Vec<Digest>,
}

impl Earlier {
    pub fn hashes(&self) -> Vec<SaidHash> {
        self.turns.iter().flat_map(|turn| &turn.hashes).copied().collect()
    }

    /// Without the turns from before the erasure with this number.
    pub fn events(&self, erasure: u32) -> impl Iterator<Item = &Event> {
        self.turns.iter().filter(move |turn| turn.erasure >= erasure).flat_map(|turn| &turn.events)
    }
}

fn id_of(providers_id: &str) -> Digest {
    Digest(Hasher::new("carryover/thread/1").part(providers_id).finish())
}

/// The turn that `request` goes on from, unless the request opens a window of its own.
fn turn_before(request: &Inspected) -> Option<Digest> {
    let outline = &request.reading.outline;
    outline.thread.after.as_deref().filter(|_| outline.window.is_none()).map(id_of)
}

impl Threads {
    pub fn new(store: Store, max_bytes: usize, retention: Duration) -> Self {
        Self { turns: Turns::new(store.clone(), max_bytes, retention), store }
    }

    /// The opaque summary that the reply with this id ended in, if this replica saw that.
    pub fn summary_in(&self, owner: &Owner, reply_id: &str) -> Option<Digest> {
        let turn = self.turns.remembered(owner, id_of(reply_id))?;
        turn.opening.as_ref().filter(|opening| opening.is_summary)?.window
    }

    /// Remembers at once that a reply opens a window, since the next request needs a pin.
    pub fn remember_summary(&self, request: &Inspected, reply: &Recorded) {
        let (owner, opening) = (&request.owner, reply.summary.map(summary_opening));
        reply.id.as_deref().inspect(|id| _ = request.reply_id.set(id_of(id)));
        for id in
            [reply.id.as_ref(), request.reading.outline.thread.conversation()].into_iter().flatten()
        {
            if opening.is_some() {
                let turn = ThreadTurn { opening: opening.clone(), ..ThreadTurn::default() };
                self.turns.remember(owner, id_of(id), turn);
            } else if self.summary_in(owner, id).is_some() {
                self.turns.forget(owner, id_of(id));
            }
        }
    }

    /// Keeps a request and its reply as one turn. It stays in memory alone until a later request is
    /// likely to go on from it, or has.
    pub async fn add(
        &self,
        request: &Arc<Inspected>,
        told: ShownBase,
        reply: Recorded,
    ) -> Result<(), Error> {
        let (owner, thread) = (&request.owner, &request.reading.outline.thread);
        // A provider whose replies all have one id would make a turn follow itself.
        let id = reply.id.as_deref().filter(|id| Some(*id) != thread.after.as_deref());
        let Some(id) = id.map(id_of) else { return Ok(()) };
        let mut turn = turn_of(request, told, &reply);
        if let Some(conversation) = thread.conversation() {
            turn.after = self.make_newest(owner, id_of(conversation), id).await?;
        }
        self.turns.remember(owner, id, turn.clone());
        let mut ids = vec![id];
        if !turn.events.is_empty() {
            // Erasing finds a turn by its branch, and a reply may be the secret that was asked for.
            let so_far = self.back_from(request, Some(id), None).await;
            let before = so_far.turns.iter().rev().nth(1).and_then(|turn| turn.events.last());
            let (before, redactor) = (before.cloned(), request.policy.redactor.clone());
            let erased = self.erased_text(request, &turn).await;
            turn.branch = so_far.branch;
            turn = compute(move || cleaned(turn, before, &redactor, erased)).await;
            ids.extend(so_far.ids.into_iter().skip(1));
        }
        self.turns.finish(owner, id, turn);
        if thread.goes_on { self.turns.store(owner, &ids).await } else { Ok(()) }
    }

    /// A conversation has one id for all of its turns, so its record only names the newest. Returns the
    /// turn that was the newest before.
    async fn make_newest(
        &self,
        owner: &Owner,
        conversation: Digest,
        id: Digest,
    ) -> Result<Option<Digest>, Error> {
        let key = ThreadTurn::key(owner, conversation);
        let head = ThreadTurn { after: Some(id), ..ThreadTurn::default() };
        let swap = || async {
            let (before, stamp) = self.store.read(&key).await?;
            let is_swapped = self.store.put_if(&key, &stamp, &head).await?.is_some();
            Ok(is_swapped.then(|| before.and_then(|it| it.after)))
        };
        store::retry(swap).await
    }

    /// What was erased of the window that `turn` opens. A client that resumes sends all of that again.
    async fn erased_text(&self, request: &Inspected, turn: &ThreadTurn) -> Option<ErasedText> {
        let (binding, opening) = request.binding.zip(turn.opening.as_ref())?;
        let key = ErasedText::shared_key(Note::id(binding));
        let erased = Stage::Read.ok(request.patiently(self.store.get(&key)).await)?;
        erased.filter(|erased| erased.bears_on(&opening.base))
    }

    /// What came before `request`, if the provider holds that. A fault leaves it incomplete.
    pub async fn earlier(&self, request: &Inspected) -> Option<Earlier> {
        let before = turn_before(request)?;
        if request.reading.outline.thread.conversation().is_none() {
            return Some(self.back_from(request, Some(before), None).await);
        }
        let is_turn = request.reading.is_turn();
        if !is_turn {
            // The last turn may not be written yet.
            sleep(SECOND_LOOK * 5).await;
        }
        let head = Stage::Read.ok(self.store.get(&ThreadTurn::key(&request.owner, before)).await);
        // By now a compaction's own summary may be in the conversation, even ahead of that turn.
        let own = request.reply_id.get().copied().filter(|_| !is_turn);
        Some(self.back_from(request, head.flatten().and_then(|head| head.after), own).await)
    }

    async fn back_from(
        &self,
        request: &Inspected,
        head: Option<Digest>,
        skipped: Option<Digest>,
    ) -> Earlier {
        let (mut earlier, mut visited, mut next) = (Earlier::default(), HashSet::new(), head);
        while let Some(id) = next.filter(|id| visited.len() < MAX_TURNS && visited.insert(*id)) {
            let is_skipped = Some(id) == skipped;
            earlier.head = earlier.head.or(Some(id).filter(|_| !is_skipped));
            let Some(turn) = self.turn(request, id, earlier.turns.len()).await else { break };
            next = turn.after.filter(|_| turn.opening.is_none() || is_skipped);
            if !is_skipped {
                earlier.opening.clone_from(&turn.opening);
                earlier.turns.push(turn);
                earlier.ids.push(id);
            }
        }
        earlier.turns.reverse();
        if let Some(ThreadOpening { is_summary: true, window: Some(id), base, .. }) =
            &mut earlier.opening
        {
            match Stage::Read.ok(self.base_behind(request, *id).await) {
                Some(stored) => base.extend(stored),
                None => earlier.opening = None,
            }
        }
        let base = earlier.opening.as_ref().and_then(|opening| opening.base.first());
        let inherited = base.map(Capsule::boundary).map(|boundary| boundary.branch_binding);
        let minted = earlier.ids.last().map(|oldest| request.minted(*oldest));
        earlier.branch = request.binding.or(inherited).or(minted);
        earlier
    }

    /// The capsule of the compaction that made the opaque summary with this id.
    async fn base_behind(&self, request: &Inspected, id: Digest) -> Result<Option<Capsule>, Error> {
        match request.patiently(self.store.use_one(Link::key(&request.owner, id))).await? {
            Some(link) => request.patiently(self.store.load(link.boundary)).await,
            None => Ok(None),
        }
    }

    /// Another replica may still be writing the newest turns, without which no earlier one is found.
    async fn turn(&self, request: &Inspected, id: Digest, newer: usize) -> Option<Arc<ThreadTurn>> {
        for look in 0..if newer < 2 { LOOKS_FOR_NEWEST } else { 2 } {
            if look > 0 {
                sleep(SECOND_LOOK).await;
            }
            let found = request.patiently(self.turns.get(&request.owner, id)).await;
            if let Some(turn) = Stage::Read.ok(found)? {
                return Some(turn);
            }
        }
        None
    }
}

fn summary_opening(summary: Digest) -> ThreadOpening {
    ThreadOpening { window: Some(summary), is_summary: true, ..ThreadOpening::default() }
}

fn turn_of(
    request: &Inspected,
    ShownBase { base, said_before }: ShownBase,
    reply: &Recorded,
) -> ThreadTurn {
    let (reading, after) = (&request.reading, turn_before(request));
    let (mut hashes, mut events) = (Vec::new(), Vec::new());
    let opening = match reply.summary {
        Some(summary) => Some(summary_opening(summary)),
        None => {
            hashes = reading.shown.hashes(0);
            events = reading.shown.confirm(said_before, &HashSet::new()).events;
            let (window, scope) = (reading.outline.window, reading.shown.scope());
            after.is_none().then_some(ThreadOpening { window, scope, base, is_summary: false })
        }
    };
    let replied = reading.events_in(&reply.messages);
    hashes.extend(replied.iter().map(wire::said_hash));
    events.extend(replied);
    let erasure = request.erasure;
    let mut turn = ThreadTurn { after, opening, erasure, hashes, events, ..ThreadTurn::default() };
    // Such an agent needs only proof of who said what, and erasing could not find its text here.
    if reading.flattens_history() && !(request.binding.is_some() && reading.names_compactions) {
        turn.events.clear();
        turn.opening.iter_mut().for_each(|opening| opening.base.clear());
    }
    turn
}

/// Redacts `turn`, and takes the erased text out. `before` is the last thing said in the turn before.
fn cleaned(
    mut turn: ThreadTurn,
    mut before: Option<Event>,
    redactor: &Redactor,
    erased: Option<ErasedText>,
) -> ThreadTurn {
    for event in &mut turn.events {
        let asked =
            if let Some(Event::Assistant(words)) = &before { Redactor::asked(words) } else { "" };
        before = Some(event.clone());
        *event = redactor.event(asked, event.clone().trimmed());
    }
    erased.inspect(|erased| erased.remove_from_events(&mut turn.events));
    turn
}
