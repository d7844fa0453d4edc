//! Keeps a note of each declared branch, for a compaction that is first seen afterwards.
//!
//! A note is written beside the reply, and only when the source has changed. A branch's notes are
//! written one at a time, so an older one never lands on a newer.

use std::{sync::Arc, time::Duration};

use capsule::{Boundary, BranchBinding, Capsule, Contents, Digest, Version};
use futures_util::{FutureExt, future::maybe_done};
use store::{Held, Note, Standing};
use tokio::sync::Mutex;
use wire::{Kind, Reading, Shape, Shelf};

use super::{
    Preview, Stage,
    checkpoints::Checkpoints,
    opening::{Drafted, Opening},
    pins::Chosen,
    recent::Recent,
};
use crate::room::Space;

const MAX_BRANCHES: usize = 16_384;
const MAX_DRAFT_AGE: Duration = Duration::from_hours(1);

pub(super) struct Notes {
    branches: Recent<BranchBinding, Branch>,
    saved: Checkpoints<BranchBinding, Print>,
    held: Checkpoints<BranchBinding, Boundary>,
    drafts: Shelf<BranchBinding, Drafted>,
}

/// A branch as this replica last saw it.
#[derive(Clone, Default)]
struct Branch {
    shape: Shape,
    has_tools: bool,
    /// Counts its turns.
    serial: u64,
    /// The newest turn that has had its say. It is held while a note is written.
    latest: Arc<Mutex<u64>>,
}

/// A window, the print of its events, and its length.
type Print = (Option<Digest>, u64, usize);

impl Branch {
    fn print(&self, reading: &Reading) -> Print {
        (reading.outline.window, reading.window.print(), self.shape.messages)
    }

    /// Whether the store's note needs no change for this turn, which has then had its say.
    fn is_noted(&self, preview: &Preview, binding: BranchBinding, latest: &mut u64) -> bool {
        let (window, print, messages) = self.print(&preview.reading);
        // After a rewind, another replica may hold the turns that are gone.
        let is_same = |((old_window, old_print, old_messages), _): (Print, _)| {
            (old_window, old_print) == (window, print) && old_messages <= messages
        };
        let is_overtaken = self.serial < *latest;
        *latest = self.serial.max(*latest);
        is_overtaken || preview.continuity().notes.saved.saved(&binding).is_some_and(is_same)
    }
}

impl Notes {
    pub fn new(max_draft_bytes: usize, retention: Duration) -> Self {
        Self {
            branches: Recent::new(MAX_BRANCHES, retention),
            saved: Checkpoints::new(MAX_BRANCHES, retention),
            held: Checkpoints::new(MAX_BRANCHES, retention),
            drafts: Shelf::new(max_draft_bytes, retention.min(MAX_DRAFT_AGE)),
        }
    }

    pub fn expire(&self) {
        self.drafts.expire();
    }

    /// Newer than the note's, which is not written for a turn that only grew.
    pub fn shape(&self, binding: BranchBinding) -> Option<Shape> {
        self.branches.get(&binding).map(|branch| branch.shape)
    }

    fn next_turn(&self, binding: BranchBinding, turn: Option<&Reading>) -> Branch {
        self.branches.update(binding, |branch| {
            let branch = branch.unwrap_or_default();
            Branch {
                shape: turn.map_or(branch.shape, |turn| turn.outline.shape()),
                has_tools: turn.map_or(branch.has_tools, |turn| turn.has_tools),
                serial: branch.serial + 1,
                latest: branch.latest,
            }
        })
    }
}

/// A lone message without the thread's tools is an errand, such as a title, that no rule knows.
pub(super) fn is_turn(preview: &Preview) -> bool {
    let (branches, reading) = (&preview.continuity().notes.branches, &preview.reading);
    let had_tools = |binding| branches.get(&binding).is_some_and(|branch| branch.has_tools);
    matches!(reading.kind, Kind::Turn | Kind::MayCompact)
        && (reading.has_tools
            || reading.outline.has_reply()
            || !preview.binding.is_some_and(had_tools))
}

pub(super) fn leave(preview: &Arc<Preview>, chosen: Option<Arc<Chosen>>) {
    let (continuity, reading) = (preview.continuity(), &preview.reading);
    let Some(binding) = preview.binding.filter(|_| !reading.outline.is_partial()) else { return };
    let branch = continuity.notes.next_turn(binding, Some(reading));
    if branch
        .latest
        .try_lock()
        .is_ok_and(|mut latest| branch.is_noted(preview, binding, &mut latest))
    {
        return;
    }
    let mut share = preview.watched.quota.share();
    if !share.resize(reading.bytes() + reading.window.working_bytes()) {
        return;
    }
    // One poll takes a place in the lock's queue, ahead of a reader that comes before the write starts.
    let mut turn = Box::pin(maybe_done(branch.latest.clone().lock_owned()));
    turn.as_mut().now_or_never();
    let preview = preview.clone();
    continuity.writes.start(async move {
        turn.as_mut().await;
        let Some(mut latest) = turn.as_mut().take_output() else { return };
        if branch.is_noted(&preview, binding, &mut latest) {
            return;
        }
        let write = write(&preview, binding, &branch, chosen);
        if let Some(Err(error)) = preview.continuity().guard_async(Stage::Preview, write).await {
            Stage::Preview.failed(&error);
        }
        drop(share);
    });
}

async fn write(
    preview: &Arc<Preview>,
    binding: BranchBinding,
    branch: &Branch,
    chosen: Option<Arc<Chosen>>,
) -> Result<(), store::Error> {
    let (continuity, reading) = (preview.continuity(), &preview.reading);
    let Notes { drafts, saved, .. } = &continuity.notes;
    let ticket = saved.force(binding, branch.print(reading));
    let (Opening { base, mut source, .. }, drafted) =
        Opening::going_on(preview, chosen, drafts.take(&binding)).await;
    let bytes = drafted.bytes();
    drafts.put(binding, drafted, bytes);
    continuity.store.keep_erased_text_out(binding, &base, &mut source).await?;
    let names = base.iter().map(|capsule| capsule.holding(Contents::default())).collect();
    let (window, shape) = (reading.outline.window, branch.shape.clone());
    let note = Note {
        schema_version: Version,
        window,
        shape,
        standing: Standing::Open { base: names, source },
    };
    let was_missing = continuity.store.put(preview.owner(), &[Note::id(binding)], &note).await?;
    hold(preview, binding, base, was_missing).await?;
    ticket.saved();
    Ok(())
}

/// Keeps the window's base, in case the store has lost its boundary. It is the one write between
/// boundaries that holds carried text, so it first asks whether that has been erased.
async fn hold(
    preview: &Preview,
    binding: BranchBinding,
    base: Vec<Capsule>,
    may_be_lost: bool,
) -> Result<(), store::Error> {
    let (continuity, owner) = (preview.continuity(), preview.owner());
    let (held, Some(last)) = (&continuity.notes.held, base.last().map(Capsule::boundary)) else {
        return Ok(());
    };
    let ticket =
        if may_be_lost { Some(held.force(binding, last)) } else { held.begin(binding, last) };
    let Some(ticket) = ticket else { return Ok(()) };
    if !continuity.store.is_erased(owner, &base).await? {
        continuity
            .store
            .put(owner, &[Note::id(binding)], &Held { schema_version: Version, base })
            .await?;
    }
    ticket.saved();
    Ok(())
}

/// Notes that the branch's window ended at `boundary`, which the store has, so that it is not
/// extracted again.
pub(super) async fn close(preview: &Preview, boundary: Boundary) -> Result<(), store::Error> {
    let (continuity, outline) = (preview.continuity(), &preview.reading.outline);
    let Some(binding) = preview.binding else { return Ok(()) };
    let branch = continuity.notes.next_turn(binding, None);
    drop(continuity.notes.drafts.take(&binding));
    let mut latest = branch.latest.lock().await;
    *latest = branch.serial;
    // No turn's print stands for this note, so the next turn is due whatever it holds.
    drop(continuity.notes.saved.force(binding, branch.print(&preview.reading)));
    let (window, shape) = (outline.window, branch.shape.clone());
    let note =
        Note { schema_version: Version, window, shape, standing: Standing::Closed(boundary) };
    continuity.store.put(preview.owner(), &[Note::id(binding)], &note).await.map(drop)
}

/// The store has just taken `boundary`, so the window that it opens needs no copy of it.
pub(super) fn is_stored(preview: &Preview, boundary: Boundary) {
    preview.continuity().notes.held.force(boundary.branch_binding, boundary).saved();
}

/// Waits for any note that this replica is still writing.
pub(super) async fn read(preview: &Preview) -> Result<Option<Note>, store::Error> {
    let Some(binding) = preview.binding else { return Ok(None) };
    if let Some(branch) = preview.continuity().notes.branches.get(&binding) {
        drop(branch.latest.lock().await);
    }
    preview.continuity().store.get_one(preview.owner(), Note::id(binding)).await
}

/// The base that a note names, as it was told where that was kept.
pub(super) async fn base(
    preview: &Preview,
    names: Vec<Capsule>,
) -> Result<Vec<Capsule>, store::Error> {
    let ids = Vec::from_iter(preview.binding.map(Note::id));
    let held = preview.continuity().store.get::<Held>(preview.owner(), &ids).await?.pop().flatten();
    let is_named =
        |held: &Held| held.base.iter().map(Capsule::name).eq(names.iter().map(Capsule::name));
    Ok(held.filter(is_named).map_or(names, |held| held.base))
}
