//! Reads a file of cases.

use std::{fs::File, io::Read, path::Path};

use anyhow::{anyhow, ensure};
use serde_json::Value;

use super::case::Case;
use crate::terminal;

const MAX_MIB: u64 = 256;

/// All of it is checked before any is played, since playing may cost money.
pub fn read(path: &Path) -> anyhow::Result<Vec<Case>> {
    let reader: Box<dyn Read> = match path.extension() {
        _ if path == Path::new("-") => Box::new(std::io::stdin()),
        Some(extension) if extension.eq_ignore_ascii_case("xz") => {
            Box::new(lzma_rust2::XzReader::new(std::io::BufReader::new(File::open(path)?), true))
        }
        _ => Box::new(File::open(path)?),
    };
    let bytes = terminal::read_at_most(reader, MAX_MIB)?;
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
    ensure!(!is_malformed, "it is not text in UTF-8; save it as that");
    parse(&text)
}

fn parse(text: &str) -> anyhow::Result<Vec<Case>> {
    let (mut cases, mut messages) = (Vec::new(), Vec::new());
    for value in serde_json::Deserializer::from_str(text).into_iter() {
        let written = match value.map_err(|error| anyhow!("{error}; write each case as JSON"))? {
            Value::Array(items) if !items.iter().any(is_message) => items,
            message if is_message(&message) => {
                messages.push(message);
                continue;
            }
            case => vec![case],
        };
        for case in written {
            cases.push(Case::read(case, cases.len() + 1)?);
        }
    }
    if !messages.is_empty() {
        ensure!(cases.is_empty(), "it has a message outside any case");
        cases.push(Case::read(messages.into(), 1)?);
    }
    ensure!(!cases.is_empty(), "it holds no case");
    Ok(cases)
}

fn is_message(value: &Value) -> bool {
    let has = |keys: [&str; 2]| keys.iter().any(|key| value.get(key).is_some());
    has(["role", "call_id"]) && !has(["turns", "messages"])
}
