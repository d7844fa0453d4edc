//! Takes down a turn's reply as it goes by, over HTTP or a socket.

use async_stream::stream;
use axum::{body::Body, response::Response};
use bytes::Bytes;
use futures_util::StreamExt;
use http::header::CONTENT_LENGTH;
use wire::Recorder;

use super::Turn;
use crate::{
    body::{self, MAX_INSPECTED_BYTES},
    continuity::Stage,
    metrics::UNINSPECTED,
    room::Space,
};

impl Turn {
    /// The same reply, chunk for chunk.
    pub(in crate::continuity) fn tap(self: Box<Self>, reply: Response) -> Response {
        let mut decoder = body::decoder(reply.headers(), &self.managed.watched.quota);
        let length = reply.headers().get(CONTENT_LENGTH).and_then(|it| it.to_str().ok());
        let mut left = length.and_then(|length| length.parse::<usize>().ok());
        reply.map(|body| {
            let (mut chunks, mut turn) = (body.into_data_stream(), Some(self));
            Body::from_stream(stream! {
                while let Some(next) = chunks.next().await {
                    turn.iter_mut().for_each(|open| open.is_answered = next.is_ok());
                    if let (Ok(chunk), Some(mut open)) = (&next, turn.take()) {
                        open.record(|recorder| {
                            match decoder.as_mut().ok()? {
                                Some(decoder) => recorder.see(&decoder.decode(chunk).ok()?),
                                None => recorder.see(chunk),
                            }
                            Some(())
                        });
                        left = left.map(|left| left.saturating_sub(chunk.len()));
                        match left == Some(0) || open.recorder.as_ref().is_some_and(Recorder::is_over) {
                            true => open.finish().await,
                            false => turn = Some(open),
                        }
                    }
                    yield next;
                }
                if let Some(open) = turn {
                    open.finish().await;
                }
            })
        })
    }

    pub fn see_message(&mut self, message: &Bytes) {
        self.is_answered = true;
        self.record(|recorder| {
            recorder.see_message(message);
            Some(())
        });
    }

    fn record(&mut self, see: impl FnOnce(&mut Recorder) -> Option<()>) {
        let Self { managed, recorder, share, .. } = self;
        recorder.take_if(|recorder| {
            let is_seen = managed.continuity().guard(Stage::Release, || see(recorder)).flatten();
            if recorder.bytes() > MAX_INSPECTED_BYTES {
                UNINSPECTED.count("too_large");
                return true;
            }
            is_seen.is_none() || !share.resize(recorder.bytes())
        });
    }
}
