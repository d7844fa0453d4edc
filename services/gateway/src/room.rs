//! The memory that inspection may take, over all requests. What finds none goes on uninspected.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::Relaxed},
};

use bytes::Bytes;

use crate::metrics::{INSPECTION_BYTES, UNINSPECTED};

/// The bytes that are free.
#[derive(Clone)]
pub(crate) struct Room(Arc<AtomicUsize>);

/// A part of the room, until it is dropped.
pub(crate) struct Share {
    room: Room,
    bytes: usize,
}

impl Room {
    pub fn new(bytes: usize) -> Self {
        Self(Arc::new(bytes.into()))
    }

    pub fn share(&self) -> Share {
        Share { room: self.clone(), bytes: 0 }
    }

    pub fn free_bytes(&self) -> usize {
        self.0.load(Relaxed)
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
        if self.room.0.fetch_update(Relaxed, Relaxed, change).is_err() {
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
            _share: Share,
        }

        impl AsRef<[u8]> for Held {
            fn as_ref(&self) -> &[u8] {
                &self.bytes
            }
        }

        Bytes::from_owner(Held { bytes, _share: self })
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        let _ = self.resize(0);
    }
}
