//! One forwarding thread's connections to providers that can take a request.

use std::sync::Arc;

use futures_util::FutureExt;
use http::{
    Uri,
    uri::{Authority, Scheme},
};
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use runtime::client::{Connector, IDLE_TIMEOUT, Stream};
use tokio::{
    io::{AsyncReadExt, ReadHalf, WriteHalf, split},
    task::coop::unconstrained,
    time::{Instant, sleep},
};

use super::{
    Failure,
    http2::{Multiplexed, Seat},
};

const MAX_IDLE: usize = 512;

pub(super) type ReadSide = ReadHalf<TokioIo<Stream>>;
pub(super) type WriteSide = WriteHalf<TokioIo<Stream>>;

pub(super) struct Connection {
    pub reader: ReadSide,
    pub writer: WriteSide,
}

pub(super) enum Line {
    /// HTTP/1.1, for one request at a time.
    Own(Connection),
    Shared(Seat),
}

#[derive(Clone, PartialEq)]
pub(super) struct Origin {
    pub connector: Connector,
    server: (Option<Scheme>, Option<Authority>),
}

struct Idle {
    origin: Origin,
    connection: Connection,
    since: Instant,
}

#[derive(Clone, Default)]
pub(crate) struct Pool(Arc<Mutex<Connections>>);

#[derive(Default)]
struct Connections {
    idle: Vec<Idle>,
    shared: Vec<(Origin, Multiplexed)>,
}

impl Origin {
    pub fn of(connector: &Connector, url: &Uri) -> Self {
        let server = (url.scheme().cloned(), url.authority().cloned());
        Self { connector: connector.clone(), server }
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
    /// Of the idle ones, the one that was used last, so that those which a burst opened run out.
    pub(super) fn take(&self, origin: &Origin) -> Option<Line> {
        let Connections { idle, shared } = &mut *self.0.lock();
        while let Some(at) = idle.iter().rposition(|idle| idle.origin == *origin) {
            let mut idle = idle.remove(at);
            if idle.is_usable() {
                return Some(Line::Own(idle.connection));
            }
        }
        let mut shared = shared.iter_mut().filter(|(own, _)| own == origin);
        let (_, connection) = shared.find(|(_, it)| it.is_usable() && it.has_room())?;
        Some(Line::Shared(connection.seat()))
    }

    /// In the version of HTTP that the provider chooses.
    pub(super) async fn open(&self, origin: &Origin, url: Uri) -> Result<Line, Failure> {
        let stream = origin.connector.connect(url).await?;
        if !stream.is_http2() {
            let (reader, writer) = split(TokioIo::new(stream));
            return Ok(Line::Own(Connection { reader, writer }));
        }
        let mut connection = Multiplexed::open(stream).await?;
        let seat = connection.seat();
        self.0.lock().shared.push((origin.clone(), connection));
        Ok(Line::Shared(seat))
    }

    pub(super) fn put(&self, origin: Origin, connection: Connection) {
        let idle = &mut self.0.lock().idle;
        if idle.len() == MAX_IDLE {
            idle.remove(0);
        }
        idle.push(Idle { origin, connection, since: Instant::now() });
    }

    pub async fn keep_closing_unused(self) {
        loop {
            sleep(IDLE_TIMEOUT / 2).await;
            let Connections { idle, shared } = &mut *self.0.lock();
            idle.retain_mut(Idle::is_usable);
            shared.retain(|(_, connection)| connection.is_usable());
        }
    }
}
