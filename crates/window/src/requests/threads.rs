//! Adds up the histories that providers hold. Each turn of such a thread is kept under the id of its
//! reply and names the turn before it, so a request that goes back to an earlier reply leaves the
//! later turns behind.

use std::{
    collections::{HashMap, HashSet, hash_map::Entry},
    sync::Arc,
    time::Duration,
};

use capsule::{BranchBinding, Capsule, Contents, Digest, Event, Hasher, Owner, Redactor};
use contracts::SaidHash;
use moka::{policy::EvictionPolicy, sync::Cache};
use runtime::server::compute;
use store::{Error, Link, Record, Store, ThreadOpening, ThreadTurn};
use tokio::time::sleep;
use wire::Recorded;

use super::{Inspected, base::ShownBase};
use crate::{SECOND_LOOK, Stage};

/// No model's context holds more.
const MAX_TURNS: usize = 10_000;
const LOOKS_FOR_NEWEST: usize = 10;
/// What a turn takes of memory, besides its text.
const TURN_BYTES: usize = 512;

pub(super) struct Threads {
    store: Store,
    /// A turn that this replica saw is here at once, and is redacted a moment later.
    turns: Cache<(Owner, Digest), Arc<ThreadTurn>>,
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
        let bytes = |_: &_, turn: &Arc<ThreadTurn>| {
            let facts =
                turn.opening.iter().flat_map(|it| &it.base).map(|it| it.contents().facts().count());
            let pieces = 1 + turn.hashes.len() + facts.sum::<usize>();
            (pieces * TURN_BYTES + turn.events.iter().map(Event::bytes).sum::<usize>()) as u32
        };
        let turns =
            Cache::builder().max_capacity(max_bytes as u64).weigher(bytes).time_to_idle(retention);
        Self { store, turns: turns.eviction_policy(EvictionPolicy::lru()).build() }
    }

    pub fn expire(&self) {
        self.turns.run_pending_tasks();
    }

    pub fn is_empty(&self) -> bool {
        self.turns.iter().next().is_none()
    }

    /// Takes the text out of each remembered turn whose branch was erased. The turn itself stays,
    /// since later turns find their window through it.
    pub async fn drop_erased(&self) -> Result<(), Error> {
        let mut erasures = HashMap::new();
        for (key, turn) in Vec::from_iter(&self.turns) {
            let base = turn.opening.iter().flat_map(|opening| &opening.base);
            let branches = base.map(|capsule| capsule.boundary().branch_binding).chain(turn.branch);
            let mut cleaned = ThreadTurn::clone(&turn);
            for branch in Vec::from_iter(branches) {
                let erasure = match erasures.entry(branch) {
                    Entry::Occupied(known) => *known.get(),
                    Entry::Vacant(new) => *new.insert(self.store.erasure(&key.0, branch).await?),
                };
                remove_erased(&mut cleaned, branch, erasure);
            }
            if cleaned != *turn {
                self.turns.insert(Arc::unwrap_or_clone(key), Arc::new(cleaned));
            }
        }
        Ok(())
    }

    /// The opaque summary that the reply with this id ended in, if this replica saw that.
    pub fn summary_in(&self, owner: &Owner, reply_id: &str) -> Option<Digest> {
        let turn = self.turns.get(&(owner.clone(), id_of(reply_id)))?;
        turn.opening.as_ref().filter(|opening| opening.is_summary)?.window
    }

    /// Remembers at once that a reply opens a window, since the next request needs a pin.
    pub fn remember_summary(&self, request: &Inspected, reply: &Recorded) {
        let opening = reply.summary.map(summary_opening);
        for id in
            [reply.id.as_ref(), request.reading.outline.thread.conversation()].into_iter().flatten()
        {
            let (key, opening) = ((request.owner.clone(), id_of(id)), opening.clone());
            match opening {
                Some(_) => self
                    .turns
                    .insert(key, Arc::new(ThreadTurn { opening, ..ThreadTurn::default() })),
                None if self.summary_in(&key.0, id).is_some() => self.turns.invalidate(&key),
                None => {}
            }
        }
    }

    /// Keeps a request and its reply as one turn.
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
        // A conversation has one id for all of its turns, so its record only names the newest.
        if let Some(conversation) = thread.conversation() {
            let key = ThreadTurn::key(owner, id_of(conversation));
            let head = ThreadTurn { after: Some(id), ..ThreadTurn::default() };
            let swap = || async {
                let (before, stamp) = self.store.read(&key).await?;
                let is_swapped = self.store.put_if(&key, &stamp, &head).await?.is_some();
                Ok::<_, Error>(is_swapped.then(|| before.and_then(|it| it.after)))
            };
            turn.after = store::retry(swap).await?;
        }
        self.turns.insert((owner.clone(), id), Arc::new(turn.clone()));
        if !turn.events.is_empty() {
            // Erasing finds a turn by its branch, and a reply may be the secret that was asked for.
            let so_far = self.back_from(request, Some(id)).await?;
            let before = so_far.turns.iter().rev().nth(1).and_then(|turn| turn.events.last());
            let (before, redactor) = (before.cloned(), request.policy.redactor.clone());
            turn.branch = so_far.branch;
            turn = compute(move || redacted(turn, before, &redactor)).await;
            self.turns.insert((owner.clone(), id), Arc::new(turn.clone()));
        }
        self.store.put(&[ThreadTurn::key(owner, id)], &turn).await
    }

    /// What came before `request`, if the provider holds that. A fault leaves it incomplete.
    pub async fn earlier(&self, request: &Inspected) -> Option<Earlier> {
        let before = turn_before(request)?;
        let walk = async {
            if request.reading.outline.thread.conversation().is_none() {
                return self.back_from(request, Some(before)).await;
            }
            let key = ThreadTurn::key(&request.owner, before);
            let newest = async || self.store.get(&key).await.map(|head| head?.after);
            let mut head = newest().await?;
            if !request.reading.is_turn() {
                // The last turn may not be written yet. By the second look, this request's own reply may be.
                sleep(SECOND_LOOK * 5).await;
                if let Some(later) = newest().await?.filter(|later| Some(*later) != head) {
                    let own = self
                        .turn(request, later, 0)
                        .await
                        .filter(|it| it.opening.as_ref().is_some_and(|it| it.is_summary));
                    head = own.map_or(Some(later), |own| own.after);
                }
            }
            self.back_from(request, head).await
        };
        Some(Stage::Read.ok(walk.await).unwrap_or_default())
    }

    async fn back_from(&self, request: &Inspected, head: Option<Digest>) -> Result<Earlier, Error> {
        let (mut earlier, mut visited) = (Earlier { head, ..Earlier::default() }, HashSet::new());
        let (mut next, mut oldest) = (head, None);
        while let Some(id) = next.filter(|id| visited.len() < MAX_TURNS && visited.insert(*id)) {
            let Some(turn) = self.turn(request, id, earlier.turns.len()).await else { break };
            (earlier.opening, oldest) = (turn.opening.clone(), Some(id));
            next = turn.after.filter(|_| turn.opening.is_none());
            earlier.turns.push(turn);
        }
        earlier.turns.reverse();
        if let Some(ThreadOpening { is_summary: true, window: Some(id), base, .. }) =
            &mut earlier.opening
        {
            let link =
                request.patiently(self.store.use_one(Link::key(&request.owner, *id))).await?;
            if let Some(link) = link {
                base.extend(request.patiently(self.store.load(link.boundary)).await?);
            }
        }
        let base = earlier.opening.as_ref().and_then(|opening| opening.base.first());
        let inherited = base.map(Capsule::boundary).map(|boundary| boundary.branch_binding);
        earlier.branch = request.binding.or(inherited).or(oldest.map(|id| request.minted(id)));
        Ok(earlier)
    }

    /// Another replica may still be writing the newest turns, without which no earlier one is found.
    async fn turn(&self, request: &Inspected, id: Digest, newer: usize) -> Option<Arc<ThreadTurn>> {
        let key = (request.owner.clone(), id);
        for look in 0..if newer < 2 { LOOKS_FOR_NEWEST } else { 2 } {
            if look > 0 {
                sleep(SECOND_LOOK).await;
            }
            if let Some(turn) = self.turns.get(&key) {
                return Some(turn);
            }
            let stored = request.patiently(self.store.use_one(ThreadTurn::key(&key.0, id))).await;
            if let Some(turn) = Stage::Read.ok(stored)? {
                return Some(self.turns.get_with(key, || Arc::new(turn)));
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
    let erasure = store::erasure_by_clock();
    let mut turn = ThreadTurn { after, opening, erasure, hashes, events, ..ThreadTurn::default() };
    // Such an agent needs only proof of who said what, and erasing could not find its text here.
    if reading.flattens_history() && request.binding.is_none() {
        turn.events.clear();
        turn.opening.iter_mut().for_each(|opening| opening.base.clear());
    }
    turn
}

/// `before` is the last thing said in the turn before.
fn redacted(mut turn: ThreadTurn, mut before: Option<Event>, redactor: &Redactor) -> ThreadTurn {
    for event in &mut turn.events {
        let asked =
            if let Some(Event::Assistant(words)) = &before { Redactor::asked(words) } else { "" };
        before = Some(event.clone());
        *event = redactor.event(asked, event.clone().trimmed());
    }
    turn
}

/// Removes what `turn` has of `branch` from before the erasure with this number.
fn remove_erased(turn: &mut ThreadTurn, branch: BranchBinding, erasure: u32) {
    if turn.branch == Some(branch) && turn.erasure < erasure {
        turn.events.clear();
    }
    for capsule in turn.opening.iter_mut().flat_map(|opening| &mut opening.base) {
        if capsule.boundary().branch_binding == branch && capsule.erasure() < erasure {
            *capsule = capsule.holding(Contents::default());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const HOUR: Duration = Duration::from_hours(1);

    #[tokio::test]
    async fn an_erasure_takes_the_text_of_its_own_branch_out_of_memory() {
        let folder = tempfile::tempdir().unwrap();
        let pool = runtime::sql::sqlite(&folder.path().join("store.db")).await.unwrap();
        let store = Store::new(store::Sqlite::open(pool, HOUR).await.unwrap());
        let (threads, owner) = (Threads::new(store.clone(), 1 << 20, HOUR), Owner::local());
        let remember = |reply: &str, branch: &str| {
            let turn = ThreadTurn {
                branch: Some(owner.bind(&[branch.into()])),
                erasure: store::erasure_by_clock(),
                events: vec![Event::Human("Never edit vendor/.".into())],
                ..ThreadTurn::default()
            };
            threads.turns.insert((owner.clone(), id_of(reply)), Arc::new(turn));
        };
        remember("before", "erased");
        remember("elsewhere", "kept");
        store.erase_branch(&owner, owner.bind(&["erased".into()])).await.unwrap();
        remember("after", "erased");

        threads.drop_erased().await.unwrap();
        let events = ["before", "elsewhere", "after"]
            .map(|reply| threads.turns.get(&(owner.clone(), id_of(reply))).unwrap().events.len());
        assert_eq!(events, [0, 1, 1]);
    }
}
