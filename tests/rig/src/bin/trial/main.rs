//! Trials that need more than the tests may assume: real agents, or recordings of them.
//! `scripts/test-agents` and `scripts/replay` run them.

mod agents;
mod claude_code;
mod codex;
mod pipe;
mod replay;

use std::path::{Path, PathBuf};

use anyhow::bail;

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    match &arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["agents", carryover, agents] => agents::run(Path::new(carryover), Path::new(agents)).await,
        ["replay", carryover, files @ ..] if !files.is_empty() => {
            replay::run(Path::new(carryover), files.iter().map(PathBuf::from)).await
        }
        _ => {
            bail!("usage: trial agents CARRYOVER AGENTS_BIN | trial replay CARRYOVER RECORDING...")
        }
    }
}
