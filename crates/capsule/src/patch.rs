//! A capsule as its difference from some earlier contents. Applying one runs no rule of either
//! tier, so it gives the same capsule in every release.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::{Awaiting, Capsule, CapsuleRef, Contents, Corrupt, Digest, Fact, FactId, Plan};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Patch {
    pub name: CapsuleRef,
    pub digest: Digest,
    parent: Option<CapsuleRef>,
    source_high_watermark: u32,
    pub erasure: u32,
    /// New, or changed.
    facts: Vec<Fact>,
    dropped: Vec<FactId>,
    plan: PlanPatch,
    left_out: u32,
    awaiting: Option<Awaiting>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum PlanPatch {
    Same,
    Now(Option<Plan>),
}

impl Patch {
    pub fn between(earlier: &Contents, capsule: &Capsule) -> Self {
        let later = capsule.contents();
        let known: BTreeMap<_, _> = earlier.facts().map(|fact| (fact.id, fact)).collect();
        let kept: BTreeSet<_> = later.facts().map(|fact| fact.id).collect();
        let changed = later.facts().filter(|fact| known.get(&fact.id) != Some(fact));
        Self {
            name: capsule.name(),
            digest: capsule.digest(),
            parent: capsule.parent(),
            source_high_watermark: capsule.source_high_watermark(),
            erasure: capsule.erasure(),
            facts: changed.cloned().collect(),
            dropped: known.into_keys().filter(|id| !kept.contains(id)).collect(),
            plan: match earlier.plan == later.plan {
                true => PlanPatch::Same,
                false => PlanPatch::Now(later.plan.clone()),
            },
            left_out: later.left_out,
            awaiting: later.awaiting.clone(),
        }
    }

    pub fn apply(&self, contents: &mut Contents) {
        let changed = self.facts.iter().map(|fact| &fact.id);
        let gone: BTreeSet<_> = self.dropped.iter().chain(changed).collect();
        let mut facts = contents.take_facts();
        facts.retain(|fact| !gone.contains(&fact.id));
        facts.extend_from_slice(&self.facts);
        contents.put_facts(facts);
        if let PlanPatch::Now(plan) = &self.plan {
            contents.plan.clone_from(plan);
        }
        contents.left_out = self.left_out;
        contents.awaiting.clone_from(&self.awaiting);
    }

    /// The capsule, from the contents that applying it gave.
    pub fn confirm(&self, contents: Contents) -> Result<Capsule, Corrupt> {
        let Self { name, parent, source_high_watermark, erasure, .. } = *self;
        let capsule = Capsule::seal(name, parent, (source_high_watermark, erasure), contents);
        if capsule.digest() == self.digest { Ok(capsule) } else { Err(Corrupt::Digest) }
    }
}
