//! Identifiers, parsed once so that no later layer has to check a string.

use std::{str::FromStr, sync::Arc};

use derive_more::Display;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use serde_with::{DeserializeFromStr, SerializeDisplay};
use sha2::{Digest as _, Sha256};

/// `N` bytes, written as hexadecimal.
#[derive(
    Clone,
    Copy,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    JsonSchema,
    derive_more::Debug,
    Display,
    SerializeDisplay,
    DeserializeFromStr,
)]
#[debug("{self}")]
#[display("{}", hex::encode(_0))]
#[schemars(inline, with = "String", description = "")]
#[schemars(extend("pattern" = format!("^[0-9a-fA-F]{{{}}}$", N * 2)))]
pub struct Hex<const N: usize>(pub [u8; N]);

#[derive(Debug, thiserror::Error)]
#[error("expected {0} hexadecimal digits")]
pub struct NotHex(usize);

impl<const N: usize> FromStr for Hex<N> {
    type Err = NotHex;

    fn from_str(text: &str) -> Result<Self, NotHex> {
        let mut bytes = [0; N];
        // The decoder would also take a `0x` before the digits.
        let is_hex = text.len() == N * 2 && hex::decode_to_slice(text, &mut bytes).is_ok();
        is_hex.then_some(Self(bytes)).ok_or(NotHex(N * 2))
    }
}

/// Declares an identifier of its own type around a [`Hex`].
#[macro_export]
macro_rules! hex_id {
    ($(#[$doc:meta])* $name:ident, $bytes:literal) => {
        $(#[$doc])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(derive_more::Display, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
        pub struct $name(pub $crate::Hex<$bytes>);
    };
}

hex_id!(
    /// Names a branch: a hash of its tenant, its principal and the agent's ids.
    BranchBinding, 16
);
hex_id!(
    /// Names a boundary: a hash of the binding, the base and the history being compacted.
    Fingerprint, 16
);
hex_id!(
    /// SHA-256 over a domain tag and the RFC 8785 form of a capsule without its digest.
    Digest, 32
);
hex_id!(
    /// A hash of a fact's text, so it is the same in every revision and after a read-back.
    FactId, 8
);

/// SHA-256 over a domain tag and length-prefixed parts, so that no two lists of parts collide.
#[derive(Clone)]
pub struct Hasher(Sha256);

impl Hasher {
    pub fn new(domain: &str) -> Self {
        Self(Sha256::new()).part(domain)
    }

    #[must_use]
    pub fn part(mut self, part: impl AsRef<[u8]>) -> Self {
        let part = part.as_ref();
        self.0.update((part.len() as u64).to_be_bytes());
        self.0.update(part);
        self
    }

    /// Text as its words, since agents trim and re-wrap what they keep.
    #[must_use]
    pub fn words(self, text: &str) -> Self {
        let mut words = text.split_whitespace();
        let first = words.next().unwrap_or_default().to_owned();
        self.part(words.fold(first, |joined, word| joined + " " + word))
    }

    /// The hash's first `N` bytes.
    pub fn finish<const N: usize>(self) -> Hex<N> {
        const { assert!(N <= 32) };
        let hash = self.0.finalize();
        Hex(std::array::from_fn(|index| hash[index]))
    }
}

/// A short name without control characters: a tenant, a principal, a route or a model.
#[derive(
    Display,
    Debug,
    Clone,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    SerializeDisplay,
    DeserializeFromStr,
    JsonSchema,
)]
#[schemars(with = "String", extend("minLength" = 1, "maxLength" = Label::MAX_CHARS))]
pub struct Label(Arc<str>);

#[derive(Debug, thiserror::Error)]
#[error("expected 1 to {} characters, none of them a control character", Label::MAX_CHARS)]
pub struct NotALabel;

impl Label {
    const MAX_CHARS: usize = 200;

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl FromStr for Label {
    type Err = NotALabel;

    fn from_str(text: &str) -> Result<Self, NotALabel> {
        let is_short = text.len() <= Self::MAX_CHARS || text.chars().count() <= Self::MAX_CHARS;
        let fits = is_short && !text.is_empty();
        (fits && !text.contains(char::is_control)).then(|| Self(text.into())).ok_or(NotALabel)
    }
}

/// Whose conversation it is. Nothing crosses from one owner to another.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct Owner {
    pub tenant: Label,
    pub principal: Label,
}

impl Owner {
    /// The owner of everything when no tenants are configured.
    pub fn local() -> Self {
        Self { tenant: Label("local".into()), principal: Label("local".into()) }
    }

    pub fn bind(&self, agent_ids: &[String]) -> BranchBinding {
        let hasher = self.hasher("carryover/binding/1");
        BranchBinding(agent_ids.iter().fold(hasher, Hasher::part).finish())
    }

    pub fn hasher(&self, domain: &str) -> Hasher {
        Hasher::new(domain).part(self.tenant.as_str()).part(self.principal.as_str())
    }
}

/// One compaction of one branch. Each has its own place in the store, and its own CAS.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Boundary {
    pub branch_binding: BranchBinding,
    pub fingerprint: Fingerprint,
}

impl Boundary {
    /// The base is named by its boundary alone: its late result may land between two tries of one
    /// compaction, and both tries must get the same fingerprint.
    pub fn new(branch_binding: BranchBinding, base: Option<Boundary>, history: Digest) -> Self {
        let hasher = Hasher::new("carryover/boundary/1")
            .part(branch_binding.0.0)
            .part(base.map_or([0; 16], |base| base.fingerprint.0.0))
            .part(history.0.0);
        Self { branch_binding, fingerprint: Fingerprint(hasher.finish()) }
    }
}

/// A format's version. It is written as the number `N`, and no other number is read.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, JsonSchema)]
#[schemars(inline, description = "", extend("type" = "integer", "const" = N))]
pub struct Version<const N: u32>;

impl<const N: u32> Serialize for Version<N> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_u32(N)
    }
}

impl<'de, const N: u32> Deserialize<'de> for Version<N> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match u32::deserialize(deserializer)? {
            version if version == N => Ok(Self),
            other => Err(de::Error::custom(format!("schema_version {other} is not supported"))),
        }
    }
}

/// Such a field is left out of a stored format.
pub(crate) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
