//! What a branch was told to forget. It holds no text, and outlasts the branch.

use capsule::{
    Boundary, Capsule, Contents, Evidence, FactId, Fingerprint, Origin, Position, Tombstones,
    Version,
};
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Forgotten {
    schema_version: Version<1>,
    graves: Vec<Grave>,
    /// It has had a grave, and so has a record that must follow it.
    pub is_in_use: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
struct Grave {
    id: FactId,
    /// The sentence that it stood in, which that boundary's job may quote in other words.
    sentence: Option<(Fingerprint, Position)>,
    /// How far the conversation had come when the user forgot it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    forgotten_at: Option<Position>,
}

impl Forgotten {
    pub const MAX: usize = 1000;

    pub fn ids(&self) -> impl ExactSizeIterator<Item = FactId> {
        self.graves.iter().map(|grave| grave.id)
    }

    pub fn has(&self, id: FactId) -> bool {
        self.ids().any(|known| known == id)
    }

    pub fn add(&mut self, id: FactId, sentence: Option<(Boundary, Position)>, now: Position) {
        let sentence = sentence.map(|(boundary, position)| (boundary.fingerprint, position));
        if !self.has(id) {
            self.graves.push(Grave { id, sentence, forgotten_at: Some(now) });
        }
        self.is_in_use = true;
    }

    /// Lets each fact of `capsule` be carried that the user has typed again since forgetting it.
    pub fn lift_retyped(&mut self, capsule: &Capsule) {
        for fact in capsule.contents().facts() {
            let Evidence { origin, position } = fact.evidence;
            if !self.graves.is_empty() && matches!(origin, Origin::Typed | Origin::Answer) {
                let over = Tombstones::over(&fact.text);
                let is_earlier = |grave: &Grave| {
                    let said_at = grave.sentence.map(|(_, position)| position);
                    grave.forgotten_at.or(said_at).is_some_and(|at| at < position)
                };
                self.graves.retain(|grave| !(over.contains(&grave.id) && is_earlier(grave)));
            }
        }
    }

    /// Lets `text` be carried again.
    pub fn lift(&mut self, text: &str) {
        let over = Tombstones::over(text);
        self.graves.retain(|grave| !over.contains(&grave.id));
    }

    pub fn tombstones(&self) -> Tombstones {
        Tombstones(self.ids().collect())
    }

    /// `capsule` without what was forgotten, under the same name.
    pub fn bury(&self, capsule: &Capsule) -> Capsule {
        let tombstones = self.tombstones();
        capsule.without(|text, _| tombstones.covers(text))
    }

    /// The same for a model's revision of `before`, which also loses what is new in it and quotes
    /// a forgotten sentence.
    pub fn bury_answer(&self, capsule: &Capsule, before: &Contents) -> Capsule {
        let here = capsule.boundary().fingerprint;
        let is_grave = |at| self.graves.iter().any(|grave| grave.sentence == Some((here, at)));
        self.bury(capsule).without(|text, at| at.is_some_and(is_grave) && !before.has_said(text))
    }
}
