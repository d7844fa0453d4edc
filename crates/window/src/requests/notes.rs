//! Keeps each declared branch's open window in the store, as a note.
//!
//! A note is written beside the reply, and only when the window has changed. Each write builds on the
//! note before it, by CAS, so that what a request no longer shows is kept.

use std::{sync::Arc, time::Duration};

use capsule::{Boundary, BranchBinding, Capsule, Contents, Digest, Entry, ErasedText, Version};
use contracts::HistoryShape;
use moka::{policy::EvictionPolicy, sync::Cache};
use parking_lot::Mutex;
use store::{Error, Note, NoteBase, NoteState, Pin, Record, Stamp, Store};
use wire::Change;

use super::{
    Inspected, MAX_BRANCHES,
    reader::{ShownWindow, WindowReader, WorkedOut},
    supply::{SinceNote, supply, unshown_bytes},
};
use crate::{Checkpoints, OpenWindow, Stage, open::windows_in};

const MAX_COPY_AGE: Duration = Duration::from_hours(1);

pub(super) struct Notes {
    store: Store,
    bases: Checkpoints<BranchBinding, Boundary>,
    copies: Cache<BranchBinding, Arc<Mutex<NoteCopy>>>,
}

/// This replica's copy of a branch's note. It saves a read, and outlasts an outage of the store.
#[derive(Default)]
struct NoteCopy {
    progress: WorkedOut,
    stored: Option<StoredNote>,
}

#[derive(Clone, Default)]
struct StoredNote {
    /// It is newer than the store's if its write failed.
    note: Option<Arc<Note>>,
    stamp: Stamp,
    /// An erasure removes the note, so this is read again whenever the stamp has changed.
    erased: Option<Arc<ErasedText>>,
}

impl NoteCopy {
    fn bytes(&self) -> usize {
        let note = self.stored.as_ref().and_then(|stored| stored.note.as_deref());
        1024 + self.progress.bytes() + note.map_or(0, unshown_bytes)
    }
}

impl Notes {
    pub fn new(store: Store, max_bytes: usize, retention: Duration) -> Self {
        let bytes = |_: &_, copy: &Arc<Mutex<NoteCopy>>| copy.lock().bytes() as u32;
        let copies = Cache::builder().max_capacity(max_bytes as u64).weigher(bytes);
        let copies =
            copies.time_to_live(retention.min(MAX_COPY_AGE)).eviction_policy(EvictionPolicy::lru());
        Self { store, bases: Checkpoints::new(MAX_BRANCHES, retention), copies: copies.build() }
    }

    pub fn expire(&self) {
        self.copies.run_pending_tasks();
    }

    /// Adds a turn to its branch's note. Only one call at a time may be for one branch.
    pub async fn add(
        &self,
        reader: &WindowReader,
        request: &Arc<Inspected>,
        pin: Option<&Pin>,
    ) -> Result<(), Error> {
        let Some(binding) = request.binding else { return Ok(()) };
        let (copy, policy) =
            (self.copies.get(&binding).unwrap_or_default(), Arc::downgrade(&request.policy));
        if !copy.lock().progress.policy.ptr_eq(&policy) {
            *copy.lock() = NoteCopy::default();
            copy.lock().progress.policy = policy;
        }
        let key = Note::key(&request.owner, Note::id(binding));
        let written = store::retry(|| async {
            let mut progress = std::mem::take(&mut copy.lock().progress);
            let shown = reader.read(request, pin, &mut progress).await;
            let (base, known) = (shown.open.base.clone(), copy.lock().stored.clone());
            copy.lock().progress = progress;
            self.copies.insert(binding, copy.clone());
            let mut stored = match known {
                Some(stored) => stored,
                None => self.load(request, binding, None, &shown.open.source.entries).await?,
            };
            let note = Arc::new(self.next(request, shown, &stored).await?);
            stored.note = Some(note.clone());
            copy.lock().stored = Some(stored.clone());
            let was_missing = stored.stamp.is_of_nothing();
            let stamp = self.store.put_if(&key, &stored.stamp, &note).await?;
            let stored = match stamp.clone() {
                Some(stamp) => StoredNote { stamp, ..stored },
                None => self.load(request, binding, Some(stored), note.entries()).await?,
            };
            copy.lock().stored = Some(stored);
            Ok::<_, Error>(stamp.map(|_| (base, was_missing)))
        });
        let (base, was_missing) = written.await?;
        self.keep_base(request, binding, base, was_missing).await
    }

    /// The whole window that a compaction closes. `written` ends once this replica's writes have.
    pub async fn complete(
        &self,
        request: &Inspected,
        mut shown: ShownWindow,
        written: impl Future,
    ) -> OpenWindow {
        let Some(binding) = request.binding.filter(|_| request.reading.names_compactions) else {
            return shown.open;
        };
        let own = || self.copies.get(&binding).and_then(|copy| copy.lock().stored.clone());
        let load = async {
            written.await;
            self.load(request, binding, own(), &shown.open.source.entries).await
        };
        let stored = request.patiently(load).await.ok().or_else(own).unwrap_or_default();
        let told = shown.open.base.clone();
        let supplied = async {
            self.supplied(request, &mut shown, &stored).await?;
            if shown.open.base != told {
                shown.open.base = self.with_contents(request, shown.open.base.clone()).await?;
            }
            Ok(())
        };
        Stage::Read.ok(request.patiently(supplied).await);
        shown.open
    }

    /// Notes that the window ended at `boundary`, so that it is not closed again.
    pub async fn close(
        &self,
        request: &Inspected,
        boundary: Boundary,
        is_blank: bool,
    ) -> Result<(), Error> {
        let Some(binding) = request.binding else { return Ok(()) };
        self.copies.invalidate(&binding);
        let close = |note: Option<Note>| {
            let (first_window, shape) =
                note.map(|it| (it.first_window, it.shape)).unwrap_or_default();
            Some(Note {
                is_blank,
                first_window,
                ..note_of(request.reading.outline.window, shape, NoteState::Closed(boundary))
            })
        };
        self.store.update(&Note::key(&request.owner, Note::id(binding)), close).await
    }

    /// The store has just taken `boundary`, so the window that it opens needs no copy of it.
    pub fn is_stored(&self, boundary: Boundary) {
        self.bases.force(boundary.branch_binding, boundary).saved();
    }

    /// The base that a note names, as it was told where that was kept.
    pub async fn with_contents(
        &self,
        request: &Inspected,
        names: Vec<Capsule>,
    ) -> Result<Vec<Capsule>, Error> {
        let keys =
            Vec::from_iter(request.binding.map(|it| NoteBase::key(&request.owner, Note::id(it))));
        let kept = self.store.use_each(&keys).await?.pop().flatten().map(|kept| kept.base);
        let is_named = |kept: &Vec<Capsule>| {
            kept.iter().map(Capsule::name).eq(names.iter().map(Capsule::name))
        };
        Ok(kept.filter(is_named).unwrap_or(names))
    }

    /// `own` stands if the store has not changed, or has lost the note and erased nothing.
    /// `clean` has been redacted by today's patterns, which the store's note may not have been.
    async fn load(
        &self,
        request: &Inspected,
        binding: BranchBinding,
        own: Option<StoredNote>,
        clean: &[Entry],
    ) -> Result<StoredNote, Error> {
        let id = Note::id(binding);
        let (note, erased) = (Note::key(&request.owner, id), ErasedText::shared_key(id));
        let ((mut note, stamp), erased) =
            tokio::try_join!(self.store.read(&note), self.store.get(&erased))?;
        if let Some(Note { state: NoteState::Open { source, .. }, .. }) = &mut note {
            request.policy.redactor.source_beyond(source, clean);
        }
        let erased = erased.map(Arc::new);
        let own = own.filter(|own| own.erased == erased && (note.is_none() || own.stamp == stamp));
        Ok(StoredNote { note: own.map_or(note.map(Arc::new), |own| own.note), stamp, erased })
    }

    async fn next(
        &self,
        request: &Inspected,
        mut shown: ShownWindow,
        stored: &StoredNote,
    ) -> Result<Note, Error> {
        let unshown = self.supplied(request, &mut shown, stored).await?;
        let OpenWindow { base, source, .. } = shown.open;
        let first_window = if base.is_empty() {
            shown.id
        } else {
            stored.note.as_ref().and_then(|it| it.first_window)
        };
        let base = base.iter().map(|capsule| capsule.holding(Contents::default())).collect();
        let shape = request.reading.outline.shape_with_rewinds(&request.reading.shown);
        Ok(Note {
            first_window,
            unshown,
            ..note_of(shown.id, shape, NoteState::Open { base, source })
        })
    }

    /// Takes erased text out of `shown`, and adds what only the note has. See [`supply`].
    async fn supplied(
        &self,
        request: &Inspected,
        shown: &mut ShownWindow,
        stored: &StoredNote,
    ) -> Result<Vec<usize>, Error> {
        let (reading, open) = (&request.reading, &mut shown.open);
        if let Some(erased) = stored.erased.as_ref().filter(|it| it.bears_on(&open.base)) {
            // A thread's earlier turns are not sent again, and were left out whole.
            if shown.thread.is_none() {
                erased.remove_from(&mut open.source);
            }
            open.erased_up_to = erased.erasure();
        }
        let Some(note) = &stored.note else { return Ok(Vec::new()) };
        let (is_turn, has_summary) = (reading.is_turn(), reading.shown.has_summary());
        let change = match shown.thread {
            Some(thread) if thread.is_whole => Change::Rewound,
            Some(_) => Change::Hidden,
            None => reading.outline.change_from(&note.shape, is_turn, &reading.shown),
        };
        let NoteState::Closed(boundary) = note.state else {
            return Ok(supply(
                open,
                note,
                SinceNote { change, window: shown.id, has_summary, is_turn },
            ));
        };
        // The window after a closed one builds on its boundary, even if no block or pin says so.
        let told = open.base.last().map(Capsule::boundary);
        let is_retry = reading
            .history
            .is_some_and(|it| Boundary::new(boundary.branch_binding, told, it) == boundary);
        let is_next = match shown.id == note.window {
            true => note.is_blank && has_summary && !reading.outline.goes_on_from(&note.shape),
            false => told.is_none() && has_summary,
        };
        if (is_next || change == Change::Hidden)
            && !is_retry
            && told != Some(boundary)
            && let Some(base) = self.store.load(boundary).await?
        {
            (open.base, open.has_bad_block) = (vec![base], false);
            open.source =
                open.source.clone().holding(open.source.entries.clone(), windows_in(&open.base));
        }
        Ok(Vec::new())
    }

    /// Keeps the window's base, in case the store has lost its boundary. It is the one write between
    /// boundaries that holds carried text, so it first asks whether that text has been erased.
    async fn keep_base(
        &self,
        request: &Inspected,
        binding: BranchBinding,
        base: Vec<Capsule>,
        may_be_lost: bool,
    ) -> Result<(), Error> {
        let Some(last) = base.last().map(Capsule::boundary) else { return Ok(()) };
        let ticket = if may_be_lost {
            Some(self.bases.force(binding, last))
        } else {
            self.bases.begin(binding, last)
        };
        let Some(ticket) = ticket else { return Ok(()) };
        if !self.store.is_erased(&request.owner, &base).await? {
            let key = NoteBase::key(&request.owner, Note::id(binding));
            self.store.put(&[key], &NoteBase { schema_version: Version, base }).await?;
        }
        ticket.saved();
        Ok(())
    }
}

fn note_of(window: Option<Digest>, shape: HistoryShape, state: NoteState) -> Note {
    Note {
        schema_version: Version,
        window,
        first_window: None,
        shape,
        state,
        unshown: Vec::new(),
        is_blank: false,
    }
}
