//! A scripted provider's memory, by which it refuses what the real ones refuse.

use std::{
    collections::{HashMap, HashSet},
    hash::{DefaultHasher, Hash, Hasher},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use axum::{
    Json,
    http::StatusCode,
    response::{IntoResponse, Response},
};
use scripted::{Api, Reply, Say, Seen};
use serde_json::{Value, json};

const MAX_CACHE_MARKS: usize = 4;

#[derive(Clone, Default)]
pub struct Strict(Arc<Mutex<Memory>>);

#[derive(Default)]
struct Memory {
    serial: usize,
    /// Each opaque summary that was given out, with its signature.
    summaries: HashSet<(String, String)>,
    /// The items of each response or conversation so far, by its id.
    responses: HashMap<String, Vec<Value>>,
    /// The whole request that each message of a thread has left, by that message's id.
    threads: HashMap<String, Value>,
    contexts: Vec<(Seen, Vec<Value>)>,
    refusals: Vec<&'static str>,
}

impl Strict {
    /// Answers with `reply`, or with an opaque summary where one is asked for. With `thinks`, a
    /// reply in Messages opens with a signed thinking block.
    pub fn answer(&self, request: &Seen, mut reply: Reply, thinks: bool) -> Response {
        if request.opens_socket() || request.is_extraction() {
            return reply.to(request);
        }
        let (mut memory, mut body) = (self.memory(), request.json());
        let (context, prefix) = match memory.check(request.api(), &mut body) {
            Ok(checked) => checked,
            Err(reason) => {
                memory.refusals.push(reason);
                let error = json!({ "type": "error", "error": { "type": "invalid_request_error", "message": reason } });
                return (StatusCode::BAD_REQUEST, Json(error)).into_response();
            }
        };
        memory.serial += 1;
        reply.serial = memory.serial;
        let is_triggered = context.last().is_some_and(|item| item["type"] == "compaction_trigger");
        if is_triggered
            || request.target.ends_with("/compact")
            || body["compaction"].is_object()
            || matches!(reply.say, Say::Opaque(..))
        {
            let signature =
                if request.api() == Api::Messages { prefix.to_string() } else { String::new() };
            let summary = (format!("sealed-{}-{prefix}", reply.serial), signature);
            memory.summaries.insert(summary.clone());
            reply.say = Say::Opaque(summary.0, summary.1);
        } else if thinks {
            reply.thinking = Some(prefix.to_string());
        }
        let whole: Value =
            serde_json::from_str(&reply.body(request.api(), false)).unwrap_or_default();
        if request.api() == Api::Responses {
            let items = [context.clone(), list(&whole["output"])].concat();
            for id in [&whole["id"], &body["conversation"]].into_iter().filter_map(Value::as_str) {
                memory.responses.insert(id.into(), items.clone());
            }
        } else if body["thread"].is_object() {
            let said = json!({ "role": "assistant", "content": whole["content"] });
            body["messages"] = [context.clone(), vec![said]].concat().into();
            memory.threads.insert(text(&whole["id"]), body);
        }
        memory.contexts.push((request.clone(), context.clone()));
        if request.target.ends_with("/compact") {
            let kept = context.into_iter().filter(|item| item["role"] == "user");
            return Json(
                json!({ "output": kept.chain(list(&whole["output"])).collect::<Vec<_>>() }),
            )
            .into_response();
        }
        reply.to(request)
    }

    /// Each request that was answered, with the whole history that its model read.
    pub fn contexts(&self) -> Vec<(Seen, Vec<Value>)> {
        self.memory().contexts.clone()
    }

    pub fn last_context(&self) -> Vec<Value> {
        self.memory().contexts.last().map(|(_, context)| context.clone()).unwrap_or_default()
    }

    /// Lets go of those, and of the responses that a later request could name.
    pub fn forget_contexts(&self) {
        let mut memory = self.memory();
        memory.contexts.clear();
        memory.responses.clear();
        memory.threads.clear();
    }

    pub fn refusals(&self) -> Vec<&'static str> {
        self.memory().refusals.clone()
    }

    fn memory(&self) -> MutexGuard<'_, Memory> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Memory {
    /// Returns the history, and the hash that a signature after it must hold.
    fn check(&self, api: Api, body: &mut Value) -> Result<(Vec<Value>, u64), &'static str> {
        if body.to_string().matches("\"cache_control\":{").count() > MAX_CACHE_MARKS {
            return Err("more than four cache_control marks");
        }
        if let Some(id) = body["thread"]["previous_message_id"].as_str() {
            let mut earlier = self.threads.get(id).ok_or("no such previous message")?.clone();
            earlier["messages"] =
                [list(&earlier["messages"]), list(&body["messages"])].concat().into();
            earlier["compaction"] = body["compaction"].take();
            *body = earlier;
        }
        match api {
            Api::Messages => Ok((list(&body["messages"]), self.check_messages(body)?)),
            Api::Responses => self.check_input(body).map(|context| (context, 0)),
            Api::Chat => Ok((list(&body["messages"]), 0)),
            Api::Gemini => Ok((list(&body["contents"]), 0)),
        }
    }

    fn check_input(&self, body: &Value) -> Result<Vec<Value>, &'static str> {
        let earlier = match body["previous_response_id"].as_str() {
            Some(id) => self.responses.get(id).ok_or("no such previous response")?.clone(),
            None => self.responses.get(&text(&body["conversation"])).cloned().unwrap_or_default(),
        };
        let context = [earlier, list(&body["input"])].concat();
        let is_altered = |item: &Value| {
            item["type"] == "compaction"
                && !self.summaries.contains(&(text(&item["encrypted_content"]), String::new()))
        };
        if context.iter().any(is_altered) {
            Err("the compaction item was altered")
        } else {
            Ok(context)
        }
    }

    /// A signature covers the instructions, the tools and every block before it. A summary stands
    /// for what it replaced, so the turns kept after it stay valid if nothing comes between.
    fn check_messages(&self, body: &Value) -> Result<u64, &'static str> {
        let mut prefix = [&body["system"], &body["tools"]]
            .into_iter()
            .flat_map(blocks)
            .fold(0, |prefix, block| hash(prefix, "", &block));
        let mut awaited = Vec::new();
        for message in list(&body["messages"]) {
            for block in blocks(&message["content"]) {
                match block["type"].as_str().unwrap_or_default() {
                    "compaction"
                        if self
                            .summaries
                            .contains(&(text(&block["content"]), text(&block["signature"]))) =>
                    {
                        prefix = text(&block["signature"]).parse().unwrap_or(0);
                        continue;
                    }
                    "compaction" => return Err("the compaction block was altered"),
                    "thinking" if text(&block["signature"]) != prefix.to_string() => {
                        return Err("the prefix before a thinking block has changed");
                    }
                    "tool_use" => awaited.push(block["id"].clone()),
                    "tool_result" => awaited.retain(|id| *id != block["tool_use_id"]),
                    _ if message["role"] == "user" && !awaited.is_empty() => {
                        return Err("a tool's call is not followed by its result");
                    }
                    _ => {}
                }
                prefix = hash(prefix, &text(&message["role"]), &block);
            }
        }
        Ok(prefix)
    }
}

/// Content as a list of blocks, without the marks that may move.
fn blocks(content: &Value) -> Vec<Value> {
    let mut blocks = content
        .as_str()
        .map_or_else(|| list(content), |text| vec![json!({ "type": "text", "text": text })]);
    for block in blocks.iter_mut().filter_map(Value::as_object_mut) {
        block.remove("cache_control");
    }
    blocks
}

fn hash(prefix: u64, role: &str, block: &Value) -> u64 {
    let mut hasher = DefaultHasher::new();
    (prefix, role, block.to_string()).hash(&mut hasher);
    hasher.finish()
}

fn list(value: &Value) -> Vec<Value> {
    value.as_array().cloned().unwrap_or_default()
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}
