//! Keeps a note of each declared branch, for a compaction that is first seen afterwards.
//!
//! A note is written beside the reply, and only when the source has changed. A branch's notes are
//! written one at a time, so an older one never lands on a newer.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use capsule::{Boundary, BranchBinding, Digest, Hasher, Version};
use futures_util::{FutureExt, future::maybe_done};
use store::{Note, Standing};
use tokio::sync::Mutex;
use wire::{Kind, Reading, Shape, Shelf};

use super::{
    Preview, Stage,
    opening::{Drafted, Opening},
    pins::Chosen,
    recent::Recent,
};

const MAX_BRANCHES: usize = 16_384;
const MAX_DRAFT_AGE: Duration = Duration::from_hours(1);

pub(super) struct Notes {
    branches: Recent<BranchBinding, Branch>,
    drafts: Shelf<BranchBinding, Drafted>,
}

/// A branch as this replica last saw it.
#[derive(Clone, Default)]
struct Branch {
    shape: Shape,
    has_tools: bool,
    /// Counts its turns.
    serial: u64,
    written: Arc<Mutex<Written>>,
}

#[derive(Default)]
struct Written {
    serial: u64,
    /// The window, the print of its events and its length, unless the write failed.
    what: Option<(Option<Digest>, u64, usize, Instant)>,
}

impl Written {
    /// Whether the store's note needs no change for this turn, which then counts as written.
    fn stands_for(&mut self, preview: &Preview, branch: &Branch) -> bool {
        let Reading { outline, window, .. } = &preview.reading;
        // After a rewind, another replica may hold the turns that are gone.
        let is_same = self.what.is_some_and(|(old_window, old_print, old_messages, at)| {
            (old_window, old_print) == (outline.window, window.print())
                && old_messages <= branch.shape.messages
                && at.elapsed() < preview.continuity().notes.branches.renewal()
        });
        let is_overtaken = branch.serial < self.serial;
        self.serial = self.serial.max(branch.serial);
        is_same || is_overtaken
    }
}

impl Notes {
    pub fn new(max_draft_bytes: usize, retention: Duration) -> Self {
        Self {
            branches: Recent::new(MAX_BRANCHES, retention),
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
                written: branch.written,
            }
        })
    }
}

pub(super) fn leave(preview: &Arc<Preview>, chosen: Option<Arc<Chosen>>) {
    let (continuity, reading) = (preview.continuity(), &preview.reading);
    let is_turn =
        matches!(reading.kind, Kind::Turn | Kind::MayCompact) && !reading.outline.is_partial();
    let Some(binding) = preview.binding.filter(|_| is_turn) else { return };
    // A lone message without the thread's tools is an errand, such as a title, that no rule knows.
    let had_tools =
        || continuity.notes.branches.get(&binding).is_some_and(|branch| branch.has_tools);
    if !reading.has_tools && !reading.outline.has_reply() && had_tools() {
        return;
    }
    let branch = continuity.notes.next_turn(binding, Some(reading));
    if branch.written.try_lock().is_ok_and(|mut written| written.stands_for(preview, &branch)) {
        return;
    }
    let mut share = continuity.room.share();
    if !share.resize(reading.bytes()) {
        return;
    }
    // One poll takes a place in the lock's queue, ahead of a reader that comes before the write starts.
    let mut turn = Box::pin(maybe_done(branch.written.clone().lock_owned()));
    turn.as_mut().now_or_never();
    let preview = preview.clone();
    continuity.writes.start(async move {
        turn.as_mut().await;
        let Some(mut written) = turn.as_mut().take_output() else { return };
        let write = write(&preview, binding, (&branch, &mut written), chosen);
        if let Some(Err(error)) = preview.continuity().guard_async(Stage::Preview, write).await {
            Stage::Preview.failed(&error);
        }
        drop(share);
    });
}

async fn write(
    preview: &Arc<Preview>,
    binding: BranchBinding,
    (branch, written): (&Branch, &mut Written),
    chosen: Option<Arc<Chosen>>,
) -> Result<(), store::Error> {
    let (continuity, reading) = (preview.continuity(), &preview.reading);
    if written.stands_for(preview, branch) {
        return Ok(());
    }
    written.what = None;
    let (window, shape, drafts) =
        (reading.outline.window, branch.shape.clone(), &continuity.notes.drafts);
    let (Opening { base, source, .. }, drafted) =
        Opening::going_on(preview, chosen, drafts.take(&binding)).await;
    let bytes = drafted.bytes();
    drafts.put(binding, drafted, bytes);
    let note =
        Note { schema_version: Version, window, shape, standing: Standing::Open { base, source } };
    continuity.store.put(preview.owner(), &[id(binding)], &note).await?;
    written.what = Some((window, reading.window.print(), branch.shape.messages, Instant::now()));
    Ok(())
}

/// Notes that the branch's window ended at `boundary`, so that it is not extracted again.
pub(super) async fn close(preview: &Preview, boundary: Boundary) -> Result<(), store::Error> {
    let (continuity, outline) = (preview.continuity(), &preview.reading.outline);
    let Some(binding) = preview.binding else { return Ok(()) };
    let Branch { shape, serial, written, .. } = continuity.notes.next_turn(binding, None);
    drop(continuity.notes.drafts.take(&binding));
    let mut written = written.lock().await;
    *written = Written { serial, what: None };
    let note = Note {
        schema_version: Version,
        window: outline.window,
        shape,
        standing: Standing::Closed(boundary),
    };
    continuity.store.put(preview.owner(), &[id(binding)], &note).await
}

/// Waits for any note that this replica is still writing.
pub(super) async fn read(preview: &Preview) -> Result<Option<Note>, store::Error> {
    let Some(binding) = preview.binding else { return Ok(None) };
    if let Some(branch) = preview.continuity().notes.branches.get(&binding) {
        drop(branch.written.lock().await);
    }
    preview.continuity().store.get_one(preview.owner(), id(binding)).await
}

fn id(binding: BranchBinding) -> Digest {
    Digest(Hasher::new("carryover/note/1").part(binding.0.0).finish())
}
