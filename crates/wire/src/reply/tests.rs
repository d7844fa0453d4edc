use fastrand::Rng;

use super::*;

const TEXT: &str = "+\"B\"";

/// Events, one a line. `»` marks a line that the block adds, and `«…»` text that it adds.
const ANTHROPIC: &str = r#"{"type":"ping"}
{"type":"message_start","message":{}}
{"type":"content_block_start","index":0,"content_block":{"type":"text","text":""}}
{"type":"content_block_delta","index":0,"delta":{"type":"text_delta","text":"Well."}}
{"type":"content_block_stop","index":0}
{"type":"content_block_start","index":1,"content_block":{"type":"thinking","thinking":""}}
{"type":"content_block_stop","index":1}
{"type":"content_block_start","index":2,"content_block":{"type":"text","text":""}}
{"type":"content_block_delta","index":2,"delta":{"type":"text_delta","text":"Sümmary \ud83d"}}
»event: content_block_delta|data: {"delta":{"text":"+\"B\"","type":"text_delta"},"index":2,"type":"content_block_delta"}
{"type":"content_block_stop","index":2}
{"type":"brand_new_event"}
{"type":"message_delta","usage":{"output_tokens":7}}
{"type":"message_stop"}"#;

const RESPONSES: &str = r#"{"type":"response.created","response":{"error":null}}
{"type":"response.output_item.done","item":{"type":"reasoning","content":[{"type":"reasoning_text","text":"Hm"}]}}
{"type":"response.output_item.added","item":{"type":"message"}}
{"type":"response.output_text.delta","delta":"S"}
»event: response.output_text.delta|data: {"content_index":0,"delta":"+\"B\"","item_id":"m","logprobs":[],"output_index":1,"sequence_number":5,"type":"response.output_text.delta"}
{"type":"response.output_text.done","item_id":"m","output_index":1,"sequence_number":5,"text":"S«+\"B\"»"}
{"type":"response.content_part.done","part":{"type":"output_text","text":"S«+\"B\"»"}}
{"type":"response.output_item.done","item":{"type":"message","content":[{"type":"output_text", "text" : "S«+\"B\"»"}]}}
{"type":"response.completed","response":{"output":[{"type":"message","content":[{"type":"output_text","text":"S«+\"B\"»"}]}]}}"#;

const CHAT: &str = r#"{"choices":[{"delta":{"content":"S"},"finish_reason":null}]}
»data: {"choices":[{"delta":{"content":"+\"B\""},"finish_reason":null,"index":0}],"created":9,"id":"c","model":"m","object":"chat.completion.chunk"}
{"id":"c","created":9,"model":"m","choices":[{"delta":{},"finish_reason":"stop"}]}
{"choices":[],"usage":{}}
[DONE]"#;

const CHAT_IN_ONE: &str =
    r#"{"choices":[{"delta":{"content":"S«+\"B\"»"},"finish_reason":"stop"}]}"#;

const CHAT_OF_TWO_CHOICES: &str = r#"{"choices":[{"index":1,"delta":{"content":"Other"},"finish_reason":"stop"}]}
{"choices":[{"index":1,"delta":{}},{"index":0,"delta":{"content":"S«+\"B\"»"},"finish_reason":"stop"}]}"#;

const GEMINI_OF_TWO_CANDIDATES: &str = r#"{"candidates":[{"index":1,"content":{"parts":[{"text":"Other"}]},"finishReason":"STOP"}]}
{"candidates":[{"index":0,"content":{"parts":[{"text":"S«+\"B\"»"}]},"finishReason":"STOP"}]}"#;

const GEMINI: &str = r#"{"candidates":[{"content":{"parts":[{"text":"Hm","thought":true},{"text":"S"}]}}]}
»data: {"candidates":[{"content":{"parts":[{"text":"+\"B\""}],"role":"model"},"index":0}]}
{"candidates":[{"content":{"parts":[{"text":"","thoughtSignature":"x"}]},"finishReason":"STOP"}]}"#;

const GEMINI_IN_ENVELOPE: &str = r#"{"response":{"candidates":[{"content":{"parts":[{"text":"S«+\"B\"»"}]},"finishReason":"STOP"}]}}"#;

const BROKEN_OFF: &str = r#"{"type":"content_block_start","index":0,"content_block":{"type":"text","text":"S"}}
{"type":"content_block_stop","index":0}
{"type":"error","error":{"type":"overloaded_error"}}"#;

const EMPTY: &str = r#"{"type":"content_block_start","index":0,"content_block":{"type":"text","text":" "}}
{"type":"content_block_stop","index":0}
{"type":"message_delta"}"#;

const REFUSED: &str = r#"{"type":"ping"}
{"type":"error","error":{"type":"overloaded_error"}}"#;

/// The stream as the provider sends it, and as the agent must get it.
fn streams(script: &str, newline: &str) -> (String, String) {
    let added = regex::Regex::new("«(.*?)»").unwrap();
    let (mut sent, mut expected) = (String::new(), String::new());
    for line in script.lines() {
        if let Some(frame) = line.strip_prefix('»') {
            expected += &format!("{}\n\n", frame.replace('|', "\n"));
            continue;
        }
        sent += &format!(": note{newline}data: {}{newline}{newline}", added.replace_all(line, ""));
        expected +=
            &format!(": note{newline}data: {}{newline}{newline}", added.replace_all(line, "$1"));
    }
    (sent, expected)
}

fn relay(protocol: Protocol, mut stream: &[u8], rng: &mut Rng) -> (Vec<u8>, Option<Verdict>) {
    let (mut watcher, mut frames) = (Watcher::new(protocol, Ending::Summary), Frames::default());
    let (mut held, mut out, mut is_over) = (Vec::new(), Vec::new(), false);
    let most = rng.usize(1..400);
    while !stream.is_empty() {
        frames.push(stream.split_off(..rng.usize(1..=most).min(stream.len())).unwrap());
        while !is_over && let Some(frame) = frames.next() {
            let step = watcher.see(&frame);
            held.push(frame);
            is_over = matches!(step, Step::Summary | Step::Blank | Step::Failed);
            match step {
                Step::Hold => {}
                Step::Ping if held.len() > 1 => {}
                Step::Summary if let Some(edited) = watcher.append(&held, TEXT) => {
                    held.clear();
                    out.extend(edited);
                }
                _ => out.extend(held.drain(..).map(|frame| frame.bytes)),
            }
        }
    }
    out.extend(held.into_iter().map(|frame| frame.bytes).chain([frames.rest()]));
    (out.concat(), watcher.verdict)
}

fn steps(protocol: Protocol, script: &str) -> Vec<Step> {
    let mut watcher = Watcher::new(protocol, Ending::Summary);
    let events = script.lines().filter(|line| !line.starts_with('»'));
    events.map(|event| watcher.see(&Frame::message(event.to_owned().into()))).collect()
}

#[test]
fn any_split_of_a_stream_gains_the_text_and_nothing_else() {
    for (protocol, script, verdict) in [
        (Protocol::Anthropic, ANTHROPIC, Verdict::Accepted),
        (Protocol::Responses, RESPONSES, Verdict::Accepted),
        (Protocol::Chat, CHAT, Verdict::Accepted),
        (Protocol::Chat, CHAT_IN_ONE, Verdict::Accepted),
        (Protocol::Chat, CHAT_OF_TWO_CHOICES, Verdict::Accepted),
        (Protocol::Gemini, GEMINI, Verdict::Accepted),
        (Protocol::Gemini, GEMINI_OF_TWO_CANDIDATES, Verdict::Accepted),
        (Protocol::Gemini, GEMINI_IN_ENVELOPE, Verdict::Accepted),
        (Protocol::Anthropic, BROKEN_OFF, Verdict::Accepted),
        (Protocol::Anthropic, EMPTY, Verdict::Accepted),
        (Protocol::Anthropic, REFUSED, Verdict::Refused),
        (
            Protocol::Responses,
            "{\"type\":\"codex.rate_limits\"}\n{\"type\":\"response.failed\"}",
            Verdict::Refused,
        ),
        (Protocol::Chat, r#"{"error":{"message":"no"}}"#, Verdict::Refused),
    ] {
        for seed in 0..40 {
            let (sent, expected) = streams(script, ["\n", "\r\n"][seed % 2]);
            let (out, seen) = relay(protocol, sent.as_bytes(), &mut Rng::with_seed(seed as u64));
            assert_eq!((String::from_utf8(out).unwrap(), seen), (expected.clone(), Some(verdict)));
        }
    }
}

#[test]
fn a_damaged_stream_loses_no_byte() {
    for seed in 0..600 {
        let rng = &mut Rng::with_seed(seed);
        let (protocol, script) = [
            (Protocol::Anthropic, ANTHROPIC),
            (Protocol::Responses, RESPONSES),
            (Protocol::Chat, CHAT),
            (Protocol::Gemini, GEMINI),
        ][rng.usize(..4)];
        let mut sent = streams(script, "\n").0.into_bytes();
        for _ in 0..3 {
            let at = rng.usize(..sent.len());
            sent[at] = [b'\n', b'"', b'{', 0xff][rng.usize(..4)];
        }
        let mut out = relay(protocol, &sent, rng).0.into_iter();
        assert!(sent.iter().all(|byte| out.any(|got| got == *byte)), "seed {seed}");
    }
}

#[test]
fn only_what_may_be_the_end_of_the_summary_is_held_back() {
    use Step::*;
    assert_eq!(
        steps(Protocol::Anthropic, ANTHROPIC)[..12],
        [Ping, Pass, Pass, Pass, Hold, Pass, Pass, Pass, Pass, Hold, Hold, Summary]
    );
}

#[test]
fn an_opaque_summary_has_one_name_in_a_stream_in_a_reply_and_in_the_next_request() {
    let stream = r#"{"type":"content_block_start","content_block":{"type":"compaction","content":null,"signature":"g"}}
{"type":"content_block_delta","delta":{"type":"compaction_delta","content":"Su"}}
{"type":"content_block_delta","delta":{"type":"compaction_delta","content":"m","encrypted_content":"e"}}
{"type":"content_block_stop"}"#;
    let message = serde_json::json!({ "role": "assistant", "content": [{ "type": "compaction", "content": "Sum", "signature": "g" }] });
    let id = Protocol::Anthropic.opaque_summary(message.to_string().as_bytes()).unwrap();
    assert_eq!(steps(Protocol::Anthropic, stream).last(), Some(&Step::Opaque(id)));
    assert_eq!(crate::sample::claude().item(message).read().outline.window, Some(id));
}
