//! What the model tier is shown, when it is called, and which model it calls.

use axum::{
    Json,
    http::{Request, StatusCode},
    response::IntoResponse,
};
use rig::{Kind, route};
use scripted::{
    Agent, Seen, Session, send,
    story::{self, RULE, UNDERSTOOD},
};
use serde_json::json;

use crate::{
    scene::assert_says,
    stage::{Stage, WAITS, extracting, session},
};

const INHERIT: &str = "inherit = [{ model = 'large-*', price = { input = '3', output = '15' } }]\n";

fn inheriting(protocol: &str) -> String {
    format!("{WAITS}extractor.enabled = true\n{}{INHERIT}", route("small", protocol, "{provider}"))
}

#[tokio::test]
async fn a_window_of_chores_makes_no_call() {
    let stage = Stage::fleet(WAITS, story::provide).await;
    let mut session = Session::new(Agent::ClaudeCode, "s");
    for chore in ["Run the tests.", "Commit it.", "ok, thanks", "Go on."] {
        session.user(chore).assistant("Done.");
    }
    assert_eq!(stage.compact(&mut session).await, "");
    assert!(stage.compact(session.user(UNDERSTOOD)).await.contains(UNDERSTOOD));
    assert_eq!((stage.jobs_drain().await, stage.provider.extractions().len()), (1, 1));
    stage.gateway().counts_up_to("gate", "skipped", 1).await.unwrap();
}

#[tokio::test]
async fn a_prompt_holds_only_what_is_new_and_stays_within_its_bound() {
    let stage = Stage::fleet(WAITS, story::provide).await;
    let mut session = Session::new(Agent::ClaudeCode, "s");
    for number in 0..3000 {
        session.user(&format!("Print the contents of report_{number}.txt."));
    }
    assert!(stage.compact(session.user(RULE)).await.contains(RULE));
    stage.compact(session.user(UNDERSTOOD)).await;
    let [large, small] = &stage.provider.extractions()[..] else { panic!("two calls") };
    assert!(large.mentions("report_"));
    assert!(large.body.len() < 12_000 * 4);
    assert!(!small.mentions("report_"));
    assert!(small.mentions(RULE));
    assert!(small.json()["max_completion_tokens"] == 2000);
    stage.gateway().counts_up_to("source_sentences", "local_only", 2500).await.unwrap();
}

#[tokio::test]
async fn a_route_inherits_only_the_models_that_it_lists_at_their_own_price() {
    let stage = Stage::new(Kind::Fleet, &inheriting("openai-chat"), story::provide).await;
    for model in ["large-2", "other", "large-2/../x?y"] {
        let mut session = session(model);
        session.fields = json!({ "model": model });
        stage.compact(&mut session).await;
    }
    let legs = stage.settled_legs(3).await.unwrap();
    let billed: Vec<_> =
        legs.iter().map(|leg| (leg.model.as_str(), leg.cost.as_deref().unwrap())).collect();
    assert_eq!(
        billed,
        [("large-2", "0.0048"), ("small-model", "0.000228"), ("small-model", "0.000228")]
    );
    let called = stage.provider.extractions().into_iter().map(|call| call.json()["model"].clone());
    assert_eq!(called.collect::<Vec<_>>(), ["large-2", "small-model", "small-model"]);
}

#[tokio::test]
async fn geminis_model_is_inherited_from_one_path_to_the_other() {
    let stage = Stage::new(Kind::Embedded, &inheriting("gemini"), story::provide).await;
    let said = |role, text| json!({ "role": role, "parts": [{ "text": text }] });
    let body = json!({
        "systemInstruction": said("user", "You are responsible for distilling chat history."),
        "contents": [
            said("user", "<session_context></session_context>"),
            said("user", UNDERSTOOD),
            said("model", "Noted."),
            said("user", "Write a <state_snapshot>."),
        ],
    });
    let request = Request::post(format!("{}/v1beta/models/large-2:generateContent", stage.url()));
    send((request.header("user-agent", "GeminiCLI/1"), body.to_string())).await.unwrap();
    let leg = stage.settled_legs(1).await.unwrap().remove(0);
    assert_eq!((leg.model.as_str(), leg.cost.as_deref()), ("large-2", Some("0.0048")));
    assert_eq!(stage.provider.extractions()[0].target, "/v1/models/large-2:generateContent");
}

#[tokio::test]
async fn the_operators_patterns_are_redacted_in_the_block_the_store_and_the_prompt() {
    let patterns = r"continuity.redact = ['ACME-\d{6}', 'badge (?P<secret>\w+)']";
    let stage =
        Stage::new(Kind::Fleet, &extracting(&format!("{WAITS}{patterns}\n")), story::provide).await;
    let mut session = Session::new(Agent::ClaudeCode, "s");
    session.user("Always sign in as ACME-123456 with badge zebra.");
    session.tool(
        "TodoWrite",
        json!({ "todos": [{ "content": "Rotate ACME-123456", "status": "pending" }] }),
        "Saved.",
    );
    let block = stage.compact(session.assistant("Should ACME-123456 always be the default?")).await;
    assert!(block.contains("Always sign in as [redacted] with badge [redacted]."), "{block}");
    let stored = serde_json::to_string(&stage.stored(&block).await).unwrap();
    let prompt = stage.provider.extractions()[0].json().to_string();
    for text in [block, stored, prompt] {
        assert!(!text.contains("123456"), "{text}");
        assert!(!text.contains("zebra"), "{text}");
    }
}

#[tokio::test]
async fn a_choice_is_resolved_across_a_boundary_on_another_replica() {
    let mut stage = Stage::fleet(WAITS, story::provide).await;
    let options = "Two options:\n1. Local disk\n2. S3 with presigned URLs\nWhich one?";
    let mut session = Session::new(Agent::ClaudeCode, "s");
    let first =
        stage.compact(session.user("How should we store uploads?").assistant(options)).await;
    assert!(!first.is_empty(), "{first}");
    assert!(!first.contains("S3"), "{first}");
    let second = session
        .user("go with 2")
        .compact(&stage.deployment.add("gateway").unwrap().url)
        .await
        .unwrap();
    assert!(second.contains("- S3 with presigned URLs — the user chose this: go with 2"));
    assert!(!second.contains("disk"));
    assert!(stage.provider.extractions().last().unwrap().mentions("1. Local disk"));
}

#[tokio::test]
async fn a_route_changes_its_body_and_is_admitted_for_the_limit_that_it_sends() {
    let changes = "omit = ['max_completion_tokens']\n\
        body = { max_tokens = 90000, temperature = 0.2, response_format = { type = 'json_object' } }\n";
    let stage = Stage::new(Kind::Embedded, &(extracting(WAITS) + changes), story::provide).await;
    assert!(stage.compact(&mut session("s")).await.contains(UNDERSTOOD));
    let mut sent = stage.provider.extractions()[0].json();
    sent["messages"].take();
    let format = json!({ "type": "json_object" });
    let expected = json!({ "model": "small-model", "messages": null, "max_tokens": 90000, "temperature": 0.2, "response_format": format });
    assert_eq!(sent, expected);

    // 2,000 tokens of output would fit this budget, and 90,000 do not.
    let toml = extracting(&format!("{WAITS}budget.daily = '0.02'\n")) + changes;
    let stage = Stage::new(Kind::Embedded, &toml, story::provide).await;
    assert!(stage.compact(&mut session("s")).await.contains(RULE));
    assert!(stage.provider.extractions().is_empty());
}

#[tokio::test(flavor = "multi_thread")]
async fn doctor_calls_each_route_once_books_the_calls_and_says_what_a_provider_refused() {
    let script = async |request: Seen| match request.json()["model"].as_str() {
        Some("refusing-model") => {
            let error = json!({ "code": "unsupported_parameter", "param": "max_completion_tokens", "message": RULE });
            (StatusCode::BAD_REQUEST, Json(json!({ "error": error }))).into_response()
        }
        Some("thinking-model") => {
            let choice = json!({ "finish_reason": "length", "message": { "content": "" } });
            let usage = json!({ "prompt_tokens": 1000, "completion_tokens": 2000 });
            Json(json!({ "choices": [choice], "usage": usage })).into_response()
        }
        _ => story::provide(request).await,
    };
    let routes = ["refusing", "thinking"].map(|name| route(name, "openai-chat", "{provider}"));
    for kind in [Kind::Embedded, Kind::Fleet] {
        let stage = Stage::new(kind, &(extracting("") + &routes.concat()), script).await;
        let output = stage.command("doctor").arg("--call").output().unwrap();
        let said = String::from_utf8(output.stdout).unwrap();
        let wanted = [
            "ok    call small",
            "status 400: unsupported_parameter in max_completion_tokens",
            "cut off by the limit",
        ];
        assert_says(&said, &wanted, &[RULE]);
        assert_eq!((output.status.code(), stage.provider.seen().len()), (Some(1), 3));
        let legs = stage.settled_legs(3).await.unwrap();
        assert_eq!(
            legs.iter().map(|leg| leg.cost.as_deref().unwrap()).collect::<Vec<_>>(),
            ["0.000228", "0", "0.00135"]
        );
    }
}
