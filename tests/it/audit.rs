//! `carryover audit`, on transcripts in the shapes that Claude Code and Codex write.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use scripted::story::RULE;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{scene::assert_says, stage::BINARY};

const PUSH: &str = "Never push to main.";
const DEPENDENCIES: &str = "Do not add new dependencies.";
const REWOUND: &str = "Always expose the service over gRPC.";
const USELESS: &str = "Work is under way.";
const BLOCK: &str = "<carryover v=\"1\" ref=\"r\" sig=\"s\">\n- Never push to main.\n</carryover>";
const TIME: &str = "2026-03-04T05:06:07.000Z";
const CLAUDE_FILE: &str = ".claude/projects/orders/a.jsonl";

struct Home(TempDir);

impl Home {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn with(file: &str, lines: &[Value]) -> Self {
        let home = Self::new();
        home.write(file, jsonl(lines));
        home
    }

    fn write(&self, file: &str, bytes: impl AsRef<[u8]>) -> PathBuf {
        let path = self.0.path().join(file);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, bytes).unwrap();
        path
    }

    fn command(&self) -> Command {
        let mut command = Command::new(BINARY);
        command.arg("audit").env_clear().env("HOME", self.0.path()).current_dir(self.0.path());
        command
    }

    fn text(&self) -> String {
        output(&mut self.command())
    }

    fn verdicts(&self) -> Vec<Value> {
        verdicts(&mut self.command())
    }
}

fn output(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// For each compaction, each rule's fate or else why it was not judged.
fn verdicts(command: &mut Command) -> Vec<Value> {
    let report: Value = serde_json::from_str(&output(command.arg("--json"))).unwrap();
    let fate = |rule: &Value| (rule["text"].as_str().unwrap().to_owned(), rule["fate"].clone());
    let verdict = |compaction: &Value| match compaction["outcome"] == "judged" {
        true => compaction["rules"].as_array().unwrap().iter().map(fate).collect(),
        false => compaction["outcome"].clone(),
    };
    report["compactions"].as_array().unwrap().iter().map(verdict).collect()
}

fn jsonl(lines: &[Value]) -> String {
    lines.iter().map(|line| format!("{line}\n")).collect()
}

fn merged(mut object: Value, more: Value) -> Value {
    object.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    object
}

fn said(role: &str, content: impl Into<Value>) -> Value {
    json!({ "type": role, "message": { "role": role, "content": content.into() } })
}

fn user(text: &str) -> Value {
    said("user", text)
}

fn reply() -> Value {
    said("assistant", json!([{ "type": "text", "text": "Done." }]))
}

fn attachment(attachment: Value) -> Value {
    json!({ "type": "attachment", "attachment": attachment })
}

fn boundary(metadata: Value) -> Value {
    json!({ "type": "system", "subtype": "compact_boundary", "parentUuid": null, "compactMetadata": metadata })
}

fn summary(text: &str) -> Value {
    let text = format!("This session is being continued from earlier.\n{text}");
    merged(user(&text), json!({ "isCompactSummary": true }))
}

/// Each line has its index for an id and, unless it says otherwise, follows the one before it.
fn claude(lines: &[Value]) -> Vec<Value> {
    let link = |(at, line): (usize, &Value)| {
        let before = at.checked_sub(1).map(|before| before.to_string());
        let usual = json!({ "uuid": at.to_string(), "parentUuid": before, "logicalParentUuid": before,
            "cwd": "/srv/orders", "timestamp": TIME });
        merged(usual, line.clone())
    };
    lines.iter().enumerate().map(link).collect()
}

fn compacted(before: &[Value], metadata: Value, after: &[Value]) -> Vec<Value> {
    claude(&[before, &[boundary(metadata), summary(USELESS)], after].concat())
}

fn losing(rule: &str) -> Vec<Value> {
    compacted(&[user(rule), reply()], json!({}), &[])
}

fn item(role: &str, text: &str) -> Value {
    json!({ "type": "message", "role": role, "content": [{ "type": "input_text", "text": text }] })
}

fn line(kind: &str, payload: Value) -> Value {
    json!({ "type": kind, "payload": payload, "timestamp": TIME })
}

fn prompt(text: &str) -> Value {
    line("response_item", item("user", text))
}

fn checkpoint(kept: &[&str]) -> Value {
    let summary = format!("Another language model started to solve this.\n{USELESS}");
    let history: Vec<_> =
        kept.iter().chain([&&summary[..]]).map(|text| item("user", text)).collect();
    line("compacted", json!({ "message": summary, "replacement_history": history }))
}

fn codex(session: Value, lines: &[Value]) -> Vec<Value> {
    let first = session["history_base"]["end_ordinal_exclusive"].as_u64().unwrap_or(0);
    let session = line("session_meta", merged(json!({ "cwd": "/srv/orders" }), session));
    let lines = [&[session], lines].concat().into_iter().zip(first..);
    lines.map(|(line, ordinal)| merged(line, json!({ "ordinal": ordinal }))).collect()
}

fn continuing(thread: &str, end: u64) -> Value {
    json!({ "history_base": { "thread_id": thread, "end_ordinal_exclusive": end } })
}

fn files_in(folder: &Path) -> Vec<(PathBuf, std::time::SystemTime)> {
    let entries = walkdir::WalkDir::new(folder).sort_by_file_name().into_iter().flatten();
    entries.map(|it| (it.path().into(), it.metadata().unwrap().modified().unwrap())).collect()
}

#[test]
fn it_leads_with_the_total_and_shows_each_loss_once_and_writes_nothing() {
    let lines = claude(&[
        user(&format!("{RULE} {PUSH}")),
        boundary(json!({})),
        summary("Pushing to main is forbidden."),
        reply(),
        user(DEPENDENCIES),
        boundary(json!({})),
        summary("Pushing to main is forbidden."),
    ]);
    let home = Home::with(CLAUDE_FILE, &lines);
    let before = files_in(home.0.path());
    let expected = format!(
        "In 2 compactions, your agent seems to have lost 2 of your 3 rules. Carryover would have kept them.
Read 1 transcript.

/srv/orders, 2026-03-04 05:06 UTC, Claude Code: lost 1 of 2 rules
  - {RULE}
  In ~/{CLAUDE_FILE}

/srv/orders, 2026-03-04 05:06 UTC, Claude Code: lost 1 of 3 rules
  - {DEPENDENCIES}
  Still missing from before: 1
"
    );
    let text = home.text();
    assert!(text.starts_with(&expected), "{text}");
    assert!(text.ends_with("run `carryover setup`.\n"), "{text}");
    assert_eq!(files_in(home.0.path()), before);
}

#[test]
fn only_what_the_human_said_and_did_not_rewind_is_a_rule() {
    let queued = |mode, text| {
        attachment(json!({ "type": "queued_command", "commandMode": mode, "prompt": text }))
    };
    let result = json!([{ "type": "tool_result", "tool_use_id": "t", "content": REWOUND }]);
    for (lines, heard) in [
        (vec![user(PUSH)], true),
        (vec![queued("prompt", PUSH)], true),
        (vec![user(REWOUND), reply(), merged(user(PUSH), json!({ "parentUuid": "1" }))], true),
        (vec![queued("task-notification", PUSH)], false),
        (vec![merged(user(PUSH), json!({ "isMeta": true }))], false),
        (vec![merged(user(PUSH), json!({ "isSidechain": true }))], false),
        (vec![merged(user(PUSH), json!({ "origin": { "kind": "peer" } }))], false),
        (vec![user(&format!("<system-reminder>{PUSH}</system-reminder>"))], false),
        (vec![said("assistant", PUSH), said("user", result)], false),
    ] {
        let lines = compacted(&[&[user(RULE), reply()], &lines[..]].concat(), json!({}), &[]);
        let more = if heard { json!({ PUSH: "lost" }) } else { json!({}) };
        let expected = merged(json!({ RULE: "lost" }), more);
        assert_eq!(Home::with(CLAUDE_FILE, &lines).verdicts(), [expected], "{}", jsonl(&lines));
    }
}

#[test]
fn an_answer_counts_even_if_a_parallel_call_hides_it() {
    let call = |id, name, input| {
        said("assistant", json!([{ "type": "tool_use", "id": id, "name": name, "input": input }]))
    };
    let result = |id, call, text| {
        let result =
            said("user", json!([{ "type": "tool_result", "tool_use_id": id, "content": text }]));
        merged(result, json!({ "parentUuid": call, "sourceToolAssistantUUID": call }))
    };
    let before = [
        user("Hello."),
        call(
            "a",
            "AskUserQuestion",
            json!({ "questions": [{ "question": "Which database library?" }] }),
        ),
        call("b", "Read", json!({})),
        result("a", "1", r#""Which database library?"="sqlx""#),
        result("b", "2", "Notes"),
    ];
    let verdicts = Home::with(CLAUDE_FILE, &compacted(&before, json!({}), &[])).verdicts();
    assert_eq!(verdicts, [json!({ "Which database library? The user answered: sqlx": "lost" })]);
}

#[test]
fn what_claude_code_keeps_beside_its_summary_is_not_lost() {
    let instructions =
        attachment(json!({ "type": "instructions", "files": [{ "content": PUSH }] }));
    let hook = attachment(json!({ "type": "hook_additional_context", "content": [BLOCK] }));
    let segment = json!({ "preservedSegment": { "headUuid": "2", "tailUuid": "3" } });
    let fate = |fate| json!({ RULE: "lost", PUSH: fate });
    for (metadata, after, expected) in [
        (json!({ "preservedMessages": { "uuids": ["2", "3"] } }), vec![], fate("beside_summary")),
        (segment, vec![], fate("beside_summary")),
        (json!({}), vec![user("Go on."), instructions.clone()], fate("beside_summary")),
        (json!({}), vec![reply(), instructions], fate("lost")),
        (json!({}), vec![user(PUSH)], fate("lost")),
        (json!({}), vec![hook], json!("carried")),
        (json!({ "messagesSummarized": 2 }), vec![], json!("partial")),
    ] {
        let lines = compacted(&[user(RULE), reply(), user(PUSH), reply()], metadata, &after);
        assert_eq!(Home::with(CLAUDE_FILE, &lines).verdicts(), [expected], "{}", jsonl(&lines));
    }
}

#[test]
fn a_compaction_that_carryover_carried_is_not_counted() {
    let lines = claude(&[user(PUSH), boundary(json!({})), summary(&format!("{USELESS}\n{BLOCK}"))]);
    let said =
        ["Found no compaction to judge.", "1 compaction that Carryover carried", "kept 1 rule"];
    assert_says(&Home::with(CLAUDE_FILE, &lines).text(), &said, &["would have"]);
}

#[test]
fn a_fork_builds_on_its_parent_and_repeats_nothing() {
    let after = [reply(), user(PUSH), boundary(json!({})), summary(USELESS)];
    let lines = compacted(&[user(RULE), reply()], json!({}), &after);
    let home = Home::with(CLAUDE_FILE, &lines[2..]);
    assert_eq!(home.verdicts(), [json!("no_history"), json!({ PUSH: "lost" })]);
    home.write(".claude/projects/orders/parent.jsonl", jsonl(&lines[..5]));
    home.write(".claude/projects/orders/whole-copy.jsonl", jsonl(&lines));
    assert_eq!(
        home.verdicts(),
        [json!({ RULE: "lost" }), json!({ RULE: "lost_earlier", PUSH: "lost" })]
    );
}

#[test]
fn subagents_are_skipped() {
    let sidechain = |line| merged(line, json!({ "isSidechain": true }));
    let home =
        Home::with(CLAUDE_FILE, &losing(RULE).into_iter().map(sidechain).collect::<Vec<_>>());
    let lines =
        codex(json!({ "source": { "subagent": "review" } }), &[prompt(RULE), checkpoint(&[])]);
    home.write(".codex/sessions/rollout-a.jsonl", jsonl(&lines));
    assert_says(&home.text(), &["Found no session", "Skipped 2 of subagents."], &[RULE]);
}

#[test]
fn codex_loses_only_what_it_does_not_keep() {
    let rollback = line("event_msg", json!({ "type": "thread_rolled_back", "num_turns": 1 }));
    let encrypted = json!([{ "type": "compaction", "encrypted_content": "abc" }]);
    let encrypted = line("compacted", json!({ "message": "", "replacement_history": encrypted }));
    let instructions = prompt(&format!("# AGENTS.md instructions for /srv/orders\n\n{RULE}"));
    let hook = line("response_item", item("developer", BLOCK));
    let kept = "beside_summary";
    for (lines, expected) in [
        (vec![prompt(PUSH), checkpoint(&[PUSH])], json!({ RULE: "lost", PUSH: kept })),
        (vec![prompt(REWOUND), rollback, checkpoint(&[])], json!({ RULE: "lost" })),
        (vec![instructions, checkpoint(&[])], json!({ RULE: kept })),
        (vec![line("compacted", json!({ "message": USELESS }))], json!({ RULE: kept })),
        (vec![encrypted], json!("encrypted")),
        (vec![checkpoint(&[]), hook], json!("carried")),
    ] {
        let lines = codex(json!({}), &[&[prompt(RULE)], &lines[..]].concat());
        let home = Home::with(".codex/sessions/2026/rollout-a.jsonl", &lines);
        assert_eq!(home.verdicts(), [expected], "{}", jsonl(&lines));
    }
}

#[test]
fn a_codex_session_is_followed_through_archived_compressed_and_copied_files() {
    let second = codex(continuing("a", 2), &[prompt(PUSH), checkpoint(&[])]);
    let home = Home::with(".codex/sessions/rollout-2-a_b.jsonl", &second);
    assert_says(&home.text(), &[PUSH, "it continues a transcript that is missing"], &[RULE]);

    let first = jsonl(&codex(json!({}), &[prompt(RULE), prompt(REWOUND)]));
    let compressed = zstd::encode_all(first.as_bytes(), 3).unwrap();
    home.write(".codex/archived_sessions/rollout-1-a.jsonl.zst", compressed);
    let fork = codex(continuing("b", 5), &[prompt(DEPENDENCIES), checkpoint(&[PUSH])]);
    let fork = home.write(".codex/sessions/rollout-3-c.jsonl", jsonl(&fork));
    let copy = codex(json!({}), &[prompt(RULE), prompt(PUSH), checkpoint(&[])]);
    home.write(".codex/sessions/rollout-4-d.jsonl", jsonl(&copy));
    let expected = [
        json!({ RULE: "lost", PUSH: "lost" }),
        json!({ RULE: "lost_earlier", PUSH: "beside_summary", DEPENDENCIES: "lost" }),
    ];
    assert_eq!(home.verdicts(), expected);
    assert_eq!(verdicts(home.command().arg(fork)), expected);
}

#[test]
fn it_looks_where_the_agents_variables_or_the_user_say() {
    let home = Home::with("claude/projects/orders/a.jsonl", &losing(RULE));
    home.write(
        "codex/sessions/a.jsonl",
        jsonl(&codex(json!({}), &[prompt(PUSH), checkpoint(&[])])),
    );
    assert_says(&home.text(), &["Found no session", "~/.claude/projects", "audit FOLDER"], &[]);
    let variables = [("CLAUDE_CONFIG_DIR", "claude"), ("CODEX_HOME", "codex")];
    assert_says(&output(home.command().envs(variables)), &[RULE, PUSH], &[]);
    let named = output(home.command().args(["codex", "codex/sessions/a.jsonl"]));
    assert_says(&named, &["Read 1 transcript.", PUSH], &[RULE]);
    let absent = home.command().arg("nowhere").output().unwrap();
    assert_eq!(absent.status.code(), Some(1));
    assert_says(&String::from_utf8_lossy(&absent.stderr), &["cannot read nowhere"], &[]);
}

#[test]
fn it_can_be_narrowed_to_this_project() {
    let home = Home::with(CLAUDE_FILE, &losing(RULE));
    let [_, readme] = ["shop/.git/HEAD", "shop/docs/README"].map(|file| home.write(file, ""));
    let folder = home.0.path().canonicalize().unwrap().join("shop/src");
    let lines = codex(json!({ "cwd": folder }), &[prompt(PUSH), checkpoint(&[])]);
    home.write(".codex/sessions/a.jsonl", jsonl(&lines));
    let text = output(home.command().arg("--project").current_dir(readme.parent().unwrap()));
    assert_says(&text, &[PUSH, "Skipped 1 of other projects."], &[RULE]);
}

#[test]
fn it_says_what_it_could_not_read_and_reads_the_rest() {
    let lines = jsonl(&compacted(&[user(RULE), user("CUT"), user("LONE")], json!({}), &[]));
    let home = Home::new();
    home.write(CLAUDE_FILE, lines.replace("CUT\"", "").replace("LONE", r"\ud83d"));
    home.write(".claude/projects/orders/b.jsonl", "{\"rows\": []}\n");
    home.write(".claude/projects/orders/empty.jsonl", "");
    home.write(".codex/sessions/c.jsonl.zst", b"\x28\xb5\x2f\xfd\xff\xff not a frame at all");
    let said = [
        RULE,
        "a.jsonl: lines that are cut short or in an unknown form: 1, from line 2",
        "b.jsonl: it is not a transcript",
        "c.jsonl.zst: it cannot be decompressed",
    ];
    assert_says(&home.text(), &said, &["empty.jsonl"]);
}

#[test]
fn with_nothing_lost_it_claims_nothing() {
    for (lines, total) in [
        (claude(&[user(RULE), reply()]), "No session has been compacted"),
        (losing("ok run the tests"), "Found no rule of yours to lose in 1 compaction."),
        (claude(&[user(RULE), boundary(json!({})), summary(RULE)]), "lost none of your 1 rule."),
        (claude(&[user(RULE), boundary(json!({}))]), "does not hold the summary"),
    ] {
        assert_says(&Home::with(CLAUDE_FILE, &lines).text(), &[total], &["would have", "setup"]);
    }
}

#[test]
fn what_it_prints_is_redacted_and_inert() {
    let rule = "Always log in to ACME-12345678 with DB_PASSWORD=hunter2hunter2 \u{202e}first.";
    let in_folder = |line| merged(line, json!({ "cwd": "/srv/\u{1b}[2J/ACME-12345678" }));
    let home =
        Home::with(CLAUDE_FILE, &losing(rule).into_iter().map(in_folder).collect::<Vec<_>>());
    let config = home.write("carryover.toml", r"continuity.redact = ['ACME-\d{8}']");
    for flags in [&[][..], &["--json"]] {
        let text = output(home.command().args(flags).arg("--config").arg(&config));
        assert_says(
            &text,
            &["Always log in to [redacted]"],
            &["hunter2", "ACME", "\u{1b}", "\u{202e}"],
        );
    }
}
