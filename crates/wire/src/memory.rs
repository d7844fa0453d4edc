//! Lets a request be read from where an earlier one left off.
//!
//! An agent resends its whole history on every turn. A bookmark holds the reader's progress at some
//! message, and is found by the hash of every byte of the history before that. So it needs no
//! session id, and a history that was edited or rewound finds none and is read from its start.

use std::{hash::BuildHasher, sync::Arc, time::Duration};

use cached::{Cached, LruCache};
use capsule::Owner;
use foldhash::quality::RandomState;
use moka::{policy::EvictionPolicy, sync::Cache};
use parking_lot::Mutex;

use crate::{Protocol, json, progress::Progress};

const MAX_AGE: Duration = Duration::from_hours(1);
/// A history is hashed in blocks, and a bookmark is kept under the last whole one before it.
const MIN_BLOCK_BYTES: usize = 1024;
/// Each block past the bookmark costs a lookup, so a block is at least this part of all before it.
const BLOCK_SHARE: usize = 32;
/// A member beside the history, such as the tools, is looked up by this much of its start.
const MEMBER_KEY_BYTES: usize = 512;
const MAX_MEASURES: usize = 8192;

/// What one process remembers of the requests that it has read.
pub struct Memory {
    /// Its seed is secret, so nobody can aim at another history's hash.
    hasher: RandomState,
    /// A bookmark that moves within its block is replaced in place, which is far less work.
    bookmarks: Cache<u64, Place, RandomState>,
    /// The length and hash of each large member.
    measures: Mutex<LruCache<u64, (usize, u64)>>,
}

type Place = Arc<Mutex<Arc<Bookmark>>>;

pub(crate) struct Bookmark {
    owner: Owner,
    /// Of the next message, from the start of the history.
    pub offset: usize,
    /// Of the bytes between the last whole block and `offset`.
    hash: u64,
    pub progress: Progress,
}

/// One request's use of the memory.
pub(crate) struct Recall<'a> {
    memory: &'a Memory,
    owner: &'a Owner,
    /// The hash of the owner and the protocol.
    seed: u64,
    /// The end of each whole block of the history, and the hash of the seed and all up to there.
    blocks: Vec<(usize, u64)>,
    found: Option<(u64, Place)>,
}

impl Memory {
    /// Nothing is kept for much longer than `retention`.
    pub fn new(max_bytes: usize, retention: Duration) -> Self {
        let bytes = |_: &_, it: &Place| it.lock().progress.bytes().try_into().unwrap_or(u32::MAX);
        let bookmarks = Cache::builder().max_capacity(max_bytes as u64).weigher(bytes);
        let bookmarks =
            bookmarks.time_to_live(retention.min(MAX_AGE)).eviction_policy(EvictionPolicy::lru());
        Self {
            hasher: RandomState::default(),
            bookmarks: bookmarks.build_with_hasher(RandomState::default()),
            measures: LruCache::new(MAX_MEASURES).into(),
        }
    }

    pub fn expire(&self) {
        self.bookmarks.run_pending_tasks();
    }

    pub(crate) fn recall<'a>(&'a self, owner: &'a Owner, protocol: Protocol) -> Recall<'a> {
        let seed = self.hasher.hash_one((owner, protocol));
        Recall { memory: self, owner, seed, blocks: Vec::new(), found: None }
    }
}

impl Recall<'_> {
    /// The furthest bookmark in the history that `bytes` opens with.
    pub fn bookmark(&mut self, bytes: &[u8]) -> Option<Arc<Bookmark>> {
        let Memory { hasher, bookmarks, .. } = self.memory;
        let next = |&(start, hash): &(usize, u64)| {
            let end = start + MIN_BLOCK_BYTES.max(start / BLOCK_SHARE);
            Some((end, hasher.hash_one((hash, bytes.get(start..end)?))))
        };
        self.blocks = Vec::with_capacity((bytes.len() / MIN_BLOCK_BYTES).min(8 * BLOCK_SHARE));
        self.blocks.extend(std::iter::successors(next(&(0, self.seed)), next));
        let (_, key) = *self.blocks.iter().rfind(|(_, key)| bookmarks.contains_key(key))?;
        let bookmark = self.found.insert((key, bookmarks.get(&key)?)).1.lock().clone();
        let holds = self.place(bytes, bookmark.offset) == Some((key, bookmark.hash));
        (holds && bookmark.owner == *self.owner).then_some(bookmark)
    }

    /// Leaves a bookmark in the history that was last looked in, in place of the one found there.
    pub fn leave(&self, history: &[u8], offset: usize, progress: &Progress) {
        let Some((key, hash)) = self.place(history, offset) else { return };
        let (bookmarks, owner) = (&self.memory.bookmarks, self.owner.clone());
        let bookmark = Arc::new(Bookmark { owner, offset, hash, progress: progress.clone() });
        match &self.found {
            Some((old, place)) if *old == key => *place.lock() = bookmark,
            found => {
                found.iter().for_each(|(old, _)| bookmarks.invalidate(old));
                bookmarks.insert(key, Arc::new(bookmark.into()));
            }
        }
    }

    /// The length of the value that `bytes` opens with, and how much of it had to be scanned,
    /// which is at most `most`.
    pub fn measure(&self, bytes: &[u8], most: usize) -> Option<(usize, usize)> {
        let Memory { hasher, measures, .. } = self.memory;
        let scan = |most: usize| json::value_length(&bytes[..bytes.len().min(most)]);
        if let Some(length) = scan(MEMBER_KEY_BYTES).filter(|length| *length < MEMBER_KEY_BYTES) {
            return Some((length, length));
        }
        let key = hasher.hash_one((self.seed, bytes.get(..MEMBER_KEY_BYTES)?));
        let hash = |length: usize| Some(hasher.hash_one(bytes.get(..length)?));
        let found = measures.lock().cache_get(&key).copied();
        if let Some((length, known)) = found
            && hash(length) == Some(known)
        {
            return Some((length, 0));
        }
        // A number that reaches the limit may go on.
        let length = scan(most).filter(|length| *length < most)?;
        if b"\"[{".contains(&bytes[0]) {
            let measured = (length, hash(length)?);
            measures.lock().cache_set(key, measured);
        }
        Some((length, length))
    }

    /// The key and the hash of a bookmark at `offset`. There can be none in the first block.
    fn place(&self, history: &[u8], offset: usize) -> Option<(u64, u64)> {
        let (end, key) = *self.blocks.iter().rfind(|(end, _)| *end <= offset)?;
        Some((key, self.memory.hasher.hash_one(history.get(end..offset)?)))
    }
}
