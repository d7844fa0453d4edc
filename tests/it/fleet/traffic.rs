//! What a gateway asks of Redis, as Redis itself reports it.

use futures_util::{StreamExt, future::ready, stream::BoxStream};
use scripted::{Agent, Session, send, story};
use tokio::time::timeout;

use crate::stage::{Stage, WAITS, session};

/// Gateways and workers read these keys on a timer, whether or not there is a turn.
const POLLED: [&str; 3] = [":erasures:count", ":flags:count", ":tasks:due"];
/// These only go along with another command.
const INCIDENTAL: [&str; 4] = ["MULTI", "EXEC", "PEXPIRE", "ZREMRANGEBYSCORE"];

/// A replica reads a branch's note, and what was erased from its window, only when it has no copy.
const READS: [&str; 2] = ["HMGET note", "HMGET window"];
/// The note is one CAS. The window's figures go to the branch, and the branch to its three lists.
const WRITES: [&str; 5] = ["EVALSHA note", "HSET branch", "ZADD list", "ZADD list", "ZADD list"];

/// The lines of Redis's `MONITOR`, such as `1.5 [0 127.0.0.1:4000] "HMGET" "carryover:1:{…}:note:…"`.
struct Monitor(BoxStream<'static, String>);

impl Monitor {
    async fn start(stage: &Stage) -> Self {
        let client = redis::Client::open(&*stage.redis.as_ref().unwrap().url).unwrap();
        Self(client.get_async_monitor().await.unwrap().into_on_message().boxed())
    }

    async fn skip_past(&mut self, text: &str) {
        let found = (&mut self.0).any(|line| ready(line.contains(text)));
        assert_eq!(timeout(rig::PATIENCE, found).await, Ok(true), "{text} never came");
    }

    /// The next commands are these, in any order.
    async fn expect(&mut self, mut expected: Vec<&str>) {
        let commands = (&mut self.0).filter_map(|line| ready(command_in(&line)));
        let commands = commands.take(expected.len()).take_until(tokio::time::sleep(rig::PATIENCE));
        let mut commands: Vec<_> = commands.collect().await;
        commands.sort();
        expected.sort();
        assert_eq!(commands, expected);
    }
}

/// A client's command, with the kind of its first key.
fn command_in(line: &str) -> Option<String> {
    let (client, command) = line.split_once("] \"").unwrap();
    let name = command.split('"').next().unwrap();
    let kind = command.split_once("}:").and_then(|(_, key)| key.split([':', '"']).next());
    let is_polled = POLLED.iter().any(|key| command.contains(key));
    (!client.ends_with("lua") && !is_polled && !INCIDENTAL.contains(&name))
        .then(|| format!("{name} {}", kind.unwrap_or_default()))
}

#[tokio::test]
async fn an_ordinary_turn_goes_to_the_store_only_with_what_changed() {
    let stage = Stage::fleet(WAITS, story::provide).await;
    let mut monitor = Monitor::start(&stage).await;
    let mut compacted = session("compacted");
    stage.compact(&mut compacted).await;
    // A compaction's last write comes after its reply.
    monitor.skip_past("\"tally\"").await;
    let first_turn = [&READS[..], &WRITES].concat();
    for mut session in [compacted, Session::new(Agent::ClaudeCode, "new")] {
        for (typed, expected) in [("Always lint.", &first_turn[..]), ("Never push.", &WRITES)] {
            send(session.user(typed).turn(stage.url())).await.unwrap();
            monitor.expect(expected.to_vec()).await;
            session.assistant("Done.");
        }
        // A tool's result changes nothing. Any command for it would show among the next turn's.
        session.tool("Read", serde_json::json!({}), "A file");
        send(session.turn(stage.url())).await.unwrap();
    }
    send(Session::new(Agent::ClaudeCode, "last").user("Hi").turn(stage.url())).await.unwrap();
    monitor.expect(first_turn).await;
}
