//! A connection that many requests share, on hyper's HTTP/2.
//!
//! hyper's own pool keeps one such connection to a host, and makes a request wait when that one is
//! full. An agent's request must not wait, so our pool opens another.

use std::{
    future::poll_fn,
    pin::Pin,
    sync::{Arc, Weak},
    time::Duration,
};

use axum::{body::Body, extract::Request, response::Response};
use http_body_util::BodyExt;
use hyper::client::conn::http2::{Builder, Connection, SendRequest};
use hyper_util::rt::{TokioExecutor, TokioTimer};
use parking_lot::Mutex;
use runtime::client::{Failure, IDLE_TIMEOUT, Stream};
use tokio::time::Instant;

/// However many the provider allows. If a connection breaks, all of its streams do.
const MAX_STREAMS: usize = 100;
/// Servers close a connection after about 1,000, and refuse the requests that are then on their way.
const MAX_REQUESTS: u32 = 500;
/// The most of a reply that is held for an agent that does not read. It is the protocol's default.
const STREAM_WINDOW_BYTES: u32 = 65_535;
/// Room for every stream's, so that an agent that does not read holds up no other.
const CONNECTION_WINDOW_BYTES: u32 = 4 * MAX_STREAMS as u32 * STREAM_WINDOW_BYTES;
/// A silent connection is asked after this long, and dropped after as long again. Otherwise an
/// agent's retries would all join a connection that a change of network has cut.
const PING_AFTER: Duration = Duration::from_secs(30);

pub(super) struct Multiplexed {
    sender: SendRequest<Body>,
    connection: Weak<Mutex<Connection<Stream, Body, TokioExecutor>>>,
    /// Each request holds a clone until its reply has ended.
    seats: Arc<()>,
    requests: u32,
    last_used: Instant,
}

/// The right to send one request on a connection.
pub(super) struct Seat {
    sender: SendRequest<Body>,
    _taken: Arc<()>,
}

pub(super) enum Unanswered {
    /// The connection had closed, and none of the request was sent.
    Unsent(Box<Request>),
    Failed(Failure),
}

impl Multiplexed {
    pub async fn open(stream: Stream) -> Result<Self, Failure> {
        let (sender, connection) = Builder::new(TokioExecutor::new())
            .timer(TokioTimer::new())
            .initial_max_send_streams(1)
            .initial_stream_window_size(STREAM_WINDOW_BYTES)
            .initial_connection_window_size(CONNECTION_WINDOW_BYTES)
            .max_header_list_size(super::MAX_HEAD_BYTES as u32)
            .keep_alive_interval(PING_AFTER)
            .keep_alive_timeout(PING_AFTER)
            .handshake(stream)
            .await?;
        let driven = Arc::new(Mutex::new(connection));
        let connection = Arc::downgrade(&driven);
        tokio::spawn(poll_fn(move |context| Pin::new(&mut *driven.lock()).poll(context)));
        Ok(Self {
            sender,
            connection,
            seats: Arc::default(),
            requests: 0,
            last_used: Instant::now(),
        })
    }

    /// One that is not may be dropped, and its streams go on to their ends.
    pub fn is_usable(&self) -> bool {
        let is_fresh = self.streams() > 0 || self.last_used.elapsed() < IDLE_TIMEOUT;
        is_fresh && self.requests < MAX_REQUESTS && !self.sender.is_closed()
    }

    pub fn has_room(&self) -> bool {
        let allowed =
            self.connection.upgrade().map_or(0, |it| it.lock().current_max_send_streams());
        self.streams() < allowed.min(MAX_STREAMS)
    }

    pub fn seat(&mut self) -> Seat {
        (self.requests, self.last_used) = (self.requests + 1, Instant::now());
        Seat { sender: self.sender.clone(), _taken: self.seats.clone() }
    }

    fn streams(&self) -> usize {
        Arc::strong_count(&self.seats) - 1
    }
}

impl Seat {
    pub async fn send(mut self, request: Request) -> Result<Response, Unanswered> {
        match self.sender.try_send_request(request).await {
            Ok(reply) => Ok(reply.map(|body| Body::new(body.inspect_frame(move |_| _ = &self)))),
            Err(mut error) => Err(match error.take_message() {
                Some(request) => Unanswered::Unsent(Box::new(request)),
                None => Unanswered::Failed(error.into_error().into()),
            }),
        }
    }
}
