//! Sends sessions' turns, at a rate or as fast as they are answered.

use std::{
    collections::VecDeque,
    time::{Duration, Instant},
};

use anyhow::{Context, ensure};
use fastrand::Rng;
use futures_util::StreamExt;
use runtime::client::Client;
use tokio::task::JoinSet;

use super::session::Session;

#[derive(Clone, Copy)]
pub enum Pace {
    /// Turns come at random times, at this rate a second, whether or not earlier ones have ended.
    Open(f64),
    /// This many are always under way.
    Closed(usize),
}

#[derive(Default)]
pub struct Sent {
    /// From a request's start to the first byte of its reply's body.
    pub first_bytes: Vec<Duration>,
    pub bytes: usize,
    /// Turns that came due while every session was waiting, which is what bounds an open loop.
    pub held_back: usize,
}

/// Gives each session `turns` more, taking them in rotation.
pub async fn drive(
    client: &Client,
    url: &str,
    sessions: &mut Vec<Session>,
    (turns, pace): (usize, Pace),
    sent: &mut Sent,
) -> anyhow::Result<()> {
    let mut idle: VecDeque<_> = sessions.drain(..).map(|session| (session, turns)).collect();
    let (mut running, mut rng, mut due) = (JoinSet::new(), Rng::with_seed(1), Instant::now());
    for _ in 0..idle.len() * turns {
        let most = match pace {
            Pace::Open(rate) => {
                due += Duration::from_secs_f64(-(1.0 - rng.f64()).ln() / rate);
                tokio::time::sleep_until(due.into()).await;
                usize::MAX
            }
            Pace::Closed(most) => most,
        };
        let (mut session, left) = loop {
            let must_wait = idle.is_empty() || running.len() >= most;
            let ended = match running.try_join_next() {
                None if must_wait => {
                    sent.held_back += usize::from(matches!(pace, Pace::Open(_)));
                    running.join_next().await
                }
                ended => ended,
            };
            let Some(ended) = ended else { break idle.pop_front().context("no session is left")? };
            let (session, left, first_byte): (Session, usize, Duration) = ended??;
            sent.first_bytes.push(first_byte);
            if left > 0 { idle.push_back((session, left)) } else { sessions.push(session) }
        };
        let (client, (head, body)) = (client.clone(), session.request(url));
        sent.bytes += body.len();
        running.spawn(async move {
            let (request, started) = (head.body(body.into())?, Instant::now());
            let (head, body) = client.request(request).await?.into_parts();
            let mut body = axum::body::Body::new(body).into_data_stream();
            let (first, first_byte) =
                (body.next().await.context("an empty reply")??, started.elapsed());
            ensure!(head.status == 200, "{}: {}", head.status, String::from_utf8_lossy(&first));
            while body.next().await.transpose()?.is_some() {}
            session.grow();
            Ok((session, left - 1, first_byte))
        });
    }
    while let Some(ended) = running.join_next().await {
        let (session, _, first_byte) = ended??;
        sent.first_bytes.push(first_byte);
        sessions.push(session);
    }
    Ok(())
}
