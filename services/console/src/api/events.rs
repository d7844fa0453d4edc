//! Streams of the changes to managed chats. Any replica may have made one, so each stream looks in
//! the store.

use std::{collections::HashMap, convert::Infallible, time::Duration};

use async_stream::stream;
use axum::{
    extract::Query,
    http::{HeaderMap, StatusCode},
    response::{
        IntoResponse, Response, Sse,
        sse::{Event, KeepAlive},
    },
};
use capsule::BranchBinding;
use runtime::sql::now_ms;
use store::{ChatAt, Scope, Store};
use tokio::{
    sync::Semaphore,
    time::{Instant, sleep},
};

use crate::{
    desk::Desk,
    facts::events,
    fault::Fault,
    views::{CompactionEvent, Following, FollowingAll, MAX_STREAM_SECONDS},
};

const MAX_STREAMS: usize = 1024;
const LOOK_EVERY: Duration = Duration::from_millis(200);
/// A change is listed just after it is made, and by its own replica's clock.
const MAX_LATE_MS: i64 = 5000;
/// How far back a stream of many chats goes.
const MAX_RESUMED_MS: i64 = 15 * 60 * 1000;

static STREAMS: Semaphore = Semaphore::const_new(MAX_STREAMS);

pub(super) async fn of_branch(
    desk: Desk,
    Query(Following { after, seconds }): Query<Following>,
    headers: HeaderMap,
    at: ChatAt,
) -> Result<Response, Fault> {
    let after = last_id(&headers)?.or(after).unwrap_or(0);
    follow(desk, Feed::One { at, after }, seconds).await
}

pub(super) async fn of_all(
    desk: Desk,
    Query(FollowingAll { tenant, principal, seconds }): Query<FollowingAll>,
    headers: HeaderMap,
) -> Result<Response, Fault> {
    let resumed = last_id::<i64>(&headers)?.map(|id| id.saturating_sub(MAX_LATE_MS));
    let since_ms = resumed.map_or(now_ms(), |at| at.clamp(now_ms() - MAX_RESUMED_MS, now_ms()));
    let (store, scope) = (desk.store.clone(), desk.scope(tenant, principal)?);
    follow(desk, Feed::All(All { store, scope, since_ms, told: HashMap::new() }), seconds).await
}

fn last_id<T: std::str::FromStr>(headers: &HeaderMap) -> Result<Option<T>, Fault> {
    let refused = || Fault::refused("Last-Event-ID: send an id of this stream");
    let sent = headers.get("last-event-id").filter(|id| !id.is_empty());
    sent.map(|id| id.to_str().ok().and_then(|id| id.parse().ok()).ok_or_else(refused)).transpose()
}

/// It ends when its time is up, so that its key is checked again, and when the store fails.
async fn follow(desk: Desk, mut feed: Feed, seconds: Option<u32>) -> Result<Response, Fault> {
    let seconds = seconds.unwrap_or(MAX_STREAM_SECONDS);
    if seconds > MAX_STREAM_SECONDS {
        let why = format!("seconds: must be at most {MAX_STREAM_SECONDS}");
        return Err(Fault::refused(why));
    }
    let slot = STREAMS.try_acquire().map_err(|_| {
        let why = format!("{MAX_STREAMS} streams are open here; follow many chats with one");
        Fault::new(StatusCode::SERVICE_UNAVAILABLE, why)
    })?;
    let (until, mut news) =
        (Instant::now() + Duration::from_secs(seconds.into()), feed.news().await?);
    let events = stream! {
        let _slot = slot;
        loop {
            for event in news {
                yield Ok::<_, Infallible>(event);
            }
            if Instant::now() >= until || desk.console.tasks.stopping.is_cancelled() {
                break;
            }
            sleep(LOOK_EVERY).await;
            let Ok(more) = feed.news().await else { break };
            news = more;
        }
    };
    Ok(([("x-accel-buffering", "no")], Sse::new(events).keep_alive(KeepAlive::default()))
        .into_response())
}

enum Feed {
    One { at: ChatAt, after: u32 },
    All(All),
}

struct All {
    store: Store,
    scope: Scope,
    since_ms: i64,
    /// For each chat that has changed since then: when it was listed, and its last `seq` told.
    told: HashMap<BranchBinding, (i64, u32)>,
}

impl Feed {
    /// The id of one chat's event is its `seq`. Among many, it is its time.
    async fn news(&mut self) -> Result<Vec<Event>, store::Error> {
        let sent = |id: i64, event: &CompactionEvent| {
            Event::default().id(id.to_string()).json_data(event).expect("every key is a string")
        };
        match self {
            Self::One { at, after } => {
                let mut news = events(&at.owner, at.binding, &at.load().await?);
                news.retain(|event| event.seq > *after);
                *after = news.last().map_or(*after, |last| last.seq);
                Ok(news.iter().map(|event| sent(event.seq.into(), event)).collect())
            }
            Self::All(all) => {
                Ok(all.news().await?.iter().map(|it| sent(it.at.timestamp_millis(), it)).collect())
            }
        }
    }
}

impl All {
    async fn news(&mut self) -> Result<Vec<CompactionEvent>, store::Error> {
        let (mut news, looked_at) = (Vec::new(), now_ms());
        for (listed, branch) in self.store.changed_chats(&self.scope, self.since_ms).await? {
            let (was_listed, told) = self.told.get(&branch).copied().unwrap_or_default();
            // Two changes can share a millisecond.
            if listed == was_listed && listed < looked_at - 1000 {
                continue;
            }
            let card = self.store.card(branch).await?.filter(|card| self.scope.has(&card.owner));
            let Some((chat, owner)) = card.and_then(|card| Some((card.chat?, card.owner))) else {
                continue;
            };
            let is_new =
                |it: &CompactionEvent| it.seq > told && it.at.timestamp_millis() >= self.since_ms;
            news.extend(events(&owner, branch, &chat).into_iter().filter(is_new));
            self.told.insert(branch, (listed, chat.seq()));
        }
        self.since_ms = self.since_ms.max(looked_at - MAX_LATE_MS);
        // A change that was told before it was listed must not be told again.
        self.told.retain(|_, (listed, _)| *listed >= self.since_ms - MAX_LATE_MS);
        Ok(news)
    }
}
