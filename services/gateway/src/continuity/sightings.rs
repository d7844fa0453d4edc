//! Leaves what a person may ask of a branch's open window: its agent, its size and its block.
//!
//! The size is the provider's own count, read from the reply as it goes by. Only a turn in which
//! the human spoke, or the request grew by a step, is looked at.

use std::{
    pin::Pin,
    sync::Arc,
    task::{Context, Poll, ready},
    time::Duration,
};

use axum::{body::Body, response::Response};
use bytes::Bytes;
use capsule::{Block, BranchBinding, Capsule, CapsuleRef, Digest, Owner, Version};
use hyper::body::{Frame, SizeHint};
use store::Sighting;
use wire::{Decoder, Gauge};

use super::{
    Continuity, Preview, Stage,
    checkpoints::{Checkpoints, Ticket},
    opening,
    pins::Chosen,
};
use crate::{
    body,
    room::{Quota, Share},
};

const MAX_WINDOWS: usize = 16_384;
/// About 4,000 tokens.
const STEP_BYTES: usize = 16 * 1024;
/// A busy replica looks at a window no more often than this.
const WHEN_BUSY: Duration = Duration::from_mins(1);

type Window = (Owner, Option<BranchBinding>, Option<Digest>);
/// The print of a window's events, and its size in steps.
type Print = (u64, usize);

pub(super) struct Sightings(Checkpoints<Window, Print>);

impl Sightings {
    pub fn new(retention: Duration) -> Self {
        Self(Checkpoints::new(MAX_WINDOWS, retention))
    }
}

/// Watches one turn's reply, and leaves its sighting when it is dropped.
pub(crate) struct Meter {
    continuity: Arc<Continuity>,
    place: Place,
    sighting: Sighting,
    ticket: Option<Ticket<Window, Print>>,
    quota: Quota,
    gauge: Gauge,
    has_reply: bool,
}

/// The branch that the window's next boundary will be on, which is where an edit has its effect.
#[derive(Clone)]
struct Place {
    owner: Owner,
    binding: BranchBinding,
    noted_under: Option<BranchBinding>,
}

impl Place {
    fn new(preview: &Preview, binding: BranchBinding) -> Self {
        let noted_under = preview.binding.filter(|declared| *declared != binding);
        Self { owner: preview.owner().clone(), binding, noted_under }
    }
}

pub(super) fn meter(
    preview: &Preview,
    chosen: Option<&Chosen>,
    body_bytes: usize,
) -> Option<Box<Meter>> {
    let (continuity, reading) = (preview.continuity(), &preview.reading);
    let named = preview.binding.filter(|_| reading.names_compactions);
    // A branch that no compaction names has a binding only once it has a block.
    let has_block =
        || chosen.is_some() || reading.window.summaries.iter().any(|summary| summary.has_block);
    (named.is_some() || has_block()).then_some(())?;
    let window = (preview.owner().clone(), preview.binding, reading.outline.window);
    let print = (reading.window.print(), body_bytes / STEP_BYTES);
    let will_do = |_, age| age < WHEN_BUSY && continuity.writes.is_busy();
    let ticket = continuity.sightings.0.begin_unless(window, print, will_do)?;
    let (held, block_bytes): (Vec<_>, _) =
        match chosen.map(|chosen| &chosen.pin).filter(|pin| !pin.base.is_empty()) {
            Some(pin) => (
                pin.base.iter().map(Capsule::name).collect(),
                pin.block.as_ref().map_or(0, String::len),
            ),
            None => {
                let blocks = opening::blocks(preview).map(|(_, blocks)| blocks).unwrap_or_default();
                (blocks.iter().map(Block::name).collect(), blocks.iter().map(Block::bytes).sum())
            }
        };
    let Some(binding) = named.or(held.first().map(|name| name.boundary.branch_binding)) else {
        ticket.saved();
        return None;
    };
    let holds =
        held.iter().rfind(|name| name.boundary.branch_binding == binding).or(held.last()).copied();
    Some(Box::new(Meter {
        continuity: continuity.clone(),
        place: Place::new(preview, binding),
        sighting: sighting(preview, holds, Some(block_bytes))?,
        ticket: Some(ticket),
        quota: preview.watched.quota.clone(),
        gauge: Gauge::new(preview.watched.endpoint.protocol),
        has_reply: false,
    }))
}

/// The window that a compaction opens has no count until its first turn.
pub(super) fn opened(preview: &Preview, capsule: &Capsule, block_bytes: Option<usize>) {
    if let Some(sighting) = sighting(preview, Some(capsule.name()), block_bytes) {
        let place = Place::new(preview, capsule.boundary().branch_binding);
        leave(preview.continuity(), place, sighting, None);
    }
}

fn sighting(
    preview: &Preview,
    holds: Option<CapsuleRef>,
    block_bytes: Option<usize>,
) -> Option<Sighting> {
    let reading = &preview.reading;
    Some(Sighting {
        schema_version: Version,
        at: chrono::Utc::now(),
        agent: reading.dialect.parse().ok()?,
        session: reading.branch.as_ref().and_then(|ids| ids.get(1..)?.join("/").parse().ok()),
        is_subagent: reading.is_subagent,
        model: preview.model().and_then(|model| model.parse().ok()),
        prompt_tokens: None,
        holds,
        block_bytes: block_bytes.and_then(|bytes| bytes.try_into().ok()),
    })
}

fn leave(
    continuity: &Continuity,
    Place { owner, binding, noted_under }: Place,
    sighting: Sighting,
    ticket: Option<Ticket<Window, Print>>,
) {
    let store = continuity.store.clone();
    continuity.writes.start(async move {
        match store.sight(&owner, binding, &sighting, noted_under).await {
            Ok(()) => ticket.into_iter().for_each(Ticket::saved),
            // Nothing that is carried depends on it.
            Err(error) => tracing::debug!(%error, "could not note a branch's window"),
        }
    });
}

impl Meter {
    /// Takes a piece of a reply that the provider has accepted, and says whether it needs no more.
    pub fn see(&mut self, piece: &[u8]) -> bool {
        let Self { continuity, gauge, sighting, has_reply, .. } = self;
        *has_reply = true;
        let found = continuity.guard(Stage::Release, || gauge.see(piece));
        sighting.prompt_tokens = found.flatten();
        found != Some(None)
    }

    pub(super) fn tap(mut self: Box<Self>, reply: Response) -> Response {
        self.has_reply = true;
        let Ok(decoder) = body::decoder(reply.headers(), &self.quota) else {
            return reply;
        };
        reply.map(|body| Body::new(Tapped { body, watching: Some((self, decoder)) }))
    }
}

impl Drop for Meter {
    fn drop(&mut self) {
        if self.has_reply {
            leave(&self.continuity, self.place.clone(), self.sighting.clone(), self.ticket.take());
        }
    }
}

/// The same body, frame for frame.
struct Tapped {
    body: Body,
    watching: Option<(Box<Meter>, Option<Decoder<Share>>)>,
}

impl hyper::body::Body for Tapped {
    type Data = Bytes;
    type Error = axum::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, axum::Error>>> {
        let frame = ready!(Pin::new(&mut self.body).poll_frame(context));
        let chunk = frame.as_ref().and_then(|frame| frame.as_ref().ok()?.data_ref());
        self.watching.take_if(|(meter, decoder)| match (chunk, decoder) {
            (Some(chunk), Some(decoder)) => {
                decoder.decode(chunk).map_or(true, |text| meter.see(&text))
            }
            (Some(chunk), None) => meter.see(chunk),
            (None, _) => true,
        });
        Poll::Ready(frame)
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}
