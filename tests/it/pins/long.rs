//! Long sessions against the strict provider, on two replicas that keep being restarted.

use rig::{Kind, Output, Provider, Strict};
use scripted::{Agent, Reply, Session, send};
use serde_json::json;

use crate::{
    scene::{CODEX, Scene, assert_has},
    stage::{WAITS, extracting},
};

const WINDOWS: usize = 6;
const TURNS: usize = 4;
/// Where the two gateways are among the services.
const REPLICAS: [usize; 2] = [0, 3];

/// Four marks, which move as an agent's do.
fn marked(session: &Session) -> Session {
    let mut marked = session.clone();
    let mark = json!({ "type": "ephemeral" });
    marked.fields["system"] = json!(
        ["a", "b", "c"].map(|text| json!({ "type": "text", "text": text, "cache_control": mark }))
    );
    let last = &mut marked.history.last_mut().unwrap()["content"];
    *last = json!([{ "type": "text", "text": last, "cache_control": mark }]);
    marked
}

#[tokio::test]
async fn every_request_of_a_window_repeats_the_one_before_it() {
    let mut scene = Scene::new(
        Kind::Fleet,
        &extracting(&format!("{WAITS}continuity.pin_with_thinking = true\n")),
    )
    .await;
    scene.stage.deployment.add("gateway").unwrap();
    let mut requests = 0;
    for agent in [Agent::ClaudeCode, CODEX] {
        let (mut session, mut rules) = (Session::new(agent, "s"), Vec::new());
        if agent == Agent::ClaudeCode {
            session.fields = json!({ "thinking": { "type": "adaptive" }, "system": (["a", "b", "c"].map(|text| json!({ "type": "text", "text": text }))) });
        }
        for window in 0..WINDOWS {
            let (mut before, new_rule) = (Vec::new(), format!("Never edit folder{window}/."));
            for turn in 0..TURNS {
                requests += 1;
                if requests % 7 == 0 {
                    scene.stage.deployment.restart(REPLICAS[requests % 2]).unwrap();
                }
                session.user(if turn == 0 { &new_rule } else { "Go on." });
                let request =
                    if agent == Agent::ClaudeCode { marked(&session) } else { session.clone() };
                session.history.extend(scene.ask(REPLICAS[requests % 2], &request).await.output());
                if window > 0 {
                    assert_has(
                        &scene.carried(),
                        &rules.iter().map(String::as_str).collect::<Vec<_>>(),
                        &[],
                    );
                }
                let mut context = scene.strict.last_context();
                assert_eq!(
                    context[..before.len()],
                    before,
                    "{agent:?}, window {window}, turn {turn}"
                );
                // Its last message has the mark that moves.
                context.pop();
                before = context;
            }
            rules.push(new_rule);
            let replica = REPLICAS[window % 2];
            match window % 4 {
                0 => {
                    scene
                        .compact_opaquely(replica, &mut session, if agent == CODEX { 0 } else { 2 })
                        .await
                }
                1 => scene.compact_and_cut(replica, &mut session).await,
                2 => drop(session.compact(&scene.services[replica].url).await.unwrap()),
                _ => {
                    session.history =
                        vec![json!({ "role": "user", "content": unseen_summary(agent) })]
                }
            }
        }
    }
    assert_eq!(scene.strict.refusals(), [""; 0]);
    let legs = scene.settled_legs(2 * WINDOWS).await.unwrap();
    assert_eq!((legs.len(), scene.provider.extractions().len()), (2 * WINDOWS, 2 * WINDOWS));
}

fn unseen_summary(agent: Agent) -> &'static str {
    if agent == CODEX {
        "Another language model started to solve this, elsewhere."
    } else {
        "This session is being continued from one elsewhere."
    }
}

#[tokio::test]
async fn the_strict_provider_refuses_what_the_real_ones_do() {
    let strict = Strict::default();
    let memory = strict.clone();
    let provider = Provider::start(move |request| {
        std::future::ready(memory.answer(&request, Reply::text("Done."), true))
    })
    .await
    .unwrap();
    let output =
        async |session: &Session| send(session.turn(&provider.url)).await.unwrap().output();
    let mut thought = Session::new(Agent::ClaudeCode, "s");
    let reply = output(thought.user("Hi")).await;
    thought.history.extend(reply);
    output(thought.user("More")).await;
    thought.history[0]["content"] = "Hi there".into();
    output(&thought).await;

    let mut five = marked(Session::new(Agent::ClaudeCode, "s").user("Hi"));
    five.history.push(five.history[0].clone());
    output(&five).await;

    for (agent, altered) in
        [(CODEX, "/encrypted_content"), (Agent::ClaudeCode, "/content/0/content")]
    {
        let mut session = Session::new(agent, "s");
        session.fields["compaction"] = json!({});
        session.history = output(session.user("Hi")).await;
        output(&session).await;
        *session.history[0].pointer_mut(altered).unwrap() = "other".into();
        output(&session).await;
    }
    let expected = [
        "the prefix before a thinking block has changed",
        "more than four cache_control marks",
        "the compaction item was altered",
        "the compaction block was altered",
    ];
    assert_eq!(strict.refusals(), expected);
}
