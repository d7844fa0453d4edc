//! The memory that inspection may take, over all requests. What finds none goes on uninspected.
//!
//! Nobody gets all of it while somebody else may come. A tenant leaves a third of what the other
//! tenants leave it, and a principal a fifth of what its tenant may have.

use std::{hash::BuildHasher, ops::RangeInclusive, sync::Arc};

use bytes::Bytes;
use capsule::Owner;
use foldhash::{HashMap, quality::RandomState};
use parking_lot::Mutex;
pub(crate) use wire::Space;

use crate::metrics::{INSPECTION_BYTES, UNINSPECTED};

/// Buffers of these sizes are used again. Freed, their used pages would go to open streams, which
/// leave most of their own buffers untouched.
const SPARE_BYTES: RangeInclusive<usize> = 32 * 1024..=1024 * 1024;
const MAX_SPARES: usize = 16;
/// While more than this is held, the allocator is asked for its free pages each time that as much
/// has been freed. Otherwise the next holder's memory would come on top of them.
const TRIM_BYTES: usize = 16 * 1024 * 1024;

#[derive(Clone)]
pub(crate) struct Room(Arc<Shared>);

struct Shared {
    hasher: RandomState,
    holdings: Mutex<Holdings>,
    spares: Mutex<Vec<Vec<u8>>>,
}

#[derive(Default)]
struct Holdings {
    free_bytes: usize,
    used_bytes: usize,
    untrimmed_bytes: usize,
    /// What each tenant and each principal holds, by the hash of its name.
    held_bytes: HashMap<u64, usize>,
}

/// Who else may need the room.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Rivals {
    None,
    Principals,
    Tenants,
}

/// One principal's claim on the room.
#[derive(Clone)]
pub(crate) struct Quota {
    room: Room,
    /// The tenant's, and the principal's.
    holders: [u64; 2],
    rivals: Rivals,
}

/// A part of the room, until it is dropped.
pub(crate) struct Share {
    quota: Quota,
    bytes: usize,
}

impl Room {
    pub fn new(bytes: usize) -> Self {
        let holdings = Holdings { free_bytes: bytes, ..Holdings::default() }.into();
        Self(Arc::new(Shared {
            hasher: RandomState::default(),
            holdings,
            spares: Mutex::default(),
        }))
    }

    pub fn quota(&self, owner: &Owner, rivals: Rivals) -> Quota {
        let holders = [self.0.hasher.hash_one(&owner.tenant), self.0.hasher.hash_one(owner)];
        Quota { room: self.clone(), holders, rivals }
    }

    fn give_back(&self, mut buffer: Vec<u8>) {
        if SPARE_BYTES.contains(&buffer.capacity()) && buffer.capacity().is_power_of_two() {
            buffer.clear();
            let mut spares = self.0.spares.lock();
            if spares.len() == MAX_SPARES {
                spares.remove(0);
            }
            spares.push(buffer);
        }
    }
}

impl Quota {
    pub fn share(&self) -> Share {
        Share { quota: self.clone(), bytes: 0 }
    }

    /// How much more it could take now.
    pub fn free_bytes(&self) -> usize {
        self.free_in(&self.room.0.holdings.lock())
    }

    fn free_in(&self, Holdings { free_bytes, held_bytes, .. }: &Holdings) -> usize {
        let held = |holder: usize| held_bytes.get(&self.holders[holder]).copied().unwrap_or(0);
        // Of what is free and what it holds already, the holder may have all but one in `parts`.
        let fair =
            |free: usize, held: usize, parts: usize| free.saturating_sub((free + held) / parts);
        match self.rivals {
            Rivals::None => *free_bytes,
            Rivals::Principals => fair(*free_bytes, held(1), 5),
            Rivals::Tenants => fair(fair(*free_bytes, held(0), 3), held(1), 5),
        }
    }

    /// An empty one with room for `bytes`, for [`Share::around`].
    pub fn buffer(&self, bytes: usize) -> Vec<u8> {
        if !SPARE_BYTES.contains(&bytes) {
            return Vec::with_capacity(bytes);
        }
        let (size, mut spares) = (bytes.next_power_of_two(), self.room.0.spares.lock());
        let at = spares.iter().rposition(|spare| spare.capacity() == size);
        at.map_or_else(|| Vec::with_capacity(size), |at| spares.remove(at))
    }
}

impl Space for Share {
    /// A refusal is counted.
    fn resize(&mut self, bytes: usize) -> bool {
        if bytes == self.bytes {
            return true;
        }
        let mut holdings = self.quota.room.0.holdings.lock();
        if bytes > self.bytes && bytes - self.bytes > self.quota.free_in(&holdings) {
            UNINSPECTED.count("no_room");
            return false;
        }
        if holdings.used_bytes > TRIM_BYTES {
            holdings.untrimmed_bytes += self.bytes.saturating_sub(bytes);
        }
        let trims = holdings.untrimmed_bytes >= TRIM_BYTES;
        holdings.untrimmed_bytes %= TRIM_BYTES;
        holdings.used_bytes = holdings.used_bytes + bytes - self.bytes;
        holdings.free_bytes = holdings.free_bytes + self.bytes - bytes;
        for holder in self.quota.holders.iter().filter(|_| self.quota.rivals != Rivals::None) {
            let held = holdings.held_bytes.entry(*holder).or_default();
            *held = *held + bytes - self.bytes;
            if *held == 0 {
                holdings.held_bytes.remove(holder);
            }
        }
        drop(holdings);
        if trims {
            runtime::allocator::return_free_pages();
        }
        INSPECTION_BYTES.add(bytes as f64 - self.bytes as f64);
        self.bytes = bytes;
        true
    }
}

impl Share {
    /// The share then lasts as long as any part of the bytes does.
    pub fn around(self, bytes: Vec<u8>) -> Bytes {
        struct Held {
            bytes: Vec<u8>,
            share: Share,
        }

        impl Drop for Held {
            fn drop(&mut self) {
                self.share.quota.room.give_back(std::mem::take(&mut self.bytes));
            }
        }

        impl AsRef<[u8]> for Held {
            fn as_ref(&self) -> &[u8] {
                &self.bytes
            }
        }

        Bytes::from_owner(Held { bytes, share: self })
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        let _ = self.resize(0);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn whoever_takes_all_that_they_can_leaves_room_for_the_next() {
        let callers = [("acme", "ann"), ("acme", "bob"), ("globex", "cy")];
        for (rivals, expected) in [
            (Rivals::None, [1500, 0, 0]),
            (Rivals::Principals, [1200, 240, 48]),
            (Rivals::Tenants, [800, 160, 288]),
        ] {
            let room = Room::new(1500);
            let shares = callers.map(|(tenant, principal)| {
                let owner = Owner {
                    tenant: tenant.parse().unwrap(),
                    principal: principal.parse().unwrap(),
                };
                let quota = room.quota(&owner, rivals);
                let each = std::iter::repeat_with(|| quota.share());
                each.map_while(|mut share| share.resize(1).then_some(share)).collect::<Vec<_>>()
            });
            assert_eq!(shares.each_ref().map(Vec::len), expected);
            drop(shares);
            let holdings = room.0.holdings.lock();
            assert_eq!((holdings.free_bytes, holdings.held_bytes.len()), (1500, 0));
        }
    }
}
