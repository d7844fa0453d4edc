//! Stage 1: reads a request, and gives it its window's pin.

use std::{sync::Arc, time::Duration};

use bytes::Bytes;
use capsule::{BranchBinding, Label, Owner};
use http::HeaderMap;
use runtime::config::Policy;
use wire::{Endpoint, Insertion, Kind, Reading, Whole};

use super::{
    Continuity, Release, Stage, Watch, compute, notes,
    pins::{self, Chosen, Found},
    witnesses,
};
use crate::{
    body,
    metrics::{PINS, REQUESTS, RULES, UNINSPECTED},
    tenants::Caller,
};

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
}

impl Watched {
    /// The body with its pin and without its encoding, if it has a pin.
    pub async fn request(self: Arc<Self>, body: Bytes) -> (Option<Bytes>, Option<Watch>) {
        let work = async {
            let (preview, decoded) = self.clone().read(body, false).await?;
            let (chosen, release) = preview.prepare().await;
            let pinned =
                chosen.and_then(|chosen| Some(pinned(&decoded, preview.insertion(&chosen)?.0)));
            Some((pinned, release.map(Watch)))
        };
        self.continuity.guard_async(Stage::Preview, work).await.flatten().unwrap_or_default()
    }

    /// The same for one message of a socket.
    pub async fn message(
        self: Arc<Self>,
        message: &[u8],
        whole: &mut Whole,
    ) -> (Option<Bytes>, Option<Release>) {
        let work = async {
            let body = std::mem::take(&mut whole.body).into();
            let (preview, _) = self.clone().read(body, whole.is_whole).await?;
            let (chosen, release) = preview.prepare().await;
            let insertion = chosen.and_then(|chosen| {
                let (insertion, block) = preview.insertion(&chosen)?;
                whole.narrow(insertion, preview.reading.outline.window?, block)
            });
            Some((insertion.map(|insertion| pinned(message, insertion)), release))
        };
        self.continuity.guard_async(Stage::Preview, work).await.flatten().unwrap_or_default()
    }

    async fn read(self: Arc<Self>, body: Bytes, is_whole: bool) -> Option<(Arc<Preview>, Bytes)> {
        compute(move || {
            let Self { endpoint, headers, caller, .. } = &*self;
            let body = body::decode(headers, &body)?;
            let request = wire::Request {
                endpoint: *endpoint,
                headers,
                declared: &caller.declared,
                body: &body,
                is_whole,
            };
            let reading = request.read().inspect_err(|_| UNINSPECTED.count("unreadable")).ok()?;
            count(&reading);
            let binding = reading.branch.as_ref().map(|ids| caller.owner.bind(ids));
            Some((Arc::new(Preview { watched: self, reading, binding }), body))
        })
        .await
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

    /// The agent's model, which goes no further unless a route is configured to inherit it.
    pub fn heritable_model(&self) -> Option<Label> {
        let model = self.watched.model_in_path.as_ref().or(self.reading.model.as_ref())?;
        let is_listed = self.policy().inherits.iter().any(|pattern| pattern.matches(model));
        model.parse().ok().filter(|_| is_listed)
    }

    /// How long a compaction waits for the store to say what its request alone cannot.
    pub fn patience(&self) -> Duration {
        self.policy().barrier.clamp(MIN_PATIENCE, MAX_PATIENCE)
    }

    /// Finds the pin, leaves the notes, and says what must watch the reply.
    async fn prepare(self: &Arc<Self>) -> (Option<Arc<Chosen>>, Option<Release>) {
        witnesses::leave(self);
        let found = pins::find(self).await;
        let chosen = match &found {
            Found::Pin(chosen) => Some(chosen.clone()),
            Found::Nothing | Found::Unknown => None,
        };
        // The note that is there may be all that an undecided window has to go by.
        if !matches!(found, Found::Unknown) {
            notes::leave(self, chosen.clone());
        }
        (chosen.clone(), Release::of(self, chosen))
    }

    fn insertion<'a>(&self, Chosen { pin, .. }: &'a Chosen) -> Option<(Insertion, &'a str)> {
        let (outline, block) = (&self.reading.outline, pin.block.as_deref()?);
        Some((outline.pin(pin.places.iter().find(|place| outline.has(place))?, block)?, block))
    }
}

fn pinned(body: &[u8], insertion: Insertion) -> Bytes {
    PINS.count("inserted");
    wire::insert(body, vec![insertion]).into()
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
