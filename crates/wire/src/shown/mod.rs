//! What one request shows of its window: what was said, and where the summaries stand.

mod hearsay;
mod kept;
mod read;

use std::{
    hash::{BuildHasher, Hash},
    ops::Range,
    sync::{Arc, LazyLock, OnceLock},
};

use capsule::{Boundary, Digest, Event};
use contracts::SaidHash;
use foldhash::quality::RandomState;

pub use hearsay::{Confirmed, said_hash};
pub use kept::quoted_by;
pub(crate) use read::HistoryReader;

/// What a summary, a call or a thing said takes of memory, besides its text.
const ITEM_BYTES: usize = 192;

#[derive(Debug, Clone, Default)]
pub struct Shown {
    /// Each text where the agent keeps its summary, which is the only place where a block counts.
    /// There is usually one; a user can paste another.
    pub summaries: Vec<AgentSummary>,
    /// The last opaque summary, and the index of its message.
    pub(crate) opaque: Option<(usize, Digest)>,
    /// The boundary that the last block in one of the assistant's messages names.
    pub block_in_reply: Option<Boundary>,
    /// The memos that end the assistant's messages.
    memos_in_replies: Vec<Arc<str>>,
    pub(crate) is_flattened: bool,
    said: Vec<Said>,
    vouches: bool,
    /// The ways in which what was said has been silenced or doubted.
    manner: [bool; 3],
    /// The hash of the session's id, where its compactions have that too.
    pub(crate) session: Option<Digest>,
    /// The length of all text in the user's role, and how much of its end the agent will keep.
    user_bytes: usize,
    keeps_bytes: usize,
    bytes: usize,
    working_bytes: usize,
}

#[derive(Debug, Clone)]
pub struct AgentSummary {
    /// One for each call that went into it.
    pub pieces: Arc<[String]>,
    /// One of them seems to hold a block, whoever signed it.
    pub has_block: bool,
    /// Names the window that it opens.
    pub(crate) id: Digest,
    /// The index of its message.
    pub(crate) line: usize,
    /// The offset of the closing quote of its text.
    pub(crate) text_end: Option<usize>,
    /// It comes after an exchange between the human and the model.
    pub(crate) is_pasted: bool,
    /// How much was said before it.
    pub after: usize,
}

#[derive(Debug, Clone)]
struct Said {
    words: Arc<Words>,
    /// Its message or, in a flattened history, the run of labelled pieces that it would cover.
    span: Range<usize>,
    is_hearsay: bool,
    /// The print of this and all that was said before.
    trail: u64,
    user_bytes_before: usize,
}

/// Shared by every request that repeats them.
#[derive(Debug)]
struct Words {
    event: Event,
    hash: OnceLock<SaidHash>,
}

impl Shown {
    /// How much was said in the first `messages` messages.
    pub fn said_in(&self, messages: usize) -> usize {
        if self.is_flattened {
            0
        } else {
            self.said.partition_point(|said| said.span.start < messages)
        }
    }

    pub fn has_summary(&self) -> bool {
        self.opaque.is_some() || self.summaries.iter().any(|summary| !summary.is_pasted)
    }

    /// Whether the agent keeps the user's messages before its summary.
    pub(crate) fn keeps_messages(&self) -> bool {
        self.keeps_bytes > 0
    }

    /// The index of each message in which the human speaks.
    pub(crate) fn human_lines(&self) -> impl Iterator<Item = usize> {
        self.said.iter().filter(|said| said.is_human()).map(|said| said.span.start)
    }

    pub fn times_in_replies(&self, memo: &str) -> usize {
        self.memos_in_replies.iter().map(|memos| memos.matches(memo).count()).sum()
    }

    /// The hash of the first thing that the human typed.
    pub fn first_words(&self) -> Option<Digest> {
        Some(self.said.iter().find(|said| said.is_human() && said.span.len() == 1)?.hash().1)
    }

    /// Whether it has anything besides the assistant's words.
    pub fn has_entries(&self) -> bool {
        self.said.iter().any(|said| !matches!(said.event(), Event::Assistant(_)))
    }

    /// How often the human seems to speak after the first `skip` things said.
    pub fn humans_after(&self, skip: usize) -> usize {
        self.said.iter().skip(skip).filter(|said| said.is_human()).count()
    }

    /// Changes whenever the source or the seen ids would. It holds within one process.
    pub fn print(&self) -> u64 {
        let last = self.said.iter().rfind(|said| !matches!(said.event(), Event::Assistant(_)));
        print((last.map(|said| said.trail), self.manner, self.session, self.summaries_print()))
    }

    /// The same for the summaries, and where they stand.
    pub fn summaries_print(&self) -> u64 {
        self.summaries.iter().fold(0, |all, summary| print((all, summary.id, summary.after)))
    }

    /// About how much memory it takes.
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// How much more it takes to make a source of it, which starts with two copies.
    pub fn working_bytes(&self) -> usize {
        2 * self.bytes + self.working_bytes
    }

    pub fn vouches(&self) -> bool {
        self.vouches
    }

    fn hear(&mut self, event: Event, span: Range<usize>, is_hearsay: bool) {
        // Only the assistant's last words are ever replied to, and most of a window is its others.
        let is_assistants = |event: &Event| !is_hearsay && matches!(event, Event::Assistant(_));
        let is_summarised = self.summaries.last().is_some_and(|last| last.after >= self.said.len());
        if is_assistants(&event)
            && !is_summarised
            && let Some(earlier) = self.said.pop_if(|last| is_assistants(last.event()))
        {
            self.bytes -= earlier.event().bytes() + ITEM_BYTES;
        }
        let trail = print((self.said.last().map(|said| said.trail), &event));
        self.bytes += event.bytes() + ITEM_BYTES;
        self.working_bytes += event.working_bytes();
        let words = Arc::new(Words { event, hash: OnceLock::new() });
        self.said.push(Said { words, span, is_hearsay, trail, user_bytes_before: self.user_bytes });
    }
}

/// A quick hash, with a secret seed.
fn print(value: impl Hash) -> u64 {
    static HASHER: LazyLock<RandomState> = LazyLock::new(RandomState::default);
    HASHER.hash_one(value)
}

impl Said {
    fn event(&self) -> &Event {
        &self.words.event
    }

    fn is_human(&self) -> bool {
        matches!(self.event(), Event::Human(_))
    }

    fn hash(&self) -> SaidHash {
        *self.words.hash.get_or_init(|| said_hash(self.event()))
    }
}
