//! Every kind of record that the store keeps. The table here gives each kind its key, its life and
//! its erasure, and a record that has no row cannot be written.

mod calls;
mod memos;
pub(crate) mod typed;
mod windows;

use std::{fmt::Display, marker::PhantomData, time::Duration};

use capsule::{Boundary, BranchBinding, Capsule, Contents, Digest, ErasedText, Owner, Redactor};
use contracts::TaskId;
use lineage::Forgotten;
use managed::Conversation;
use serde::{Serialize, de::DeserializeOwned};

pub use self::{
    calls::*,
    memos::*,
    typed::{ClosedBy, Handed, Typed, TypedWindow},
    windows::*,
};
use crate::{Error, Life, json, keys, parse};

/// As long as a task can last, and longer than any route rests.
const TWO_HOURS: Life = Life::Brief(Duration::from_hours(2));
/// Unless `compaction.keep` says otherwise.
const ONE_DAY: Life = Life::Brief(Duration::from_hours(24));

/// What removes a record before it expires.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd)]
pub(crate) enum Erasure {
    /// Nothing does. It holds no text, and has no owner.
    Never,
    /// Erasing its principal or tenant. It holds no text.
    WithOwner,
    /// That, or erasing the branch that it is of.
    WithBranch,
    /// That too, and it is asked what it holds whenever another branch is erased.
    WithAnyBranch,
}

/// One row of the table.
pub struct Kind {
    /// `@` stands for the hash of the owner, and each `*` for a part of the record's id.
    key: &'static str,
    pub(crate) field: &'static str,
    pub(crate) life: Life,
    pub(crate) erasure: Erasure,
    pub(crate) parse: fn(&str) -> Result<Box<dyn Holds>, Error>,
}

pub trait Record: Holds + Serialize + DeserializeOwned {
    type Id: Id;
    const KIND: Kind;

    fn key(owner: &Owner, id: Self::Id) -> Key<Self> {
        let key = Self::KIND.key.replace('@', &keys::owner_tag(owner).to_string());
        Key { owner: Some(json(owner)), ..Key::new(key, id) }
    }

    /// For a record that is nobody's.
    fn shared_key(id: Self::Id) -> Key<Self> {
        const { assert!(matches!(Self::KIND.erasure, Erasure::Never), "erasing needs its owner") };
        Key::new(Self::KIND.key.into(), id)
    }
}

macro_rules! table {
    ($($record:ty, by $id:ty: $key:literal, $field:literal, $life:expr, $erasure:ident;)*) => {
        $(impl Record for $record {
            type Id = $id;
            const KIND: Kind = Kind {
                key: $key,
                field: $field,
                life: $life,
                erasure: Erasure::$erasure,
                parse: |json| Ok(Box::new(checked::<$record>(json)?)),
            };
        })*
        pub(crate) const KINDS: &[Kind] = &[$(<$record>::KIND),*];
    };
}

// A key is of the first kind that it fits. Erasing reads the kinds in this order too.
table! {
    Note,                 by Digest:        "{@}:note:*",            "value",        Life::Retention, WithAnyBranch;
    NoteBase,             by Digest:        "{@}:held:*",            "value",        Life::Retention, WithAnyBranch;
    ThreadTurn,           by Digest:        "{@}:thread:*",          "value",        Life::Retention, WithAnyBranch;
    Link,                 by Digest:        "{@}:link:*",            "value",        Life::Retention, WithAnyBranch;
    Pin,                  by Digest:        "{@}:pin:*",             "value",        Life::Retention, WithAnyBranch;
    Memos,                by Digest:        "{@}:memos:*",           "value",        Life::Retention, WithAnyBranch;
    Handoff,              by Digest:        "{@}:handoff:*",         "value",        Life::Retention, WithAnyBranch;
    SeenMessage,          by Digest:        "{@}:witness:*",         "value",        Life::Retention, WithOwner;
    Option<Conversation>, by BranchBinding: "{*}:chat:conversation", "conversation", ONE_DAY,         WithAnyBranch;
    HookWindow,           by BranchBinding: "{*}:hook:window",       "window",       Life::Retention, WithAnyBranch;
    Vec<SummaryAttempt>,  by TaskAt:        "{*}:chat:*",            "drafts",       TWO_HOURS,       WithBranch;
    Typed,                by BranchBinding: "{*}:branch:typed",      "typed",        Life::Retention, WithBranch;
    Forgotten,            by BranchBinding: "{*}:branch:forgotten",  "forgotten",    Life::Lasting,   WithOwner;
    Vec<Attempt>,         by Boundary:      "{*}:*",                 "attempts",     Life::Retention, WithBranch;
    ErasedText,           by Digest:        "{*}:window:erased",     "value",        Life::Lasting,   Never;
    Rest,                 by Digest:        "{index}:rests:*",       "value",        TWO_HOURS,       Never;
    Patterns,             by ():            "{index}:patterns:applied", "value",     Life::Lasting,   Never;
    Migrations,           by ():            "{index}:migrations:applied", "value",   Life::Lasting,   Never;
}

/// What a record holds of a conversation. Checking, erasing and redacting all go by this.
pub trait Holds: Send + Sync + ToJson {
    fn capsules(&mut self) -> &mut [Capsule] {
        &mut []
    }

    /// Redacts its text again, apart from that of its capsules.
    fn redact(&mut self, _redactor: &Redactor) {}

    /// Takes out what it has of another branch, and says whether it may then stay.
    fn stays_without(&mut self, branch: BranchBinding) -> bool {
        for capsule in
            self.capsules().iter_mut().filter(|it| it.boundary().branch_binding == branch)
        {
            *capsule = capsule.holding(Contents::default());
        }
        true
    }

    /// Adds the text of its open window to `erased`, since the agent will send that again.
    fn add_to(&self, _erased: &mut ErasedText) {}

    /// Fields that are made from it, and are written whenever it is.
    fn derived(&self) -> Vec<(&'static str, String)> {
        Vec::new()
    }
}

pub trait ToJson {
    fn json(&self) -> String;
}

impl<T: Serialize> ToJson for T {
    fn json(&self) -> String {
        json(self)
    }
}

impl Holds for Capsule {
    fn capsules(&mut self) -> &mut [Capsule] {
        std::slice::from_mut(self)
    }
}

impl Holds for managed::Opening {
    fn capsules(&mut self) -> &mut [Capsule] {
        self.capsule.capsules()
    }
}

impl Holds for Forgotten {}
impl Holds for ErasedText {}

/// The one place where the digests of a record's capsules are checked.
pub(crate) fn checked<T: Holds + DeserializeOwned>(json: &str) -> Result<T, Error> {
    let mut record: T = parse(json)?;
    record.capsules().iter().try_for_each(|it| it.clone().verify(it.boundary()).map(drop))?;
    Ok(record)
}

impl Kind {
    /// The place of its row, and the row.
    pub(crate) fn of(key: &str) -> Option<(usize, &'static Self)> {
        let parts: Vec<_> = key.strip_prefix(keys::PREFIX)?.split(':').collect();
        let fits =
            |(pattern, part): (&str, &&str)| pattern.contains(['*', '@']) || pattern == *part;
        KINDS.iter().enumerate().find(|(_, Self { key, .. })| {
            key.split(':').count() == parts.len() && key.split(':').zip(&parts).all(fits)
        })
    }

    pub(crate) fn is_under_owner(&self) -> bool {
        self.key.contains('@')
    }
}

/// Where one record is.
pub struct Key<T> {
    pub(crate) key: String,
    pub(crate) owner: Option<String>,
    pub(crate) life: Life,
    record: PhantomData<fn() -> T>,
}

impl<T: Record> Key<T> {
    fn new(pattern: String, id: T::Id) -> Self {
        let key =
            id.parts().iter().fold(pattern, |key, part| key.replacen('*', &part.to_string(), 1));
        Self {
            key: format!("{}{key}", keys::PREFIX),
            owner: None,
            life: T::KIND.life,
            record: PhantomData,
        }
    }

    /// The record expires this long after its last write.
    #[must_use]
    pub fn kept_for(self, span: Duration) -> Self {
        Self { life: Life::Brief(span), ..self }
    }
}

pub trait Id {
    fn parts(&self) -> Vec<&dyn Display>;
}

pub type TaskAt = (BranchBinding, TaskId);

macro_rules! ids {
    ($($id:ty: |$it:tt| $parts:tt,)*) => {$(
        impl Id for $id {
            fn parts(&self) -> Vec<&dyn Display> {
                let $it = self;
                vec!$parts
            }
        }
    )*};
}

ids! {
    (): |_| [],
    Digest: |id| [id],
    BranchBinding: |id| [id],
    TaskAt: |id| [&id.0, &id.1],
    Boundary: |id| [&id.branch_binding, &id.fingerprint],
}

#[cfg(test)]
mod tests {
    use capsule::Hex;

    use super::*;

    #[test]
    fn every_key_leads_back_to_its_own_row() {
        for (row, kind) in KINDS.iter().enumerate() {
            let key = keys::PREFIX.to_owned() + &kind.key.replace(['*', '@'], "0a");
            assert_eq!(Kind::of(&key).map(|(row, _)| row), Some(row), "{key}");
        }
    }

    #[test]
    fn keys_are_as_they_were_released() {
        let (owner, id, branch) = (Owner::local(), Digest(Hex([1; _])), BranchBinding(Hex([2; _])));
        let of_owner = keys::of_owner(&owner);
        for (key, expected) in [
            (Note::key(&owner, id).key, format!("{of_owner}note:{id}")),
            (NoteBase::key(&owner, id).key, format!("{of_owner}held:{id}")),
            (SeenMessage::key(&owner, id).key, format!("{of_owner}witness:{id}")),
            (HookWindow::key(&owner, branch).key, format!("carryover:1:{{{branch}}}:hook:window")),
            (Rest::shared_key(id).key, format!("carryover:1:{{index}}:rests:{id}")),
        ] {
            assert_eq!(key, expected);
        }
    }
}
