//! Puts a reply together as an agent does.

use scripted::Received;
use serde_json::{Value, json};

pub trait Output {
    /// What an agent adds to its history from a reply.
    fn output(&self) -> Vec<Value>;
}

impl Output for Received {
    fn output(&self) -> Vec<Value> {
        let mut blocks: Vec<Value> = Vec::new();
        for document in self.documents() {
            let items = document["output"].as_array().or(document["response"]["output"].as_array());
            if document["choices"].is_array() {
                return vec![json!({ "role": "assistant", "content": self.text() })];
            }
            match (items, document["content"].as_array(), blocks.last_mut()) {
                (Some(items), ..) if !items.is_empty() => return items.clone(),
                (_, Some(content), _) => blocks.clone_from(content),
                _ if document["type"] == "content_block_start" => {
                    blocks.push(document["content_block"].clone())
                }
                (.., Some(block)) if document["type"] == "content_block_delta" => {
                    for field in ["text", "signature", "content"] {
                        if let Some(more) = document["delta"][field].as_str() {
                            block[field] =
                                format!("{}{more}", block[field].as_str().unwrap_or_default())
                                    .into();
                        }
                    }
                }
                _ => {}
            }
        }
        vec![json!({ "role": "assistant", "content": blocks })]
    }
}
