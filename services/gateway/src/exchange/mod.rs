//! One request to a provider and its reply, on the task that serves the agent.
//!
//! hyper's client keeps a task, a channel and two buffers for each connection, which is most of what
//! an open stream would cost. Here a stream that waits holds its socket and no buffer.

mod pool;
mod reply;
mod upload;

use std::pin::pin;

use axum::{body::Body, response::Response};
use futures_util::future::{Either, select};
use http::request::Parts;
use runtime::client::Failure;
use tokio_util::task::AbortOnDropHandle;

pub(crate) use self::pool::Pool;
use self::{
    pool::{Connection, Origin},
    reply::Upload,
};

/// Nothing is sent twice, since the provider may have begun on it.
pub(crate) async fn send(pool: &Pool, head: Parts, body: Body) -> Result<Response, Failure> {
    let (origin, method) = (Origin::of(&head.uri), head.method.clone());
    let Connection { reader, writer } = match pool.take(&origin) {
        Some(connection) => connection,
        None => Box::pin(Connection::open(head.uri.clone())).await?,
    };
    let (uploading, answering) =
        (Box::pin(upload::write(writer, head, body)), pin!(reply::read_head(reader, method)));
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
