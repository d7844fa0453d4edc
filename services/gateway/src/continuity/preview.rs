//! Stage 1: reads a request, and gives it its window's pin.

use std::{
    sync::{Arc, OnceLock},
    time::Duration,
};

use bytes::Bytes;
use capsule::{BranchBinding, Budget, Digest, Owner};
use http::{HeaderMap, header::CONTENT_ENCODING};
use runtime::config::Policy;
use tokio::time::{Instant, sleep, sleep_until};
use tokio_util::sync::CancellationToken;
use wire::{Endpoint, Insertion, Kind, Reading, Unread, Whole};

use super::{
    Answered, Continuity, Release, Stage, Watch,
    chats::{self, Sent},
    compute, notes,
    pins::{self, Chosen, Found},
    sightings, witnesses,
};
use crate::{
    body,
    metrics::{BARRIER_WAIT, PINS, REQUESTS, RULES, UNINSPECTED},
    room::{Quota, Space},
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
    pub quota: Quota,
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
    /// The body without its encoding, in pieces around its pin, if it has a pin. `body` is `None`
    /// if it could not be held.
    pub async fn request(
        self: Arc<Self>,
        body: Option<&Bytes>,
    ) -> Result<(Option<[Bytes; 3]>, Watch), Answered> {
        let insert = |sent: &Sent, chosen: &Chosen| {
            Some(pinned(&sent.body, sent.preview.insertion(chosen)?.0))
        };
        self.inspect(body.map(|body| (body, false)), insert).await
    }

    /// The same for one message of a socket.
    pub async fn message(
        self: Arc<Self>,
        message: &Bytes,
        whole: &mut Whole,
    ) -> Result<(Option<Bytes>, Watch), Answered> {
        let (body, is_whole) = (Bytes::from(std::mem::take(&mut whole.body)), whole.is_whole);
        let fits = body.len() <= body::MAX_INSPECTED_BYTES;
        if !fits {
            UNINSPECTED.count("too_large");
        }
        let insert = |Sent { preview, .. }: &Sent, chosen: &Chosen| {
            let (insertion, block) = preview.insertion(chosen)?;
            let pin = whole.narrow(insertion, preview.reading.outline.window?, block)?;
            Some(pinned(message, pin).concat().into())
        };
        self.inspect(fits.then_some((&body, is_whole)), insert).await
    }

    async fn inspect<T>(
        self: &Arc<Self>,
        body: Option<(&Bytes, bool)>,
        insert: impl FnOnce(&Sent, &Chosen) -> Option<T>,
    ) -> Result<(Option<T>, Watch), Answered> {
        let work = async {
            let sent = match body {
                Some((body, is_whole)) => self.read(body, is_whole).await,
                None => None,
            };
            let turn = chats::admit(self, sent.as_ref()).await?;
            let Some(sent) = sent else { return Ok((None, Watch { turn, ..Watch::default() })) };
            let (chosen, watch) = sent.preview.prepare(sent.body.len()).await;
            let turn = turn.map(|turn| turn.pinned(chosen.clone()));
            Ok((chosen.and_then(|chosen| insert(&sent, &chosen)), Watch { turn, ..watch }))
        };
        let inspected = self.continuity.guard_async(Stage::Preview, work).await;
        inspected.unwrap_or(Ok((None, Watch::default())))
    }

    async fn read(self: &Arc<Self>, body: &Bytes, is_whole: bool) -> Option<Sent> {
        let at_once = match self.headers.contains_key(CONTENT_ENCODING) {
            true => Err(Unread::TooLong),
            false => self.read_new(body, is_whole, MAX_BYTES_AT_ONCE, &mut |_| true),
        };
        let (reading, body) = match at_once {
            Err(Unread::TooLong) => {
                let (this, body) = (self.clone(), body.clone());
                let read = move || {
                    let body = body::decode(&this.headers, &body, &this.quota)?;
                    let (mut share, mut fits) = (this.quota.share(), true);
                    let reading = this.read_new(&body, is_whole, usize::MAX, &mut |bytes| {
                        fits = fits && share.resize(bytes);
                        fits
                    });
                    fits.then_some((reading, body))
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
        Some(Sent { preview: Arc::new(preview), body, is_whole })
    }

    fn read_new(
        &self,
        body: &[u8],
        is_whole: bool,
        most: usize,
        has_room: &mut dyn FnMut(usize) -> bool,
    ) -> Result<Reading, Unread> {
        let (memory, owner) = (&self.continuity.memory, &self.caller.owner);
        self.as_request(body, is_whole).read_new(memory, owner, most, has_room)
    }

    pub(super) fn as_request<'a>(&'a self, body: &'a [u8], is_whole: bool) -> wire::Request<'a> {
        let Self { endpoint, headers, caller, .. } = self;
        wire::Request { endpoint: *endpoint, headers, declared: &caller.declared, body, is_whole }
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

    pub fn model(&self) -> Option<&str> {
        self.watched.model_in_path.as_deref().or(self.reading.model.as_deref())
    }

    /// Of a block for this request's model.
    pub async fn budget(&self) -> Budget {
        let Continuity { store, settings, .. } = &**self.continuity();
        store.budget(&settings.get().config, self.policy(), self.model()).await
    }

    /// The same where the store cannot be asked.
    pub fn usual_budget(&self) -> Budget {
        let config = &self.continuity().settings.get().config;
        self.policy().budget_for(config.known_context_window(self.model()))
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
        let chosen = found.chosen();
        // The note that is there may be all that an undecided window has to go by.
        let mut meter = None;
        if !matches!(found, Found::Unknown) && notes::is_turn(self) {
            notes::leave(self, chosen.clone());
            meter = sightings::meter(self, chosen.as_deref(), body_bytes);
        }
        (
            chosen.clone(),
            Watch { release: Release::of(self, chosen).map(Box::new), meter, turn: None },
        )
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
