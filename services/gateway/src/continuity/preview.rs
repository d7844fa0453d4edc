//! Stage 1: reads a request, and gives it its window's pin.

use std::{
    sync::{Arc, OnceLock},
    time::Duration,
};

use bytes::Bytes;
use capsule::{BranchBinding, Digest, Label, Owner};
use http::{HeaderMap, header::CONTENT_ENCODING};
use runtime::config::Policy;
use tokio::time::{Instant, sleep, sleep_until};
use tokio_util::sync::CancellationToken;
use wire::{Endpoint, Insertion, Kind, Reading, Unread, Whole};

use super::{
    Continuity, Release, Stage, Watch, compute, notes,
    pins::{self, Chosen, Found},
    sightings, witnesses,
};
use crate::{
    body,
    metrics::{BARRIER_WAIT, PINS, REQUESTS, RULES, UNINSPECTED},
    tenants::Caller,
};

/// What a forwarding thread reads itself, in a millisecond or two. More goes to another thread.
const MAX_BYTES_AT_ONCE: usize = 256 * 1024;
const MIN_PATIENCE: Duration = Duration::from_millis(400);
const MAX_PATIENCE: Duration = Duration::from_millis(800);

/// A request, or a socket full of them, that continuity is on for.
pub(crate) struct Watched {
    pub continuity: Arc<Continuity>,
    pub caller: Caller,
    pub endpoint: Endpoint,
    pub headers: HeaderMap,
    pub model_in_path: Option<String>,
}

/// A request that has been read.
pub(super) struct Preview {
    pub watched: Arc<Watched>,
    pub reading: Reading,
    /// Where the branch is declared.
    pub binding: Option<BranchBinding>,
    read_at: Instant,
    /// How long the request was held back for its pin.
    waited: OnceLock<Duration>,
    /// The reply is being held back, and the barrier has passed.
    pub overdue: CancellationToken,
}

impl Watched {
    /// The body without its encoding, in pieces around its pin, if it has a pin.
    pub async fn request(self: Arc<Self>, body: &Bytes) -> (Option<[Bytes; 3]>, Watch) {
        let work = async {
            let (preview, decoded) = self.read(body, false).await?;
            let (chosen, watch) = preview.prepare(decoded.len()).await;
            let pinned =
                chosen.and_then(|chosen| Some(pinned(&decoded, preview.insertion(&chosen)?.0)));
            Some((pinned, watch))
        };
        self.continuity.guard_async(Stage::Preview, work).await.flatten().unwrap_or_default()
    }

    /// The same for one message of a socket.
    pub async fn message(
        self: Arc<Self>,
        message: &Bytes,
        whole: &mut Whole,
    ) -> (Option<Bytes>, Watch) {
        let work = async {
            let body = std::mem::take(&mut whole.body).into();
            let (preview, _) = self.read(&body, whole.is_whole).await?;
            let (chosen, watch) = preview.prepare(body.len()).await;
            let insertion = chosen.and_then(|chosen| {
                let (insertion, block) = preview.insertion(&chosen)?;
                whole.narrow(insertion, preview.reading.outline.window?, block)
            });
            Some((insertion.map(|pin| pinned(message, pin).concat().into()), watch))
        };
        self.continuity.guard_async(Stage::Preview, work).await.flatten().unwrap_or_default()
    }

    async fn read(self: &Arc<Self>, body: &Bytes, is_whole: bool) -> Option<(Arc<Preview>, Bytes)> {
        let at_once = match self.headers.contains_key(CONTENT_ENCODING) {
            true => Err(Unread::TooLong),
            false => self.read_new(body, is_whole, MAX_BYTES_AT_ONCE),
        };
        let (reading, body) = match at_once {
            Err(Unread::TooLong) => {
                let (this, body) = (self.clone(), body.clone());
                let read = move || {
                    let body = body::decode(&this.headers, &body, &this.continuity.room)?;
                    Some((this.read_new(&body, is_whole, usize::MAX), body))
                };
                compute(read).await?
            }
            reading => (reading, body.clone()),
        };
        let reading = reading.inspect_err(|_| UNINSPECTED.count("unreadable")).ok()?;
        count(&reading);
        let preview = Preview {
            binding: reading.branch.as_ref().map(|ids| self.caller.owner.bind(ids)),
            watched: self.clone(),
            reading,
            read_at: Instant::now(),
            waited: OnceLock::new(),
            overdue: CancellationToken::new(),
        };
        Some((Arc::new(preview), body))
    }

    fn read_new(&self, body: &[u8], is_whole: bool, most: usize) -> Result<Reading, Unread> {
        let Self { endpoint, headers, caller, continuity, .. } = self;
        let declared = &caller.declared;
        let request = wire::Request { endpoint: *endpoint, headers, declared, body, is_whole };
        request.read_new(&continuity.memory, &caller.owner, most)
    }
}

impl Preview {
    pub fn continuity(&self) -> &Arc<Continuity> {
        &self.watched.continuity
    }

    pub fn owner(&self) -> &Owner {
        &self.watched.caller.owner
    }

    pub fn policy(&self) -> &Policy {
        &self.watched.caller.tenant.policy
    }

    /// The binding of a branch that nobody names, from what its first boundary closed.
    pub fn minted(&self, history: Digest) -> BranchBinding {
        self.owner().bind(&["minted".into(), history.to_string()])
    }

    /// The agent's model, which goes no further unless a route is configured to inherit it.
    pub fn heritable_model(&self) -> Option<Label> {
        let model = self.watched.model_in_path.as_ref().or(self.reading.model.as_ref())?;
        let is_listed = self.policy().inherits.iter().any(|pattern| pattern.matches(model));
        model.parse().ok().filter(|_| is_listed)
    }

    /// Waits for the store to say what a compaction's request alone cannot, but not for long.
    pub async fn patiently<T>(&self, answer: impl Future<Output = T>) -> Option<T> {
        let overdue = async {
            self.overdue.cancelled().await;
            sleep_until(self.read_at + MIN_PATIENCE).await;
        };
        tokio::select! {
            answer = answer => Some(answer),
            () = sleep(self.policy().barrier.clamp(MIN_PATIENCE, MAX_PATIENCE)) => None,
            () = overdue => None,
        }
    }

    /// A request and its reply share one barrier.
    pub fn barrier_left(&self) -> Duration {
        self.policy().barrier.saturating_sub(self.waited.get().copied().unwrap_or_default())
    }

    pub fn waited_for_pin(&self) {
        BARRIER_WAIT.observe(*self.waited.get_or_init(|| self.read_at.elapsed()));
    }

    /// The rule that found it to be a compaction.
    pub fn rule(&self) -> &'static str {
        self.reading.rules.last().copied().unwrap_or_default()
    }

    /// Finds the pin, leaves the notes, and says what must watch the reply.
    async fn prepare(self: &Arc<Self>, body_bytes: usize) -> (Option<Arc<Chosen>>, Watch) {
        witnesses::leave(self);
        let found = pins::find(self).await;
        let chosen = match &found {
            Found::Pin(chosen) => Some(chosen.clone()),
            Found::Nothing | Found::Unknown => None,
        };
        // The note that is there may be all that an undecided window has to go by.
        let mut meter = None;
        if !matches!(found, Found::Unknown) && notes::is_turn(self) {
            notes::leave(self, chosen.clone());
            meter = sightings::meter(self, chosen.as_deref(), body_bytes);
        }
        (chosen.clone(), Watch { release: Release::of(self, chosen).map(Box::new), meter })
    }

    fn insertion<'a>(&self, Chosen { pin, .. }: &'a Chosen) -> Option<(Insertion, &'a str)> {
        let (outline, block) = (&self.reading.outline, pin.block.as_deref()?);
        Some((outline.pin(pin.places.iter().find(|place| outline.has(place))?, block)?, block))
    }
}

fn pinned(body: &Bytes, Insertion { at, text }: Insertion) -> [Bytes; 3] {
    PINS.count("inserted");
    [body.slice(..at), text.into(), body.slice(at..)]
}

fn count(reading: &Reading) {
    reading.rules.iter().for_each(|rule| RULES.count(rule));
    REQUESTS.count(match reading.kind {
        Kind::Turn | Kind::MayCompact => "turn",
        Kind::Side => "side",
        Kind::Compaction | Kind::Draft => "compaction",
        Kind::Opaque => "opaque_compaction",
    });
}
