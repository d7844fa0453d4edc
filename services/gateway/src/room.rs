//! The memory that inspection may take, over all requests. What finds none goes on uninspected.

use std::{
    ops::RangeInclusive,
    sync::{
        Arc, Mutex, MutexGuard, PoisonError,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
};

use bytes::Bytes;

use crate::metrics::{INSPECTION_BYTES, UNINSPECTED};

/// Buffers of these sizes are used again. Freed, their used pages would go to open streams, which
/// leave most of their own buffers untouched.
const SPARE_BYTES: RangeInclusive<usize> = 32 * 1024..=1024 * 1024;
const MAX_SPARES: usize = 16;

#[derive(Clone)]
pub(crate) struct Room(Arc<Space>);

struct Space {
    free_bytes: AtomicUsize,
    spares: Mutex<Vec<Vec<u8>>>,
}

/// A part of the room, until it is dropped.
pub(crate) struct Share {
    room: Room,
    bytes: usize,
}

impl Room {
    pub fn new(bytes: usize) -> Self {
        Self(Arc::new(Space { free_bytes: bytes.into(), spares: Mutex::default() }))
    }

    pub fn share(&self) -> Share {
        Share { room: self.clone(), bytes: 0 }
    }

    pub fn free_bytes(&self) -> usize {
        self.0.free_bytes.load(Relaxed)
    }

    /// An empty one with room for `bytes`, for [`Share::around`].
    pub fn buffer(&self, bytes: usize) -> Vec<u8> {
        if !SPARE_BYTES.contains(&bytes) {
            return Vec::with_capacity(bytes);
        }
        let (size, mut spares) = (bytes.next_power_of_two(), self.spares());
        let at = spares.iter().rposition(|spare| spare.capacity() == size);
        at.map_or_else(|| Vec::with_capacity(size), |at| spares.remove(at))
    }

    fn give_back(&self, mut buffer: Vec<u8>) {
        if SPARE_BYTES.contains(&buffer.capacity()) && buffer.capacity().is_power_of_two() {
            buffer.clear();
            let mut spares = self.spares();
            if spares.len() == MAX_SPARES {
                spares.remove(0);
            }
            spares.push(buffer);
        }
    }

    fn spares(&self) -> MutexGuard<'_, Vec<Vec<u8>>> {
        self.0.spares.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Share {
    /// Whether it now has this size. A refusal is counted.
    #[must_use]
    pub fn resize(&mut self, bytes: usize) -> bool {
        if bytes == self.bytes {
            return true;
        }
        let change = |free: usize| (free + self.bytes).checked_sub(bytes);
        if self.room.0.free_bytes.fetch_update(Relaxed, Relaxed, change).is_err() {
            UNINSPECTED.count("no_room");
            return false;
        }
        INSPECTION_BYTES.add("", bytes as f64 - self.bytes as f64);
        self.bytes = bytes;
        true
    }

    /// The share then lasts as long as any part of the bytes does.
    pub fn around(self, bytes: Vec<u8>) -> Bytes {
        struct Held {
            bytes: Vec<u8>,
            share: Share,
        }

        impl Drop for Held {
            fn drop(&mut self) {
                self.share.room.give_back(std::mem::take(&mut self.bytes));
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
