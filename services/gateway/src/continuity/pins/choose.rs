//! Decides a window's pin in the store: what it carries, and where it goes.

use std::{
    sync::{Arc, Weak},
    time::Duration,
};

use capsule::{Boundary, BranchBinding, Capsule, Contents, Version};
use store::{Link, Note, Pin, Standing};
use tokio::time::Instant;
use wire::{Kind, Outline, SeamKind};

use super::{Slot, is_withheld, link_id, patience, pin_id};
use crate::{
    continuity::{
        Outage, Preview, SECOND_LOOK, notes, opened,
        opening::{self, Opening},
    },
    metrics::{BOUNDARIES, PINS},
};

/// Each rewind past the pin adds a place, and the oldest then goes.
const MAX_PLACES: usize = 16;
const MAX_CAS_TRIES: usize = 4;
/// The part of a request's wait that is kept for the store, once a job has had the rest.
const TIME_TO_SETTLE: Duration = Duration::from_millis(250);

/// What a window is known to have come from.
enum Origin {
    /// The same window, as its branch's parent had it.
    Inherited(Pin),
    /// Compactions that were seen, in the order of their summaries.
    Seen(Vec<Boundary>),
    /// One that was not, of this.
    Unseen(Opening),
}

/// The pin that every replica gets for this window. `held` is this replica's, which the store
/// gets back if it has lost it, but not if it was erased.
///
/// A place is kept only while `request` is alive. One that has gone on without the pin earns a
/// reply that is signed over its absence.
pub(super) async fn settle(
    preview: &Arc<Preview>,
    slot: Slot,
    held: Option<&Pin>,
    request: Weak<()>,
) -> Result<Option<Pin>, Outage> {
    let (store, owner, outline) =
        (&preview.continuity().store, preview.owner(), &preview.reading.outline);
    let erased = match held {
        Some(held) if store.is_erased(owner, &held.base).await? => Some(emptied(held)),
        _ => None,
    };
    let held = erased.as_ref().or(held);
    for _ in 0..MAX_CAS_TRIES {
        let stored = store.get_one::<Pin>(owner, slot.id).await?;
        // A replica that found the store empty has recorded a loss, which this one can make good.
        let best = [stored.as_ref(), held]
            .into_iter()
            .flatten()
            .find(|pin| !pin.base.is_empty())
            .or(held.filter(|_| stored.is_none()));
        let (mut pin, outcome) = match best.or(stored.as_ref()) {
            Some(pin) => (pin.clone(), None),
            None if let Some((pin, outcome)) = choose(preview, slot).await? => (pin, Some(outcome)),
            None => return Ok(None),
        };
        let unplaced =
            (request.strong_count() > 0 && lacks_place(&pin, outline)).then(|| pin.clone());
        if unplaced.is_some() {
            pin.places.extend(outline.choose_place());
            pin.places.drain(..pin.places.len().saturating_sub(MAX_PLACES));
        }
        if stored.as_ref() == Some(&pin) {
            return Ok(stored);
        }
        if store.replace(owner, slot.id, stored.as_ref(), &pin).await? {
            outcome.inspect(|outcome| count(outcome));
            if let Some(unplaced) = unplaced.filter(|_| request.strong_count() == 0) {
                store.replace(owner, slot.id, Some(&pin), &unplaced).await?;
                continue;
            }
            // For a fork that declares no parent, and for a compaction that names no branch.
            let shared = pin_id(None, slot.window);
            if shared != slot.id && !pin.base.is_empty() {
                store.put(owner, &[shared], &pin).await?;
            }
            return Ok(Some(pin));
        }
    }
    Err(store::Error::Lost.into())
}

/// What is left of a pin whose branch was erased.
pub(super) fn emptied(pin: &Pin) -> Pin {
    let base = pin.base.iter().map(|capsule| capsule.holding(Contents::default()));
    Pin { base: base.collect(), covers: pin.covers, ..Pin::default() }
}

pub(super) fn lacks_place(pin: &Pin, outline: &Outline) -> bool {
    !pin.base.is_empty()
        && !pin.places.iter().any(|place| outline.has(place))
        && outline.choose_place().is_some()
}

pub(super) async fn choose(
    preview: &Arc<Preview>,
    slot: Slot,
) -> Result<Option<(Pin, &'static str)>, Outage> {
    let for_job = preview.policy().barrier.min(patience(preview) - TIME_TO_SETTLE);
    let deadline = Instant::now() + for_job;
    let may_be_linked = slot.kind != SeamKind::Unmarked;
    let mut found = origin(preview, slot, !may_be_linked).await?;
    if found.is_none() && may_be_linked {
        tokio::time::sleep(SECOND_LOOK).await;
        found = origin(preview, slot, true).await?;
    }
    let (store, mut job) = (&preview.continuity().store, None);
    if let Some(binding) = preview.binding.filter(|_| may_be_linked)
        && matches!(found, None | Some((Origin::Unseen(_), _)))
        && let Some(base) = store.delivered_by_hook(preview.owner(), binding).await?
    {
        return Ok(Some((Pin { base: vec![base], ..Pin::default() }, "hooked")));
    }
    let (base, covers) = match found {
        None if slot.kind == SeamKind::Unmarked => return Ok(None),
        None => {
            // With no base at all, the messages that an agent keeps from before would be read again.
            let void = vec![Capsule::seed(
                preview.binding.unwrap_or_else(|| preview.minted(slot.window)),
                None,
            )];
            (if store.is_erased(preview.owner(), &void).await? { void } else { Vec::new() }, 0)
        }
        Some((Origin::Inherited(pin), _)) => return Ok(Some((pin, "inherited"))),
        Some((Origin::Seen(boundaries), covers)) => {
            let mut base = Vec::new();
            for boundary in boundaries {
                tokio::time::timeout_at(deadline, store.job_ends(boundary))
                    .await
                    .unwrap_or(Ok(()))?;
                base.extend(store.load(boundary).await?);
            }
            let branch = preview.binding.or(base.last().map(|last| last.boundary().branch_binding));
            if let Some(branch) = branch {
                base = store.sift(preview.owner(), branch, &base).await?.base;
            }
            (base, covers)
        }
        Some((Origin::Unseen(opening), covers)) => {
            BOUNDARIES.count("seen-afterwards");
            let closing = opening.close(preview, slot.window).await;
            let mut capsule = closing.window.capsule.clone();
            job = closing.commit(preview, |better| capsule = better.clone()).await?;
            (vec![capsule], covers)
        }
    };
    let joined = Capsule::join(&base, preview.policy().budget);
    let (budget, settings) = (preview.budget().await, preview.continuity().settings.get());
    let kept = preview.reading.window.kept_among(opening::after_seam(preview, covers));
    let view = joined.as_ref().map(|joined| joined.view(budget, &kept));
    let block = view.and_then(|view| view.block(preview.owner(), &settings.keys));
    let outcome = report(joined.as_ref(), block.is_some(), is_withheld(preview));
    let block = block.filter(|_| !is_withheld(preview));
    Ok(Some((
        Pin { schema_version: Version, block, places: Vec::new(), base, covers, job },
        outcome,
    )))
}

fn count(outcome: &'static str) {
    PINS.count(outcome);
    if outcome == "lost" {
        tracing::warn!("a summary has no block, and the store has nothing from before it");
    }
}

fn report(capsule: Option<&Capsule>, has_block: bool, is_withheld: bool) -> &'static str {
    match capsule {
        None => "lost",
        Some(_) if !has_block => "empty",
        Some(_) if is_withheld => {
            tracing::warn!(
                "a summary has no block, and thinking is on, so its facts wait for the next \
                 compaction; continuity.pin_with_thinking = true would pin them"
            );
            "withheld"
        }
        Some(capsule) => {
            opened::log_carried(capsule, "pin");
            "chosen"
        }
    }
}

/// Also returns how many of the window's first messages stand for what came before. A note is the
/// last resort, since it may be from before an outage.
async fn origin(
    preview: &Preview,
    slot: Slot,
    by_note: bool,
) -> Result<Option<(Origin, usize)>, Outage> {
    let parent = preview.reading.parent.as_ref().map(|ids| preview.owner().bind(ids));
    let (inherited, linked, note) = tokio::try_join!(
        inherited(preview, slot, parent),
        linked(preview, slot, parent),
        notes::read(preview)
    )?;
    // A note of this very window says nothing of what came before it.
    let note = note.filter(|note| note.window != Some(slot.window));
    // What a branch has been through itself outweighs a likeness to another's window.
    if let Some((pin, _)) = inherited.filter(|(_, is_declared)| *is_declared || note.is_none()) {
        return Ok(Some((Origin::Inherited(pin), 0)));
    }
    let shrunk = note.as_ref().and_then(|note| shrunk(preview, note));
    if !linked.is_empty() {
        return Ok(Some((Origin::Seen(linked), usize::from(slot.kind == SeamKind::Unmarked))));
    }
    let covers = if slot.kind == SeamKind::Unmarked { shrunk } else { Some(0) };
    let Some((note, covers)) = note.filter(|_| by_note).zip(covers) else { return Ok(None) };
    let origin = match note.standing {
        Standing::Closed(boundary) => Origin::Seen(vec![boundary]),
        Standing::Open { base, source } => {
            Origin::Unseen(Opening::noted(notes::base(preview, base).await?, source))
        }
    };
    Ok(Some((origin, covers)))
}

fn shrunk(preview: &Preview, note: &Note) -> Option<usize> {
    let own = preview.binding.and_then(|binding| preview.continuity().notes.shape(binding));
    let shrunk = own
        .iter()
        .chain([&note.shape])
        .find_map(|shape| preview.reading.outline.shrank_from(shape));
    shrunk.filter(|_| preview.reading.kind != Kind::Side)
}

/// The pin of a declared parent, or of a branch whose window this one repeats word for word.
async fn inherited(
    preview: &Preview,
    slot: Slot,
    parent: Option<BranchBinding>,
) -> Result<Option<(Pin, bool)>, store::Error> {
    if preview.binding.is_none() || slot.kind == SeamKind::Opaque {
        return Ok(None);
    }
    let ids = [pin_id(parent.or(preview.binding), slot.window), pin_id(None, slot.window)];
    let mut pins = preview.continuity().store.get::<Pin>(preview.owner(), &ids).await?.into_iter();
    let (declared, shared) = (pins.next().flatten(), pins.next().flatten());
    let is_continued =
        |pin: &Pin| pin.places.iter().any(|place| preview.reading.outline.continues(place));
    Ok(declared.map(|pin| (pin, true)).or(shared.filter(is_continued).map(|pin| (pin, false))))
}

/// The boundaries whose summaries this window opens with.
async fn linked(
    preview: &Preview,
    slot: Slot,
    parent: Option<BranchBinding>,
) -> Result<Vec<Boundary>, store::Error> {
    let (store, owner) = (&preview.continuity().store, preview.owner());
    let Some(seam) = &preview.reading.outline.seam else { return Ok(Vec::new()) };
    if slot.kind == SeamKind::Opaque {
        return Ok(store
            .get_one::<Link>(owner, slot.window)
            .await?
            .map(|link| link.boundary)
            .into_iter()
            .collect());
    }
    let is_ours = |link: &Link| match link.is_declared {
        true => [preview.binding, parent].contains(&Some(link.boundary.branch_binding)),
        false => slot.kind == SeamKind::Summary,
    };
    let mut boundaries = Vec::new();
    for piece in seam.pieces() {
        let ids: Vec<_> = piece.longest().map(link_id).collect();
        let links = store.get::<Link>(owner, &ids).await?.into_iter().flatten().filter(is_ours);
        // A summary may repeat the whole of an older one.
        let held = links.filter_map(|link| Some((piece.hold(&link.print)?, link.boundary)));
        boundaries.extend(held.max_by_key(|(lines, _)| *lines).map(|(_, boundary)| boundary));
    }
    boundaries.dedup();
    Ok(boundaries)
}
