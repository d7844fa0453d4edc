//! One forwarding thread's idle connections to providers.

use std::sync::Arc;

use futures_util::FutureExt;
use http::{
    Uri,
    uri::{Authority, Scheme},
};
use parking_lot::Mutex;
use runtime::client::{self, IDLE_TIMEOUT, Stream};
use tokio::{
    io::{AsyncReadExt, ReadHalf, WriteHalf, split},
    task::coop::unconstrained,
    time::{Instant, sleep},
};

use super::Failure;

const MAX_IDLE: usize = 512;

pub(super) type ReadSide = ReadHalf<Stream>;
pub(super) type WriteSide = WriteHalf<Stream>;

pub(super) struct Connection {
    pub reader: ReadSide,
    pub writer: WriteSide,
}

#[derive(PartialEq)]
pub(super) struct Origin(Option<Scheme>, Option<Authority>);

struct Idle {
    origin: Origin,
    connection: Connection,
    since: Instant,
}

#[derive(Clone, Default)]
pub(crate) struct Pool(Arc<Mutex<Vec<Idle>>>);

impl Origin {
    pub fn of(url: &Uri) -> Self {
        Self(url.scheme().cloned(), url.authority().cloned())
    }
}

impl Connection {
    pub async fn open(url: Uri) -> Result<Self, Failure> {
        let (reader, writer) = split(client::connect(url).await?);
        Ok(Self { reader, writer })
    }
}

impl Idle {
    /// A provider that has closed it, or has said anything since its last reply, is done with it.
    fn is_usable(&mut self) -> bool {
        // A task that has used up its turn would be told to wait, whatever had come.
        let next = unconstrained(self.connection.reader.read_u8());
        self.since.elapsed() < IDLE_TIMEOUT && next.now_or_never().is_none()
    }
}

impl Pool {
    /// The one that was used last, so that those which a burst opened run out.
    pub(super) fn take(&self, origin: &Origin) -> Option<Connection> {
        let mut all = self.0.lock();
        while let Some(at) = all.iter().rposition(|idle| idle.origin == *origin) {
            let mut idle = all.remove(at);
            if idle.is_usable() {
                return Some(idle.connection);
            }
        }
        None
    }

    pub(super) fn put(&self, origin: Origin, connection: Connection) {
        let mut all = self.0.lock();
        if all.len() == MAX_IDLE {
            all.remove(0);
        }
        all.push(Idle { origin, connection, since: Instant::now() });
    }

    pub async fn keep_closing_unused(self) {
        loop {
            sleep(IDLE_TIMEOUT / 2).await;
            self.0.lock().retain_mut(Idle::is_usable);
        }
    }
}
