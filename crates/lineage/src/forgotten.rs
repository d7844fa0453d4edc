//! What a branch was told to forget. It holds no text, and outlasts the branch.

use capsule::{
    Boundary, Capsule, Contents, Evidence, FactId, Fingerprint, Kind, Origin, Position, Source,
    Tombstones, Version,
};
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Forgotten {
    schema_version: Version<1>,
    graves: Vec<Grave>,
    /// It has had a grave, and so has a record that must follow it.
    pub is_in_use: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Grave {
    pub id: FactId,
    /// The sentence that it stood in, which that boundary's job may quote in other words.
    sentence: Option<(Fingerprint, Position)>,
    /// How far the conversation had come when the user forgot it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    forgotten_at: Option<Position>,
    /// The ids of the typed sentences that it was made from, where their words are not quite its own.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub made_from: Vec<FactId>,
    /// What it was carried as, for an undoing that finds it in no revision.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kind: Option<Kind>,
}

impl Grave {
    pub fn new(id: FactId, sentence: Option<(Boundary, Position)>, now: Position) -> Self {
        let sentence = sentence.map(|(boundary, position)| (boundary.fingerprint, position));
        Self { id, sentence, forgotten_at: Some(now), made_from: Vec::new(), kind: None }
    }

    pub fn has(&self, sentence: FactId) -> bool {
        self.id == sentence || self.made_from.contains(&sentence)
    }
}

impl Forgotten {
    pub const MAX: usize = 1000;

    pub fn ids(&self) -> impl ExactSizeIterator<Item = FactId> {
        self.graves.iter().map(|grave| grave.id)
    }

    pub fn graves(&self) -> &[Grave] {
        &self.graves
    }

    pub fn has(&self, id: FactId) -> bool {
        self.ids().any(|known| known == id)
    }

    pub fn add(&mut self, grave: Grave) {
        self.graves.retain(|earlier| earlier.id != grave.id);
        self.graves.push(grave);
        self.is_in_use = true;
    }

    /// Whether a sentence that the user typed is forgotten, or went into a fact that is.
    pub fn hides(&self, sentence: &str) -> bool {
        let is_buried = |id: &FactId| self.graves.iter().any(|grave| grave.has(*id));
        !self.graves.is_empty() && Tombstones::over(sentence).iter().any(is_buried)
    }

    /// Marks in a window what was typed there and then forgotten, so that it replaces nothing and reaches
    /// no model. It returns whether there was any.
    pub fn withhold_from(&self, source: &mut Source) -> bool {
        let is_later = |grave: &Grave, said_at| grave.forgotten_at.is_some_and(|at| at >= said_at);
        !self.graves.is_empty()
            && source.withhold(|id, at| self.graves.iter().any(|it| it.has(id) && is_later(it, at)))
    }

    /// Undoes the forgetting of `fact` or, with none, the last. It returns the grave that it took away.
    pub fn undo(&mut self, fact: Option<FactId>) -> Option<Grave> {
        let is_meant = |grave: &Grave| fact.is_none_or(|it| grave.has(it));
        Some(self.graves.remove(self.graves.iter().rposition(is_meant)?))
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
