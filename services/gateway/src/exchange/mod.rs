//! One request to a provider and its reply, on the task that serves the agent.
//!
//! HTTP/2 is hyper's. HTTP/1.1 is ours, because hyper's client keeps a task, a channel and two buffers
//! for each connection, and 5,000 streams then pass 300 MB. Here a stream that waits holds no buffer.

mod http2;
mod pool;
mod reply;
mod upload;

use std::pin::pin;

use axum::{body::Body, extract::Request, response::Response};
use futures_util::future::{Either, select};
use http::request::Parts;
use runtime::client::{Connector, Failure};
use tokio_util::task::AbortOnDropHandle;

pub(crate) use self::pool::Pool;
use self::{
    http2::Unanswered,
    pool::{Connection, Line, Origin},
    reply::Upload,
};

/// Of a reply's headers, or of one line between its chunks.
const MAX_HEAD_BYTES: usize = 400 * 1024;

/// Nothing is sent twice, since the provider may have begun on it.
pub(crate) async fn send(
    pool: &Pool,
    connector: &Connector,
    mut head: Parts,
    mut body: Body,
) -> Result<Response, Failure> {
    let origin = Origin::of(connector, &head.uri);
    let mut pooled = pool.take(&origin);
    loop {
        let is_new = pooled.is_none();
        let line = match pooled.take() {
            Some(line) => line,
            None => Box::pin(pool.open(&origin, head.uri.clone())).await?,
        };
        let seat = match line {
            Line::Own(connection) => return over_http1(pool, origin, connection, head, body).await,
            Line::Shared(seat) => seat,
        };
        match Box::pin(seat.send(Request::from_parts(head, body))).await {
            Ok(reply) => return Ok(reply),
            Err(Unanswered::Failed(failure)) => return Err(failure),
            Err(Unanswered::Unsent(_)) if is_new => return Err(reply::CUT_OFF.into()),
            Err(Unanswered::Unsent(request)) => (head, body) = request.into_parts(),
        }
    }
}

async fn over_http1(
    pool: &Pool,
    origin: Origin,
    Connection { reader, writer }: Connection,
    mut head: Parts,
    body: Body,
) -> Result<Response, Failure> {
    let is_to_proxy = origin.connector.forwards(&head.uri, &mut head.headers);
    let method = head.method.clone();
    let (uploading, answering) = (
        Box::pin(upload::write(writer, head, body, is_to_proxy)),
        pin!(reply::read_head(reader, method)),
    );
    let (answer, upload) = match select(uploading, answering).await {
        Either::Left((writer, answering)) => {
            let upload = writer?.map_or(Upload::Spent, |writer| Upload::Done(writer, origin));
            (answering.await?, upload)
        }
        Either::Right((answer, uploading)) => {
            let answer = answer?;
            (answer, Upload::Overtaken(AbortOnDropHandle::new(tokio::spawn(uploading))))
        }
    };
    Ok(answer.into_reply(upload, pool))
}
