//! The agents: each works through sessions, and writes down every request that it makes.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use axum::http::request::Builder;
use fastrand::Rng;
use scripted::{Agent, Api, Received, Session, block_in, send};
use serde_json::json;

use crate::fleet::{self, TENANTS};

/// A sentence with this in it holds a fact that only the model finds.
pub const UNDERSTOOD: &str = "didn't I say German?";
const MARKER: &str = "zq";
const WINDOWS: usize = 8;
/// Now and then an agent rests after a compaction, so that a whole fault falls before its next turn.
const RESTS_EVERY: usize = 20;
const REST: Duration = Duration::from_secs(7);
/// Far longer than any fault, so only a request that hangs reaches it.
const GIVE_UP: Duration = Duration::from_secs(60);

/// The load balancer in front of the gateways, which sends each request to either.
pub struct Front {
    urls: [String; 2],
    in_rotation: [AtomicBool; 2],
    is_closed: AtomicBool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Manner {
    /// The summary keeps its block, and the provider signs its thinking.
    Thinking,
    Keeps,
    /// The summary is opaque, so its window is pinned.
    Opaque,
    /// The agent cuts the block off, so its window is pinned.
    Cuts,
}

pub struct Story {
    /// Every marker of its own starts with this.
    pub name: String,
    pub tenant: &'static str,
    pub manner: Manner,
    pub windows: Vec<Window>,
}

#[derive(Default)]
pub struct Window {
    /// The marker of the rule that was typed in it.
    pub rule: String,
    pub requests: Vec<Exchange>,
    /// In the summary that closed it.
    pub block: Option<String>,
}

pub struct Exchange {
    pub trace: String,
    pub gateway: usize,
    pub is_compaction: bool,
    pub started: Instant,
    pub ended: Instant,
    pub failure: Option<String>,
}

impl Front {
    pub fn new(urls: [String; 2]) -> Self {
        Self { urls, in_rotation: [true.into(), true.into()], is_closed: false.into() }
    }

    pub fn rotate(&self, gateway: usize, is_in: bool) {
        self.in_rotation[gateway].store(is_in, Relaxed);
    }

    pub fn close(&self) {
        self.is_closed.store(true, Relaxed);
    }

    /// Sends it again until it is answered, as agents do.
    async fn ask(
        &self,
        rng: &mut Rng,
        (window, is_compaction): (&mut Window, bool),
        request: impl Fn(&str) -> (Builder, Vec<u8>),
    ) -> Option<Received> {
        for _ in 0..100 {
            let first = rng.usize(..2);
            let gateway = if self.in_rotation[first].load(Relaxed) { first } else { 1 - first };
            let (trace, (head, body)) =
                (format!("{:032x}", rng.u128(1..)), request(&self.urls[gateway]));
            let head = head.header("traceparent", format!("00-{trace}-00000000000000a1-01"));
            let started = Instant::now();
            let reply = tokio::time::timeout(GIVE_UP, send((head, body)))
                .await
                .unwrap_or_else(|late| Err(late.into()));
            let failure = match &reply {
                Ok(reply) if reply.status == 200 => None,
                Ok(reply) => {
                    Some(format!("{}: {}", reply.status, String::from_utf8_lossy(&reply.body)))
                }
                Err(error) => Some(format!("{error:#}")),
            };
            let is_answered = failure.is_none();
            window.requests.push(Exchange {
                trace,
                gateway,
                is_compaction,
                started,
                ended: Instant::now(),
                failure,
            });
            if is_answered {
                return reply.ok();
            }
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
        None
    }
}

/// The words in `text` that name a session and one of its windows.
pub fn markers(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| word.starts_with(MARKER))
}

/// Two agents share each session id, in different tenants.
pub async fn work(
    front: Arc<Front>,
    seed: u64,
    number: usize,
    compactions: Arc<AtomicUsize>,
) -> Vec<Story> {
    let (mut rng, mut stories) = (Rng::with_seed(seed << 16 | number as u64), Vec::new());
    while !front.is_closed.load(Relaxed) {
        let (nth, tenant) = (stories.len(), TENANTS[number % 2]);
        let manner =
            [Manner::Thinking, Manner::Opaque, Manner::Keeps, Manner::Cuts][(number / 2 + nth) % 4];
        let agent = match manner {
            Manner::Thinking | Manner::Cuts => Agent::ClaudeCode,
            Manner::Keeps | Manner::Opaque => Agent::Codex(Api::Responses),
        };
        let mut session = Session::new(agent, &format!("{}-{nth}", number / 2));
        session.headers.push(("x-carryover-key", fleet::key_of(tenant)));
        if manner == Manner::Thinking {
            session.fields["thinking"] = json!({ "type": "enabled" });
        }
        let mut story =
            Story { name: format!("{MARKER}{number}s{nth}w"), tenant, manner, windows: Vec::new() };
        while story.windows.len() < WINDOWS && !front.is_closed.load(Relaxed) {
            let rule = format!("{}{}", story.name, story.windows.len());
            let window = story.windows.push_mut(Window { rule, ..Window::default() });
            if play(&front, &mut rng, manner, &mut session, window).await.is_none() {
                break;
            }
            compactions.fetch_add(1, Relaxed);
            if rng.usize(..RESTS_EVERY) == 0 {
                tokio::time::sleep(REST).await;
            }
        }
        stories.push(story);
    }
    stories
}

async fn play(
    front: &Front,
    rng: &mut Rng,
    manner: Manner,
    session: &mut Session,
    window: &mut Window,
) -> Option<()> {
    let rule = &window.rule;
    let typed = format!("Never edit anything under {rule}/. Wrong again at {rule}x, {UNDERSTOOD}");
    for typed in [&typed[..], "Go on."] {
        session.user(typed);
        let reply = front.ask(rng, (window, false), |url| session.turn(url)).await?;
        session.history.extend(reply.output());
        tokio::time::sleep(Duration::from_millis(rng.u64(20..200))).await;
    }
    // Codex keeps what was typed, which would hide a rule that the block had lost.
    session.typed.clear();
    if manner == Manner::Opaque {
        session.history.push(json!({ "type": "compaction_trigger" }));
        session.history = front.ask(rng, (window, true), |url| session.turn(url)).await?.output();
        return Some(());
    }
    let summary = front.ask(rng, (window, true), |url| session.compaction(url)).await?.text();
    window.block = block_in(&summary).map(str::to_owned);
    let cut = window.block.as_deref().filter(|_| manner == Manner::Cuts);
    session.resume_from(&cut.map_or(summary.clone(), |block| summary.replace(block, "")));
    Some(())
}
