//! What gateways tell each other about windows. Each is one value under its owner and a hash.

use capsule::{Boundary, BranchBinding, Capsule, Digest, Hasher, Owner, Source, Version};
use contracts::Job;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use wire::{Place, Print, Shape};

use crate::{Error, OWNER, Store, Write, in_time, json, keys, parse};

pub(crate) const VALUE: &str = "value";

pub trait Kept: Serialize + DeserializeOwned + Sync {
    const KIND: &str;

    fn capsules(&self) -> &[Capsule] {
        &[]
    }
}

/// An ordinary turn of this owner's showed the event with this hash.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Witness {
    pub schema_version: Version<1>,
}

/// Leads from a summary to the boundary that it closed, for when it comes back without a block.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Link {
    pub schema_version: Version<1>,
    pub boundary: Boundary,
    /// The compaction named its branch, and so the link holds only for that one and its children.
    pub is_declared: bool,
    pub print: Print,
}

/// A declared branch as it was last seen, for a compaction that is first seen afterwards.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Note {
    pub schema_version: Version<1>,
    pub window: Option<Digest>,
    pub shape: Shape,
    pub standing: Standing,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Standing {
    /// Its base has names and no contents. A note is written unchecked, and so must not be a way
    /// back for what was erased.
    Open {
        base: Vec<Capsule>,
        source: Source,
    },
    Closed(Boundary),
}

impl Note {
    pub fn id(binding: BranchBinding) -> Digest {
        Digest(Hasher::new("carryover/note/1").part(binding.0.0).finish())
    }
}

/// The base of a note, under the same id, as its block or pin tells it. It stands in for a
/// boundary that the store has lost.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Held {
    pub schema_version: Version<1>,
    pub base: Vec<Capsule>,
}

impl Kept for Held {
    const KIND: &str = "held";

    fn capsules(&self) -> &[Capsule] {
        &self.base
    }
}

/// What was chosen for a window that has no block in its summary.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pin {
    pub schema_version: Version<1>,
    /// `None` if there is nothing to carry, or it would not be safe to insert.
    pub block: Option<String>,
    /// The first that a request still has is used. A rewind past all of them adds another.
    pub places: Vec<Place>,
    /// What the window's own compaction builds on.
    pub base: Vec<Capsule>,
    /// How many of the window's first messages the base stands for.
    pub covers: usize,
    /// To be published once the provider has accepted a request of this window.
    pub job: Option<Job>,
}

impl Kept for Witness {
    const KIND: &str = "witness";
}

impl Kept for Link {
    const KIND: &str = "link";
}

impl Kept for Note {
    const KIND: &str = "note";

    fn capsules(&self) -> &[Capsule] {
        if let Standing::Open { base, .. } = &self.standing { base } else { &[] }
    }
}

impl Kept for Pin {
    const KIND: &str = "pin";

    fn capsules(&self) -> &[Capsule] {
        &self.base
    }
}

impl Store {
    pub async fn get<T: Kept>(
        &self,
        owner: &Owner,
        ids: &[Digest],
    ) -> Result<Vec<Option<T>>, Error> {
        if ids.is_empty() {
            return Ok(Vec::new());
        }
        let keys: Vec<_> = ids.iter().map(|id| keys::kept(owner, T::KIND, *id)).collect();
        let values = in_time(self.backend.read_each(&keys, VALUE)).await?;
        values.into_iter().map(|value| value.as_deref().map(checked).transpose()).collect()
    }

    pub async fn get_one<T: Kept>(&self, owner: &Owner, id: Digest) -> Result<Option<T>, Error> {
        Ok(self.get(owner, &[id]).await?.pop().flatten())
    }

    /// Keeps `value` under each of `ids`, whatever was there, and says whether any was missing.
    pub async fn put<T: Kept>(
        &self,
        owner: &Owner,
        ids: &[Digest],
        value: &T,
    ) -> Result<bool, Error> {
        if ids.is_empty() {
            return Ok(false);
        }
        let writes: Vec<_> = ids.iter().map(|id| record(owner, *id, value)).collect();
        in_time(self.backend.set(&writes)).await
    }

    /// Keeps `next` if `current` is still there or, for `None`, if nothing is.
    pub async fn replace<T: Kept>(
        &self,
        owner: &Owner,
        id: Digest,
        current: Option<&T>,
        next: &T,
    ) -> Result<bool, Error> {
        let current = current.map(json);
        self.write(&[record(owner, id, next).only_if(VALUE, current.as_deref())]).await
    }
}

fn record<T: Kept>(owner: &Owner, id: Digest, value: &T) -> Write<'static> {
    Write::new(keys::kept(owner, T::KIND, id), [(VALUE, json(value)), (OWNER, json(owner))])
}

fn checked<T: Kept>(json: &str) -> Result<T, Error> {
    let value: T = parse(json)?;
    for capsule in value.capsules() {
        capsule.clone().verify(capsule.boundary())?;
    }
    Ok(value)
}
