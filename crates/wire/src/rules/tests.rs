use serde_json::json;

use super::table::RULES;
use crate::{
    Kind,
    sample::{Sample, chat, claude, codex, gemini, to},
};

/// A small change to a request, after which a rule must no longer hold.
type Miss = fn(Sample) -> Sample;

const CLASS: &str = "x-claude-code-request-class";
const METADATA: &str = "x-codex-turn-metadata";

fn last_text(sample: &mut Sample) -> String {
    let last = sample.messages.pop().unwrap();
    last["content"][0]["text"].as_str().or(last["parts"][0]["text"].as_str()).unwrap().into()
}

const NO_HEADER: Miss = |mut sample| {
    sample.headers.pop();
    sample
};
const EMPTY_HEADER: Miss = |mut sample| {
    sample.headers.last_mut().unwrap().1 = "";
    sample
};
const OTHER_CLIENT: Miss = |mut sample| {
    sample.headers = vec![("user-agent", "curl/8 (like pi/1 opencode/1 GeminiCLI QwenCode/1)")];
    sample
};
const SYSTEM_QUOTES_IT: Miss =
    |sample| Sample { system: format!("Be brief.\n{}", sample.system), ..sample };
const USER_SAYS_IT: Miss = |sample| sample.clone().system("").user(&sample.system);
const READ_FROM_A_FILE: Miss = |mut sample| {
    let prompt = last_text(&mut sample);
    sample.tool("read", json!({}), &prompt)
};
const ASKED_ABOUT: Miss = |mut sample| {
    let prompt = last_text(&mut sample);
    sample.user(&format!("What is this? {prompt}"))
};
const PLAIN_WORDS: Miss = |mut sample| {
    last_text(&mut sample);
    sample.user("Please summarize this conversation. Create a detailed summary of it.")
};
const GONE_ON: Miss = |sample| sample.assistant("No.").user("Go on.");
const HAS_TOOLS: Miss = |sample| sample.tools("todo_write");
const UNDECLARED: Miss = |sample| Sample { declared: Default::default(), ..sample };
const IN_A_CHAT: Miss = |mut sample| {
    sample.declared.chat = true;
    sample
};
const NO_FIELDS: Miss = |sample| Sample { fields: json!({}), ..sample };

const BY_HEADER: &[Miss] = &[NO_HEADER, EMPTY_HEADER];
const BY_SYSTEM: &[Miss] = &[SYSTEM_QUOTES_IT, USER_SAYS_IT];
const BY_PROMPT: &[Miss] = &[READ_FROM_A_FILE, ASKED_ABOUT, PLAIN_WORDS, GONE_ON];
const FLATTENED: &[Miss] = &[READ_FROM_A_FILE, PLAIN_WORDS, GONE_ON, HAS_TOOLS, SYSTEM_QUOTES_IT];

fn who() -> Vec<(&'static str, Sample, Vec<Miss>)> {
    let client = |name| chat().header("user-agent", name);
    let system = |text| chat().system(text).user("Hi");
    let qwen = || client("QwenCode/1");
    let opencode = || chat().header("x-opencode-session-id", "s");
    let mut subagent = chat();
    subagent.declared.subagent = true;
    vec![
        ("declared.subagent/1", subagent, vec![UNDECLARED]),
        ("claude-code.session/1", claude(), BY_HEADER.into()),
        ("codex.thread/1", codex(), BY_HEADER.into()),
        (
            "codex.metadata/1",
            to("/v1/responses")
                .field("client_metadata", json!({ METADATA: r#"{"thread_id":"t"}"# })),
            vec![NO_FIELDS],
        ),
        ("opencode.session/1", opencode(), BY_HEADER.into()),
        ("opencode.client/1", client("opencode/1"), vec![OTHER_CLIENT]),
        ("pi.client/1", client("pi/1 (linux)"), vec![OTHER_CLIENT]),
        ("gemini-cli.client/1", gemini(), vec![OTHER_CLIENT]),
        (
            "gemini-cli.vscode/1",
            Sample {
                headers: vec![("user-agent", "CloudCodeVSCode/1 (proxy_client=geminicli)")],
                ..gemini()
            },
            vec![OTHER_CLIENT],
        ),
        ("qwen-code.client/1", qwen(), vec![OTHER_CLIENT]),
        ("opencode.system/1", system("You are opencode, a tool."), BY_SYSTEM.into()),
        ("opencode.system-cased/1", system("You are OpenCode, a tool."), BY_SYSTEM.into()),
        (
            "opencode.summariser/1",
            system("You are a context summarization agent."),
            BY_SYSTEM.into(),
        ),
        ("pi.system/1", system("You work inside pi, a coding agent harness."), BY_SYSTEM.into()),
        ("pi.summariser/1", system("You are a context summarization assistant."), BY_SYSTEM.into()),
        (
            "gemini-cli.summariser/1",
            system("You are responsible for distilling chat history."),
            BY_SYSTEM.into(),
        ),
        ("qwen-code.system/1", system("You are Qwen Code."), BY_SYSTEM.into()),
        ("cline.system/1", system("You are Cline."), BY_SYSTEM.into()),
        ("cline.summariser/1", system("Summarize the provided coding session."), BY_SYSTEM.into()),
        (
            "aider.system/1",
            system("Act as an expert code analyst."),
            [BY_SYSTEM, &[HAS_TOOLS, IN_A_CHAT]].concat(),
        ),
        (
            "aider.summariser/1",
            system("Now summarize this partial conversation."),
            BY_SYSTEM.into(),
        ),
        (
            "claude-code.system/1",
            system("x: cc_version=2;").session(),
            [BY_SYSTEM, &[UNDECLARED]].concat(),
        ),
        (
            "claude-code.subagent/1",
            claude().header("x-claude-code-agent-id", "a"),
            BY_HEADER.into(),
        ),
        (
            "claude-code.subagent-system/1",
            claude().system("x: cc_is_subagent=true;"),
            BY_SYSTEM.into(),
        ),
        ("codex.subagent/1", codex().header("x-codex-parent-thread-id", "t0"), BY_HEADER.into()),
        (
            "codex.subagent-metadata/1",
            codex().header(METADATA, r#"{"parent_thread_id":"t0"}"#),
            vec![|_| codex().header(METADATA, r#"{"forked_from_thread_id":"t0"}"#)],
        ),
        ("opencode.subagent/1", opencode().header("x-parent-session-id", "p"), BY_HEADER.into()),
        (
            "gemini-cli.subagent/1",
            gemini().tools("complete_task"),
            vec![HAS_TOOLS, |_| gemini().user("complete_task")],
        ),
        (
            "qwen-code.subagent/1",
            qwen().system("You review.").tools("read"),
            vec![HAS_TOOLS, |sample| sample.system("You are Qwen Code")],
        ),
        (
            "aider.subagent-diff/1",
            system("Act as an expert developer who edits source code."),
            BY_SYSTEM.into(),
        ),
        (
            "aider.subagent-whole/1",
            system("Act as an expert developer and make changes to source code."),
            BY_SYSTEM.into(),
        ),
    ]
}

fn what() -> Vec<(&'static str, Sample, Vec<Miss>)> {
    let alone = |system, prompt| chat().system(system).user(prompt);
    let pi = |prompt| alone("You are a context summarization assistant.", prompt);
    let qwen = || chat().header("user-agent", "QwenCode/1");
    let qwen_turn = || qwen().system("You are Qwen Code").tools("read");
    let mut declared = chat().user("Sum up.");
    declared.declared.compaction = true;
    vec![
        (
            "responses.compact-path/1",
            to("/v1/responses/compact"),
            vec![|_| to("/compact/v1/responses")],
        ),
        (
            "responses.compact-trigger/1",
            codex().item(json!({ "type": "compaction_trigger" })),
            vec![GONE_ON, |_| codex().user("compaction_trigger")],
        ),
        (
            "anthropic.compact-field/1",
            to("/v1/messages").field("compaction", json!({ "type": "summarize" })),
            vec![|sample| sample.field("compaction", json!(null)), |sample| Sample {
                path: "/v1/responses",
                ..sample
            }],
        ),
        ("declared.compaction/1", declared, vec![UNDECLARED]),
        (
            "claude-code.compaction-class/1",
            claude().header(CLASS, "compaction").user("Any words"),
            vec![NO_HEADER, READ_FROM_A_FILE],
        ),
        ("claude-code.side-class/1", claude().header(CLASS, "auxiliary"), BY_HEADER.into()),
        (
            "codex.compaction-kind/1",
            codex().header(METADATA, r#"{"request_kind":"compaction"}"#).user("Any words"),
            vec![NO_HEADER, |sample| {
                sample.field("client_metadata", json!({ METADATA: r#"{"request_kind":"turn"}"# }))
            }],
        ),
        (
            "codex.side-kind/1",
            codex().header(METADATA, r#"{"request_kind":"prewarm"}"#),
            vec![|_| codex().header(METADATA, r#"{"request_kind":"turn"}"#)],
        ),
        (
            "claude-code.compaction/1",
            claude().user(
                "CRITICAL: Respond with TEXT ONLY.\nNow create a detailed summary of it all.",
            ),
            [BY_PROMPT, &[NO_HEADER, |sample| sample.header(CLASS, "main")]].concat(),
        ),
        (
            "claude-code.side-aside/1",
            claude().user(
                "<system-reminder>This is a side question from the user.</system-reminder> Why?",
            ),
            BY_PROMPT.into(),
        ),
        (
            "claude-code.side-suggestion/1",
            claude().user("[SUGGESTION MODE: guess]"),
            BY_PROMPT.into(),
        ),
        (
            "claude-code.side-helper/1",
            claude().system("x: cc_version=2;").user("Name it."),
            vec![HAS_TOOLS, GONE_ON],
        ),
        (
            "codex.compaction/1",
            codex().user("You are performing a CONTEXT CHECKPOINT COMPACTION. Hand over."),
            [
                BY_PROMPT,
                &[NO_HEADER, |sample| sample.header(METADATA, r#"{"request_kind":"turn"}"#)],
            ]
            .concat(),
        ),
        (
            "opencode.compaction/1",
            alone(
                "You are a context summarization agent.",
                "So far:\n<conversation>\n</conversation>",
            ),
            FLATTENED.into(),
        ),
        (
            "opencode.side-title/1",
            alone("You are a title generator.", "Hi").header("user-agent", "opencode/1"),
            vec![HAS_TOOLS, SYSTEM_QUOTES_IT],
        ),
        ("pi.compaction-turn/1", pi("# Conversation\n[User]: Hi"), FLATTENED.into()),
        (
            "pi.side-branch/1",
            pi("<conversation>\n</conversation>\nWrite a summary of this conversation branch."),
            vec![|sample| {
                Sample { messages: Vec::new(), ..sample }
                    .user("<conversation>\nsummary of this conversation branch\n</conversation>")
            }],
        ),
        (
            "pi.compaction/1",
            pi("<conversation>\n[User]: Hi\n</conversation>\nSum up."),
            FLATTENED.into(),
        ),
        (
            "gemini-cli.compaction/1",
            gemini().user("Critically evaluate the <state_snapshot> above."),
            [BY_PROMPT, &[HAS_TOOLS]].concat(),
        ),
        (
            "gemini-cli.draft/1",
            gemini()
                .system("You are responsible for distilling chat history.")
                .user("Write a <state_snapshot>."),
            FLATTENED.into(),
        ),
        ("gemini-cli.side/1", gemini().user("Which model suits this?"), vec![HAS_TOOLS]),
        (
            "qwen-code.compaction/1",
            qwen_turn().user("You are the component that summarizes a chat."),
            [
                BY_PROMPT,
                &[|mut sample| {
                    let file = last_text(&mut sample);
                    sample.said(
                        "user",
                        &["Read @prompt.txt", "--- Content from referenced files ---", &file],
                    )
                }],
            ]
            .concat(),
        ),
        (
            "qwen-code.compaction-system/1",
            qwen().system("You are the component that summarizes.").user("Begin."),
            vec![HAS_TOOLS, SYSTEM_QUOTES_IT],
        ),
        (
            "qwen-code.side-suggestion/1",
            qwen_turn().user("[SUGGESTION MODE: guess]"),
            BY_PROMPT.into(),
        ),
        ("qwen-code.side/1", qwen().system("Name this chat.").user("Hi"), vec![HAS_TOOLS]),
        (
            "cline.compaction/1",
            alone(
                "Summarize the provided coding session.",
                "Be brief.\n\nConversation:\n[User]: Hi",
            ),
            FLATTENED.into(),
        ),
        (
            "aider.compaction/1",
            alone("Now summarize this partial conversation.", "# USER\nHi"),
            FLATTENED.into(),
        ),
        (
            "provider.threshold/1",
            claude()
                .field("context_management", json!({ "edits": [{ "type": "compact_20260112" }] })),
            vec![|sample| {
                sample.field(
                    "context_management",
                    json!({ "edits": [{ "type": "clear_thinking_20251015" }] }),
                )
            }],
        ),
    ]
}

#[test]
fn every_rule_holds_for_its_request_and_for_none_of_its_near_misses() {
    let cases = [who(), what()].concat();
    assert_eq!(cases.len(), RULES.len());
    for rule in RULES {
        let (_, sample, misses) = cases.iter().find(|(id, ..)| *id == rule.id).expect(rule.id);
        assert!(sample.read().rules.contains(&rule.id), "{}", rule.id);
        assert!(!misses.is_empty(), "{}", rule.id);
        for (index, miss) in misses.iter().enumerate() {
            assert!(
                !miss(sample.clone()).read().rules.contains(&rule.id),
                "{}, miss {index}",
                rule.id
            );
        }
    }
}

#[test]
fn no_agent_makes_a_boundary_by_reading_or_asking_about_any_agents_prompt() {
    let prompts = what()
        .into_iter()
        .map(|(_, sample, _)| format!("{}\n{}", sample.system, json!(sample.messages)));
    let prompts: Vec<_> =
        prompts.chain(["Please summarize our conversation so far.".into()]).collect();
    for (id, agent, _) in who() {
        for prompt in &prompts {
            let working = agent.clone().tools("read").user("Look at this.");
            for turn in [
                working.clone().tool("read", json!({}), prompt),
                working.assistant("Yes?").user(&format!("Explain: {prompt}")),
            ] {
                assert_eq!(turn.read().kind, Kind::Turn, "{id}: {prompt}");
            }
        }
    }
}

#[test]
fn the_names_in_stored_bindings_stay_as_they_are() {
    use super::Agent::*;
    let agents = [ClaudeCode, Codex, OpenCode, Pi, GeminiCli, QwenCode, Cline, Aider, Unknown];
    let names = "claude-code codex opencode pi gemini-cli qwen-code cline aider unknown";
    assert_eq!(agents.map(<&str>::from).join(" "), names);
}
