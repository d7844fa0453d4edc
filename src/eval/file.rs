//! Reads a file of cases.

use std::{fs::File, io::Read, path::Path};

use anyhow::{anyhow, ensure};

use super::case::{Case, Written};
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
    let written: Result<Vec<Written>, _> = match text.trim_start().starts_with('[') {
        true => serde_json::from_str(text),
        false => serde_json::Deserializer::from_str(text).into_iter().collect(),
    };
    let written = written.map_err(|error| anyhow!("{error}; write each case as a JSON object"))?;
    ensure!(!written.is_empty(), "it holds no case");
    written.into_iter().zip(1..).map(|(case, number)| case.check(number)).collect()
}
