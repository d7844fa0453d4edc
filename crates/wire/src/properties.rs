//! Seeded properties of the request reader, and of pins.

use std::time::Duration;

use capsule::Owner;
use fastrand::Rng;
use serde_json::{Value, json};

use crate::{
    Chain, Memory, Reading, Unread, insert,
    sample::{Sample, chat, claude, codex, gemini},
};

const BLOCK: &str = "<carryover>\n- \"Never\" push.\n</carryover>";
const WORDS: [&str; 16] = [
    "[User]: ",
    "\n",
    "# USER\n",
    "<conversation>\n",
    "\n</conversation>",
    "[Assistant tool call]: todowrite(",
    ")\n[Tool result]:",
    "é日",
    "Conversation:\n[",
    "<user_input>",
    "</user_input>",
    "<summary>",
    "What did we do so far?",
    "# Conversation\n",
    "\"",
    " ",
];

fn text(rng: &mut Rng) -> String {
    (0..rng.usize(..12)).map(|_| WORDS[rng.usize(..WORDS.len())]).collect()
}

fn grown(mut sample: Sample, rng: &mut Rng) -> Sample {
    for _ in 0..rng.usize(..5) {
        let signed = match sample.path {
            "/v1/responses" => json!({ "type": "reasoning", "encrypted_content": "r" }),
            _ => {
                json!({ "role": "assistant", "content": [{ "type": "thinking" }], "parts": [{ "thoughtSignature": "r" }] })
            }
        };
        sample = match rng.u8(..4) {
            0 => sample.user(&text(rng)),
            1 => sample.assistant(&text(rng)),
            2 => sample.item(signed).assistant("Hm.").user("And?"),
            _ => sample.tool("todowrite", json!({}), &text(rng)),
        };
    }
    sample
}

fn windows() -> [Sample; 6] {
    [
        claude().user("This session is being continued from another."),
        claude().item(
            json!({ "role": "assistant", "content": [{ "type": "compaction", "content": "S" }] }),
        ),
        codex().user("Old").item(json!({ "type": "compaction", "encrypted_content": "S" })),
        codex().user("Another language model started to solve this."),
        gemini().tools("read").user("<state_snapshot>S</state_snapshot>"),
        chat().system("You are Cline").user("Context summary: S"),
    ]
}

#[test]
fn no_request_panics_however_it_is_damaged() {
    let summarisers = [
        "You are a context summarization agent",
        "You are a context summarization assistant",
        "Summarize the provided coding session",
        "summarize this partial conversation",
    ];
    let mut read = 0;
    for seed in 0..3000 {
        let rng = &mut Rng::with_seed(seed);
        let sample = match rng.usize(..10) {
            at @ ..6 => grown(windows()[at].clone(), rng),
            at => chat().system(summarisers[at - 6]).user(&text(rng)),
        };
        let mut body = sample.field("type", json!("response.create")).body();
        for _ in 0..rng.usize(..3) {
            let at = rng.usize(..body.len());
            body.splice(
                at..body.len().min(at + rng.usize(..3)),
                [&b"\""[..], b"\\ud83d", b"[", b"{}", b"\xff", b",", b""][rng.usize(..7)]
                    .iter()
                    .copied(),
            );
        }
        Chain::new(1000).whole(&body);
        for reading in
            windows().iter().chain(&[chat()]).filter_map(|sample| sample.read_body(&body))
        {
            read += 1;
            reading.shown.confirm(0, &reading.shown.doubts().into_iter().collect());
            let pin =
                reading.outline.choose_place().and_then(|place| reading.outline.pin(&place, BLOCK));
            assert!(insert(&body, pin.into_iter().collect()).len() >= body.len());
        }
    }
    assert!(read > 1000, "only {read} bodies could be read at all");
}

#[test]
fn a_pin_follows_all_that_was_signed_and_never_moves() {
    for seed in 0..600 {
        let rng = &mut Rng::with_seed(seed);
        let mut sample = grown(windows()[rng.usize(..6)].clone(), rng);
        let place = sample.read().outline.choose_place().unwrap();
        let pinned = |sample: &Sample| -> Vec<Value> {
            let outline = sample.read().outline;
            assert!(outline.has(&place));
            let body: Value = serde_json::from_slice(&insert(
                &sample.body(),
                vec![outline.pin(&place, BLOCK).unwrap()],
            ))
            .unwrap();
            ["messages", "input", "contents"]
                .iter()
                .find_map(|key| body[key].as_array())
                .unwrap()
                .clone()
        };
        let first = pinned(&sample);
        let at = first.iter().position(|item| item.to_string().contains("<carryover>")).unwrap();
        let later = json!(first[at + 1..]).to_string();
        let signs = match sample.path {
            "/v1/messages" => "thinking",
            "/v1/responses" => "encrypted_content",
            "/v1/chat/completions" => "thinking_blocks",
            _ => "thoughtSignature",
        };
        assert!(!later.contains(signs), "seed {seed}");
        let next = first.get(at + 1).map(Value::to_string).unwrap_or_default();
        assert!(
            !["tool_result", "function_call_output", "tool_call_id", "functionResponse"]
                .iter()
                .any(|result| next.contains(result)),
            "seed {seed}"
        );
        for _ in 0..3 {
            sample = grown(sample, rng);
            assert_eq!(pinned(&sample)[..first.len()], first, "seed {seed}");
        }
    }
}

#[test]
fn a_sockets_deltas_add_up_to_the_history() {
    for seed in 0..100 {
        let rng = &mut Rng::with_seed(seed);
        let (mut chain, mut history, mut previous) = (Chain::new(1 << 20), Vec::new(), Value::Null);
        for turn in 0..6 {
            let new = grown(codex(), rng).messages;
            let request = json!({ "type": "response.create", "previous_response_id": previous, "input": new });
            let whole = chain.whole(format!("{request:#}").as_bytes()).unwrap();
            let input = [history.clone(), new].concat();
            assert_eq!(
                (whole.is_whole, &serde_json::from_slice::<Value>(&whole.body).unwrap()["input"]),
                (true, &json!(input))
            );
            chain.open(whole);
            if rng.u8(..4) == 0 {
                assert!(chain.answer(br#"{"type":"response.failed"}"#));
                continue;
            }
            let output = grown(codex(), rng).messages;
            for item in output.iter().filter(|_| turn % 2 == 0) {
                assert!(
                    !chain.answer(
                        json!({ "type": "response.output_item.done", "item": item })
                            .to_string()
                            .as_bytes()
                    )
                );
            }
            previous = json!(format!("r{turn}"));
            assert!(chain.answer(json!({ "type": "response.completed", "response": { "id": previous, "output": output } }).to_string().as_bytes()));
            history = [input, output].concat();
        }
        assert!(
            !chain
                .whole(br#"{"type":"response.create","previous_response_id":"other","input":[]}"#)
                .unwrap()
                .is_whole
        );
    }
}

fn read_new(
    sample: &Sample,
    memory: &Memory,
    owner: &Owner,
    most: usize,
) -> Result<Reading, Unread> {
    sample.with_request(&sample.body(), |request| {
        request.read_new(memory, owner, most, &mut |_| true)
    })
}

/// Everything that a reading can be asked.
fn told(reading: &Reading) -> String {
    let Reading { shown, outline, .. } = reading;
    let pin = outline.choose_place().map(|place| outline.pin(&place, BLOCK));
    let pieces = outline.seam.as_ref().map(|seam| seam.pieces());
    let hashes =
        (shown.print(), shown.seen_ids(Vec::new(), shown.scope()), shown.doubts(), reading.history);
    let events = shown.confirm(0, &shown.doubts().into_iter().collect()).events;
    let request = (&reading.rules, reading.kind, &reading.branch, reading.has_tools);
    format!(
        "{request:?} {outline:?} {pin:?} {pieces:?} {:?} {hashes:?} {events:?}",
        shown.summaries
    )
}

#[test]
fn reading_only_what_is_new_gives_what_reading_it_all_gives() {
    let others = [
        claude().tools("Read").user("Hello"),
        claude().field("context_management", json!([{ "type": "compact" }])).user("Hello"),
        claude().session().user("Hello"),
        chat().header("user-agent", "opencode/1").user("What did we do so far?").assistant("S"),
        chat().system("Act as an expert coder").user("I switched to a new code base."),
        chat().user("Hello"),
    ];
    let (memory, owner) = (Memory::new(1 << 24, Duration::MAX), Owner::local());
    for (seed, start) in (0..120).zip(windows().iter().chain(&others).cycle()) {
        let rng = &mut Rng::with_seed(seed);
        // A long history is hashed in larger blocks.
        let file = "x".repeat(rng.usize(..if seed % 4 == 0 { 200_000 } else { 2000 }));
        let mut sample = start.clone().tool("read", json!({}), &file);
        for _ in 0..16 {
            let at = rng.usize(..sample.messages.len());
            let mut sent = grown(sample.clone(), rng);
            match rng.u8(..16) {
                0 => sent.messages.truncate(at + 1),
                1 => sent.messages[at] = sent.clone().user("Edited").messages.pop().unwrap(),
                2 => sent.system += &" and more".repeat(rng.usize(..100)),
                3 => sent.system += "<carryover v=\"1\" ref=\"x\"></carryover>",
                4 => sent = sent.tools(&"t".repeat(rng.usize(..1000))),
                5 => sent = sent.field("context_management", json!([{ "type": "compact" }])),
                _ => {}
            }
            sample = sent.clone();
            match rng.u8(..10) {
                0 => sent = sent.header("x-claude-code-agent-id", "a1"),
                1 => sent = sent.header("x-claude-code-session-id", "s2"),
                2 => sent.declared.compaction = true,
                3 => sent.declared.parent = Some("p".into()),
                4 => sent = sent.user("[SUGGESTION MODE]"),
                5 => sent.messages[at]["cache_control"] = json!({}),
                _ => {}
            }
            let reading = read_new(&sent, &memory, &owner, usize::MAX).unwrap();
            let [new, all] = [reading, sent.read()].map(|reading| told(&reading));
            assert_eq!(new, all, "seed {seed}");
        }
    }
}

#[test]
fn a_turn_is_read_within_what_is_new_but_only_for_its_own_owner() {
    let stranger = Owner { principal: "stranger".parse().unwrap(), ..Owner::local() };
    for start in windows() {
        let (memory, file) = (Memory::new(1 << 24, Duration::MAX), "x".repeat(3000));
        let mut sample = start.field("z_tools", json!([file.repeat(10)]));
        sample = (0..20).fold(sample, |sample, _| sample.tool("read", json!({}), &file));
        for turn in 0..5 {
            let mut marked = sample.clone();
            for message in marked.messages.iter_mut().rev().take(2) {
                message["cache_control"] = json!({});
            }
            let most = if turn == 0 { usize::MAX } else { 8000 };
            assert!(read_new(&marked, &memory, &Owner::local(), most).is_ok(), "{}", sample.path);
            assert_eq!(read_new(&marked, &memory, &stranger, 8000).err(), Some(Unread::TooLong));
            sample = sample.tool("read", json!({}), &file);
        }
    }
}

/// Would take hours if any part were compared with every other.
#[test]
fn a_message_of_very_many_parts_is_read() {
    let (blank, parts) = (format!("{}a", " ".repeat(1_000_000)), vec!["a"; 50_000]);
    let opencode = chat().header("user-agent", "opencode/1").user(&blank).said("assistant", &parts);
    let gemini = gemini().tools("read").said("user", &parts).assistant(&blank);
    assert_eq!([opencode, gemini].map(|sample| sample.read().shown.humans_after(0)), [1, 50_000]);
}
