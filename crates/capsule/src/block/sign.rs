//! The block's signature, which lets a block stand in for the store.

use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;

use crate::{Hasher, Hex, Owner};

pub(super) type Signature = Hex<16>;

/// The secret that signs blocks, and the earlier ones that still verify.
#[derive(Clone)]
pub struct Keyring {
    current: Hmac<Sha256>,
    previous: Vec<Hmac<Sha256>>,
}

impl Keyring {
    pub fn new<'a>(secret: &str, previous: impl IntoIterator<Item = &'a str>) -> Self {
        let key = |secret: &str| {
            Hmac::new_from_slice(secret.as_bytes()).expect("HMAC takes a key of any length")
        };
        Self { current: key(secret), previous: previous.into_iter().map(key).collect() }
    }

    pub(super) fn sign(&self, owner: &Owner, name: &str, body: &str) -> Signature {
        let tag = self.current.clone().chain_update(message(owner, name, body).0).finalize();
        let tag = tag.into_bytes();
        Hex(std::array::from_fn(|index| tag[index]))
    }

    pub(super) fn verify(&self, owner: &Owner, name: &str, body: &str, tag: Signature) -> bool {
        let message = message(owner, name, body);
        let mut keys = std::iter::once(&self.current).chain(&self.previous);
        keys.any(|key| key.clone().chain_update(message.0).verify_truncated_left(&tag.0).is_ok())
    }
}

/// White space does not count, because agents collapse it.
fn message(owner: &Owner, name: &str, body: &str) -> Hex<32> {
    body.split_whitespace()
        .fold(owner.hasher("carryover/block/1").part(name), Hasher::part)
        .finish()
}
