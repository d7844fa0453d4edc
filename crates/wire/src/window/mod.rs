//! What happened in a request's history, and where its summaries stand.

mod hearsay;
mod read;

use std::{ops::Range, sync::OnceLock};

use capsule::{Digest, Event, Hasher};
pub use hearsay::Confirmed;

#[derive(Debug, Default)]
pub struct Window {
    /// Each text where the agent keeps its summary, which is the only place where a block counts.
    /// There is usually one; a user can paste another.
    pub summaries: Vec<Summary>,
    /// The last opaque summary, and the index of its message.
    pub(crate) opaque: Option<(usize, Digest)>,
    pub(crate) is_flattened: bool,
    said: Vec<Said>,
    leaves_witnesses: bool,
}

#[derive(Debug)]
pub struct Summary {
    /// One for each call that went into it.
    pub pieces: Vec<String>,
    /// Names the window that it opens.
    pub(crate) id: Digest,
    /// The indexes of its message and part.
    pub(crate) at: (usize, usize),
    /// It comes after an exchange between the human and the model.
    pub(crate) is_pasted: bool,
    /// How much was said before it.
    pub after: usize,
}

#[derive(Debug)]
struct Said {
    event: Event,
    /// Its message or, in a flattened history, the run of labelled pieces that it would cover.
    span: Range<usize>,
    is_hearsay: bool,
    digest: OnceLock<Digest>,
}

impl Window {
    /// How much was said in the first `messages` messages.
    pub fn said_in(&self, messages: usize) -> usize {
        if self.is_flattened {
            0
        } else {
            self.said.partition_point(|said| said.span.start < messages)
        }
    }

    /// How often the human seems to speak after the first `skip` things said.
    pub fn humans_after(&self, skip: usize) -> usize {
        self.said.iter().skip(skip).filter(|said| said.is_human()).count()
    }

    /// Changes whenever the source would.
    pub fn digest(&self) -> Digest {
        let said = self.said.iter().filter(|said| !matches!(said.event, Event::Assistant(_)));
        Digest(
            said.fold(Hasher::new("carryover/events/1"), |hasher, said| {
                hasher.part(said.digest().0.0)
            })
            .finish(),
        )
    }
}

impl Said {
    fn new(event: Event, span: Range<usize>, is_hearsay: bool) -> Self {
        Self { event, span, is_hearsay, digest: OnceLock::new() }
    }

    fn is_human(&self) -> bool {
        matches!(self.event, Event::Human(_))
    }

    fn digest(&self) -> Digest {
        *self.digest.get_or_init(|| {
            let hasher = Hasher::new("carryover/event/1");
            let hasher = match &self.event {
                Event::Human(text) => hasher.part("human").words(text),
                Event::Assistant(text) => hasher.part("assistant").words(text),
                Event::Answer { question, answer } => {
                    hasher.part("answer").words(question).words(answer)
                }
                Event::Plan(plan) => {
                    hasher.part("plan").part(serde_json::to_vec(plan).unwrap_or_default())
                }
            };
            Digest(hasher.finish())
        })
    }
}
