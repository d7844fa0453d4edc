//! An agent that we do not know. It is read only where its provider or a trusted proxy says that
//! it compacts. Its summary is the first text that holds a block.

use capsule::Block;

use super::{
    Dialect, Flattened, Spot,
    flat::{BRACKETED, Pieces, Speaker},
};
use crate::{rules::Evidence, transcript::Transcript};

const PLAIN_LABELS: &[(&str, Speaker)] = &[
    ("User:", Speaker::User),
    ("user:", Speaker::User),
    ("USER:", Speaker::User),
    ("Human:", Speaker::User),
    ("Assistant:", Speaker::Assistant),
    ("assistant:", Speaker::Assistant),
    ("ASSISTANT:", Speaker::Assistant),
    ("AI:", Speaker::Assistant),
    ("Tool:", Speaker::Output),
    ("tool:", Speaker::Output),
];

#[derive(Clone)]
pub(super) struct Unknown;

impl Dialect for Unknown {
    fn summary<'t>(&self, spot: &Spot<'_>, text: &'t str) -> Option<&'t str> {
        // Later on, it is the model that repeats a block, or the user who pastes one.
        (spot.is_early && !spot.has_summary && Block::seems_to_be_in(text)).then_some(text)
    }

    fn summary_in_system<'t>(&self, transcript: &'t Transcript<'_>) -> Option<&'t str> {
        transcript.instructions().rfind(|text| Block::seems_to_be_in(text))
    }

    fn flattened<'t>(&self, prompt: &'t str, is_alone: bool) -> Option<Flattened<'t>> {
        let pieces = is_alone.then(|| Pieces::of(prompt, &[BRACKETED, PLAIN_LABELS].concat()))?;
        let first =
            (pieces.len() > 0 && pieces.speaker(0) != Speaker::Output).then(|| pieces.text(0..1));
        let summary =
            first.into_iter().chain([pieces.preamble()]).find(|text| Block::seems_to_be_in(text));
        Some(Flattened { summary, pieces })
    }

    fn vouches(&self, request: &Evidence<'_>) -> bool {
        request.request.declared.session.is_some()
    }
}
