//! Finds what a window without a block has come from.

use capsule::{Boundary, BranchBinding};
use std::sync::Arc;
use store::{Error, Link, Note, NoteState, Pin, Record};
use window::{Inspected, OpenWindow};
use wire::Lines;
use wire::{Kind, SeamKind};

use super::{Pins, SeenCompaction, Slot, link_id, pin_id};

pub(super) enum Origin {
    /// The same window, as its branch's parent had it.
    Inherited(Pin),
    /// Compactions that were seen, in the order of their summaries.
    Seen(Vec<Boundary>),
    /// The window that was open before a compaction that was not seen.
    Unseen(OpenWindow),
}

impl Pins {
    /// Also returns how many of the window's first messages stand for what came before. A note is the
    /// last resort, since it may be from before an outage.
    pub(super) async fn origin(
        &self,
        request: &Inspected,
        slot: Slot,
        by_note: bool,
    ) -> Result<Option<(Origin, usize)>, Error> {
        let parent = request.reading.parent.as_ref().map(|ids| request.owner.bind(ids));
        let (inherited, linked, note) = tokio::try_join!(
            self.inherited(request, slot, parent),
            self.linked(request, slot),
            self.requests.note(request)
        )?;
        // A note of this very window says nothing of what came before it.
        let note = note.filter(|note| note.window != Some(slot.window));
        // What a branch has been through itself outweighs a likeness to another's window.
        if let Some((pin, _)) = inherited.filter(|(_, is_declared)| *is_declared || note.is_none())
        {
            return Ok(Some((Origin::Inherited(pin), 0)));
        }
        let is_unmarked = slot.kind == SeamKind::Unmarked;
        if !linked.is_empty() {
            return Ok(Some((Origin::Seen(linked), is_unmarked.into())));
        }
        let Some(note) = note.filter(|_| by_note) else { return Ok(None) };
        let covers = if is_unmarked { self.shrunk(request, &note) } else { Some(0) };
        let origin = match note.state {
            NoteState::Closed(boundary) => Origin::Seen(vec![boundary]),
            NoteState::Open { base, source } => Origin::Unseen(OpenWindow::new(base, source)),
        };
        Ok(covers.map(|covers| (origin, covers)))
    }

    fn shrunk(&self, request: &Inspected, note: &Note) -> Option<usize> {
        let (own, reading) = (self.requests.last_shape(request), &request.reading);
        let shrunk = own.iter().chain([&note.shape]).find_map(|it| reading.outline.shrank_from(it));
        shrunk.filter(|_| reading.kind != Kind::Side)
    }

    /// The pin of a declared parent, or of a branch whose window this one repeats word for word.
    async fn inherited(
        &self,
        request: &Inspected,
        slot: Slot,
        parent: Option<BranchBinding>,
    ) -> Result<Option<(Pin, bool)>, Error> {
        if request.binding.is_none() || slot.kind == SeamKind::Opaque {
            return Ok(None);
        }
        let keys = [parent.or(request.binding), None]
            .map(|it| Pin::key(&request.owner, pin_id(it, slot.window)));
        let mut pins = self.backends.store.use_each(&keys).await?.into_iter();
        let (declared, shared) = (pins.next().flatten(), pins.next().flatten());
        let is_continued =
            |pin: &Pin| pin.places.iter().any(|it| request.reading.outline.continues(it));
        Ok(declared.map(|pin| (pin, true)).or(shared.filter(is_continued).map(|pin| (pin, false))))
    }

    /// The boundaries whose summaries this window opens with.
    pub(super) async fn linked(
        &self,
        request: &Inspected,
        slot: Slot,
    ) -> Result<Vec<Boundary>, Error> {
        let (store, owner) = (&self.backends.store, &request.owner);
        if slot.kind == SeamKind::Opaque {
            return Ok(Vec::from_iter(
                store.use_one(Link::key(owner, slot.window)).await?.map(|it| it.boundary),
            ));
        }
        let mut boundaries = Vec::new();
        for piece in pieces(request) {
            let keys: Vec<_> =
                piece.longest().map(|line| Link::key(owner, link_id(line))).collect();
            let links = store.use_each(&keys).await?.into_iter().flatten();
            boundaries.extend(held(request, &piece, links, |link| link).map(|link| link.boundary));
        }
        boundaries.dedup();
        Ok(boundaries)
    }

    /// The same compactions, as far as this replica saw them itself.
    pub(super) fn copies_before(
        &self,
        request: &Inspected,
        slot: Slot,
    ) -> Vec<Arc<SeenCompaction>> {
        let copy = |id| self.copies.get(&(request.owner.clone(), id));
        let of_piece = |piece: &Lines| {
            held(request, piece, piece.longest().map(link_id).filter_map(copy), |seen| &seen.link)
        };
        match slot.kind {
            SeamKind::Opaque => Vec::from_iter(copy(slot.window)),
            SeamKind::Summary => pieces(request).iter().filter_map(of_piece).collect(),
            SeamKind::Unmarked => Vec::new(),
        }
    }
}

fn pieces(request: &Inspected) -> Vec<Lines> {
    request.reading.outline.seam.as_ref().map(|seam| seam.pieces()).unwrap_or_default()
}

/// Of the candidates that the request may build on, the one whose summary `piece` holds the most of.
/// A summary may repeat the whole of an older one.
fn held<T>(
    request: &Inspected,
    piece: &Lines,
    candidates: impl Iterator<Item = T>,
    link_of: fn(&T) -> &Link,
) -> Option<T> {
    let parent = request.reading.parent.as_ref().map(|ids| request.owner.bind(ids));
    let is_ours = |link: &Link| match link.is_declared {
        true => [request.binding, parent].contains(&Some(link.boundary.branch_binding)),
        false => {
            request.reading.outline.seam.as_ref().is_some_and(|it| it.kind == SeamKind::Summary)
        }
    };
    let ours = candidates.filter(|it| is_ours(link_of(it)));
    ours.filter_map(|it| Some((piece.hold(&link_of(&it).print)?, it)))
        .max_by_key(|it| it.0)
        .map(|it| it.1)
}
