//! Redacts what was kept before a pattern was known.

use std::collections::{HashMap, HashSet};

use super::Redactor;
use crate::{
    Awaiting, Capsule, ConflictKey, Entry, Fact, FactId, Hasher, Hex, Source, Step,
    event::step_texts,
};

impl Redactor {
    /// A short hash of each pattern, and one for the built-in ones. A pattern may be the secret itself.
    pub fn prints(&self) -> impl Iterator<Item = Hex<4>> {
        let own = self.0.iter().map(|pattern| pattern.0.as_str());
        own.chain([super::patterns::EDITION])
            .map(|it| Hasher::new("carryover/pattern/1").part(it).finish())
    }

    /// Under the same name. `None` if it holds no secret.
    pub fn capsule(&self, capsule: &Capsule) -> Option<Capsule> {
        let mut contents = capsule.contents().clone();
        let mut facts = contents.take_facts();
        self.facts(&mut facts);
        contents.put_facts(facts);
        for step in contents.plan.iter_mut().flat_map(|plan| &mut plan.steps) {
            if self.clean(&mut step.text) {
                step.id = Step::new(&step.text, step.status, None).id;
            }
        }
        self.awaiting(contents.awaiting.as_mut());
        (contents != *capsule.contents()).then(|| capsule.holding(contents))
    }

    pub fn capsules(&self, capsules: &mut [Capsule]) {
        for capsule in capsules {
            if let Some(clean) = self.capsule(capsule) {
                *capsule = clean;
            }
        }
    }

    /// A fact's id and key are made of its words, so they change too. Of two that then read alike, the
    /// later one stays, unless only the earlier one stands.
    pub fn facts(&self, facts: &mut Vec<Fact>) {
        let mut renamed = HashMap::new();
        for fact in facts.iter_mut() {
            fact.rationale.iter_mut().for_each(|reason| _ = self.clean(reason));
            if self.clean(&mut fact.text) {
                let id = FactId::of(&fact.text);
                renamed.insert(std::mem::replace(&mut fact.id, id), id);
                fact.conflict_key = ConflictKey::alone(id);
            }
        }
        if renamed.is_empty() {
            return;
        }
        facts.sort_by_key(|fact| std::cmp::Reverse((fact.is_active(), fact.evidence.position)));
        let mut seen = HashSet::new();
        facts.retain(|fact| seen.insert(fact.id));
        facts.sort_by_key(|fact| fact.evidence.position);
        for Fact { id, supersedes, .. } in facts {
            supersedes.iter_mut().for_each(|old| *old = renamed.get(old).copied().unwrap_or(*old));
            supersedes.retain(|old| old != id);
        }
    }

    pub fn source(&self, source: &mut Source) {
        self.source_beyond(source, &[]);
    }

    /// Skips the first entries as far as they are those of `clean`, which this has redacted.
    pub fn source_beyond(&self, source: &mut Source, clean: &[Entry]) {
        self.awaiting(source.awaiting.as_mut());
        let same = source.entries.iter().zip(clean).take_while(|(one, other)| one == other).count();
        let texts = source.entries[same..].iter_mut().flat_map(|entry| match entry {
            Entry::Message(message) => {
                let sentences = message.sentences.iter_mut().map(|sentence| &mut sentence.text);
                std::sync::Arc::make_mut(&mut message.proposal)
                    .iter_mut()
                    .chain(sentences)
                    .collect()
            }
            Entry::Answer { question, answer, .. } => vec![question, answer],
            Entry::Plan { event, .. } => step_texts(event),
        });
        texts.for_each(|text| _ = self.clean(text));
    }

    fn awaiting(&self, awaiting: Option<&mut Awaiting>) {
        if let Some(Awaiting::Proposal(pieces)) = awaiting {
            pieces.iter_mut().for_each(|piece| _ = self.clean(piece));
        }
    }
}
