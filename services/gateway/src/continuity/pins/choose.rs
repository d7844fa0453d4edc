//! Decides a window's pin: what it carries, and where it goes.

use std::{
    sync::{Arc, Weak},
    time::Duration,
};

use capsule::{Budget, Capsule, Contents};
use store::{Error, HookWindow, Pin, Record};
use tokio::time::Instant;
use window::{Inspected, JobStart, SECOND_LOOK};
use wire::{Outline, SeamKind};

use super::{Pins, SeenCompaction, Slot, origin::Origin, patience, pin_id};
use crate::{
    continuity::backends::{Work, log_carried, span},
    metrics::{BOUNDARIES, PINS},
};

/// Each rewind past the pin adds a place, and the oldest then goes.
const MAX_PLACES: usize = 16;
/// The replica that saw the compaction may still be writing its link, as just after an outage. Only
/// the last look falls back on the branch's note, which may be from before that outage.
const LOOKS_FOR_LINK: usize = 5;
/// The part of a request's wait that is kept for the store, once a job has had the rest.
const TIME_TO_SETTLE: Duration = Duration::from_millis(250);

impl Pins {
    /// The pin that every replica gets for this window. `held` is this replica's, which the store
    /// gets back if it has lost it, but not if it was erased.
    ///
    /// A place is kept only while the request is `waiting`. A request that has gone on without the pin
    /// earns a reply that is signed over its absence.
    pub(super) async fn settle(
        &self,
        request: &Inspected,
        slot: Slot,
        held: Option<&Pin>,
        waiting: Weak<()>,
    ) -> Result<Option<Pin>, Error> {
        let (store, owner, outline) =
            (&self.backends.store, &request.owner, &request.reading.outline);
        let erased = match held {
            Some(held) if store.is_erased(owner, &held.base).await? => Some(emptied(held)),
            _ => None,
        };
        let (held, key) = (erased.as_ref().or(held), Pin::key(owner, slot.id));
        store::retry(|| async {
            let (stored, stamp) = store.read(&key).await?;
            // A replica that found the store empty has recorded a loss, which this one can make good.
            let best =
                [stored.as_ref(), held].into_iter().flatten().find(|pin| !pin.base.is_empty());
            let (unplaced, outcome) = match best.or(stored.as_ref()).or(held) {
                Some(pin) => (pin.clone(), None),
                None if let Some((pin, outcome)) = self.choose(request, slot).await? => {
                    (pin, Some(outcome))
                }
                None => return Ok(Some(None)),
            };
            let pin = if waiting.strong_count() > 0 {
                placed(unplaced.clone(), outline)
            } else {
                unplaced.clone()
            };
            if stored.as_ref() == Some(&pin) {
                return store.use_one(Pin::key(owner, slot.id)).await.map(|_| Some(stored));
            }
            let Some(stamp) = store.put_if(&key, &stamp, &pin).await? else { return Ok(None) };
            outcome.inspect(|outcome| count(outcome));
            if pin != unplaced && waiting.strong_count() == 0 {
                return store.put_if(&key, &stamp, &unplaced).await.map(|_| None);
            }
            // For a fork that declares no parent, and for a compaction that names no branch.
            let shared = pin_id(None, slot.window);
            if shared != slot.id && !pin.base.is_empty() {
                store.put(&[Pin::key(owner, shared)], &pin).await?;
            }
            Ok(Some(Some(pin)))
        })
        .await
    }

    /// The pin, and its outcome for the metric.
    pub(super) async fn choose(
        &self,
        request: &Inspected,
        slot: Slot,
    ) -> Result<Option<(Pin, &'static str)>, Error> {
        let (store, owner, closer) =
            (&self.backends.store, &request.owner, self.backends.closer(request));
        let deadline =
            Instant::now() + request.policy.barrier.min(patience(request) - TIME_TO_SETTLE);
        let may_be_linked = slot.kind != SeamKind::Unmarked;
        let (mut found, mut has_time) = (None, may_be_linked);
        for look in 1..=LOOKS_FOR_LINK {
            let is_last = look == LOOKS_FOR_LINK || !has_time;
            found = self.origin(request, slot, is_last).await?;
            if found.is_some() || is_last {
                break;
            }
            tokio::time::sleep(SECOND_LOOK).await;
            has_time = Instant::now() + SECOND_LOOK <= deadline;
        }
        if may_be_linked
            && matches!(found, None | Some((Origin::Unseen(_), _)))
            && let Some(base) = self.delivered_by_hook(request).await?
        {
            return Ok(Some((Pin { base: vec![base], ..Pin::default() }, "hooked")));
        }
        let mut pin =
            Pin { covers: found.as_ref().map_or(0, |(_, covers)| *covers), ..Pin::default() };
        match found.map(|(origin, _)| origin) {
            None if slot.kind == SeamKind::Unmarked => return Ok(None),
            None => {
                // With no base at all, the messages that an agent keeps from before would be read again.
                pin.base.push(Capsule::seed(
                    request.binding.unwrap_or_else(|| request.minted(slot.window)),
                    None,
                ));
                if !store.is_erased(owner, &pin.base).await? {
                    pin.base.clear();
                }
            }
            Some(Origin::Inherited(pin)) => return Ok(Some((pin, "inherited"))),
            Some(Origin::Seen(boundaries)) => {
                for boundary in boundaries {
                    closer.job_ends(boundary, deadline).await?;
                    pin.base.extend(store.load(boundary).await?);
                }
                if let Some(branch) =
                    request.binding.or(pin.base.last().map(|it| it.boundary().branch_binding))
                {
                    pin.base = window::sift(store, owner, branch, &pin.base).await?.base;
                }
            }
            Some(Origin::Unseen(open)) => {
                BOUNDARIES.count("seen-afterwards");
                let closing = self.requests.closing_noted(request, open, slot.window).await?;
                let closed = closer.close_now(&closing, JobStart::Later).await?;
                self.requests.is_stored(closed.capsule.boundary());
                (pin.base, pin.job) = (vec![closed.capsule], closed.job);
            }
        }
        Ok(Some(with_block(pin, request, closer.budget(&request.settings.config).await)))
    }

    /// The capsule of the block that a hook gave the window, if no gateway has seen the branch since.
    async fn delivered_by_hook(&self, request: &Inspected) -> Result<Option<Capsule>, Error> {
        let (store, Some(binding)) = (&self.backends.store, request.binding) else {
            return Ok(None);
        };
        let hooked = store.get(&HookWindow::key(&request.owner, binding)).await?;
        let Some(HookWindow { delivers: true, base, trace, .. }) = hooked else { return Ok(None) };
        let now =
            window::gateway_trace(store, &store.branch(&request.owner, binding).await?).await?;
        Ok(base.filter(|_| !window::shows_gateway(trace, now)))
    }
}

/// The pin of a compaction that this replica saw, for when the store cannot give one.
pub(super) fn by_itself(request: &Inspected, copies: &[Arc<SeenCompaction>]) -> Pin {
    let context = request.settings.config.known_context_window(request.reading.model.as_deref());
    let pin =
        Pin { base: copies.iter().map(|seen| seen.capsule.clone()).collect(), ..Pin::default() };
    let (pin, outcome) = with_block(pin, request, request.policy.budget_for(context));
    count(outcome);
    tracing::info!(
        parent: &span(request, Work::Pin),
        "pinned a window from this replica's own copy, since the store did not give its pin in time"
    );
    placed(pin, &request.reading.outline)
}

/// Thinking is signed over all that came before it, so a request that lost its pin would be refused.
/// A block in a reply becomes a part of the agent's own history, and cannot be lost.
fn with_block(pin: Pin, request: &Inspected, budget: Budget) -> (Pin, &'static str) {
    let Some(joined) = Capsule::join(&pin.base, request.policy.budget) else {
        return (pin, "lost");
    };
    let (reading, settings) = (&request.reading, &request.settings);
    let kept = reading.shown.kept_among(request.said_before_window(pin.covers));
    let view = joined.view(budget, &kept).with_recall(request.can_recall);
    let Some(block) = view.block(&request.owner, &settings.keys) else {
        return (pin, "empty");
    };
    let is_in_reply = reading.outline.binds_prefix && !settings.config.continuity.pin_with_thinking;
    log_carried(&joined, "pin");
    (
        Pin { block: Some(block), is_in_reply, ..pin },
        if is_in_reply { "withheld" } else { "chosen" },
    )
}

/// `pin` with a place in this request.
pub(super) fn placed(mut pin: Pin, outline: &Outline) -> Pin {
    if lacks_place(&pin, outline) {
        pin.places.extend(outline.choose_place());
        pin.places.drain(..pin.places.len().saturating_sub(MAX_PLACES));
    }
    pin
}

pub(super) fn lacks_place(pin: &Pin, outline: &Outline) -> bool {
    !pin.base.is_empty()
        && !pin.places.iter().any(|place| outline.has(place))
        && outline.choose_place().is_some()
}

/// What is left of a pin whose branch was erased.
pub(super) fn emptied(pin: &Pin) -> Pin {
    let base = pin.base.iter().map(|capsule| capsule.holding(Contents::default()));
    Pin { base: base.collect(), covers: pin.covers, ..Pin::default() }
}

fn count(outcome: &'static str) {
    PINS.count(outcome);
    if outcome == "lost" {
        tracing::warn!("a summary has no block, and the store has nothing from before it");
    }
}
