//! Hooks that meet a quotation, a rewind, a fork or a machine in a bad state.

use std::{fs, io::Write, process::Command};

use rig::Laptop;
use scripted::story::{NEW_PORT, OLD_PORT, RULE};
use serde_json::{Value, json};

use super::{LINT, TABS};
use crate::{
    hooks::{Hooks, laptop, run},
    scene::assert_has,
    stage::BINARY,
};

const PLUGINS: [&str; 2] = ["pi", "opencode"];

/// What a plugin sends of the window that its user is now in.
fn showing(summary: Option<&str>, prompts: &[&str]) -> Value {
    let said = prompts.iter().flat_map(|it| [json!({ "prompt": it }), json!({ "text": "Done." })]);
    let mut fields = json!({ "history": Vec::from_iter(said) });
    summary.inspect(|summary| fields["compact_summary"] = json!(summary));
    fields
}

#[test]
fn a_summary_that_quotes_another_sessions_block_carries_this_sessions_facts() {
    let laptop = laptop();
    for agent in PLUGINS {
        let other = Hooks::new(&laptop, agent, "other");
        other.prompt(TABS);
        let block = other.compact();
        for (id, summary) in [("inside", format!("It read {block} and went on.")), ("last", block)]
        {
            let hooks = Hooks::new(&laptop, agent, id);
            hooks.prompt(RULE);
            assert_has(&hooks.compact_to(&summary), &[RULE], &[TABS]);
            assert_has(&hooks.compact(), &[RULE], &[TABS]);
        }
    }
}

#[test]
fn a_rewind_takes_back_its_turns_even_past_a_compaction() {
    let laptop = laptop();
    for agent in PLUGINS {
        let hooks = Hooks::new(&laptop, agent, "s");
        hooks.prompt(RULE);
        hooks.prompt(OLD_PORT);
        let first = hooks.compact();
        hooks.prompt(LINT);
        hooks.prompt(NEW_PORT);
        hooks.send("SessionStart", showing(Some(&first), &[LINT]));
        assert_has(&hooks.compact(), &[RULE, OLD_PORT, LINT], &[NEW_PORT]);
        hooks.send("SessionStart", showing(None, &[RULE]));
        hooks.prompt(TABS);
        assert_has(&hooks.compact(), &[RULE, TABS], &[OLD_PORT, LINT]);
    }
}

#[test]
fn a_fork_has_its_parents_open_window_up_to_where_it_was_forked() {
    let laptop = laptop();
    for agent in PLUGINS {
        let (parent, fork) = (Hooks::new(&laptop, agent, "s"), Hooks::new(&laptop, agent, "fork"));
        parent.prompt(RULE);
        let block = parent.compact();
        parent.prompt(LINT);
        parent.prompt(TABS);
        fork.send("SessionStart", showing(Some(&block), &[LINT]));
        fork.prompt(NEW_PORT);
        assert_has(&fork.compact(), &[RULE, LINT, NEW_PORT], &[TABS]);
        assert_has(&parent.compact(), &[RULE, LINT, TABS], &[NEW_PORT]);
    }
}

#[test]
fn a_prompt_is_recorded_despite_an_unknown_variable_or_a_huge_paste() {
    let mut laptop = laptop();
    laptop.set("NO_SUCH_SETTING", "1");
    let hooks = Hooks::new(&laptop, "claude", "s");
    let paste = "2026-01-05 12:00:00 INFO served a request\n".repeat(30_000);
    hooks.prompt(&format!("{RULE}\n\n{paste}\n\n{LINT}"));
    assert_has(&hooks.compact(), &[RULE, LINT], &[]);
    assert!(laptop.log().contains("NO_SUCH_SETTING"), "{}", laptop.log());
}

/// Sends an event to a hook that can make no file longer than `blocks` of 512 bytes.
fn with_full_disk(laptop: &Laptop, blocks: u32, event: &Value) {
    let usual = laptop.command(&[]);
    let mut command = Command::new("sh");
    command.args([
        "-c",
        &format!("trap '' XFSZ; ulimit -f {blocks}; exec \"$0\" hook claude"),
        BINARY,
    ]);
    command.env_clear().envs(usual.get_envs().filter_map(|(key, value)| Some((key, value?))));
    let mut hook = command.stdin(std::process::Stdio::piped()).spawn().unwrap();
    hook.stdin.take().unwrap().write_all(event.to_string().as_bytes()).unwrap();
    assert!(hook.wait().unwrap().success());
}

#[test]
fn a_full_disk_tears_no_record_and_a_short_prompt_still_fits() {
    let laptop = laptop();
    let hooks = Hooks::new(&laptop, "claude", "s");
    hooks.prompt(RULE);
    let prompt = |text: &str| hooks.event("UserPromptSubmit", json!({ "prompt": text }));
    let record = fs::read_dir(laptop.path("data/hooks"))
        .unwrap()
        .flatten()
        .map(|it| it.metadata().unwrap().len());
    let blocks = record.max().unwrap().div_ceil(512) as u32;
    with_full_disk(&laptop, blocks, &prompt(LINT));
    with_full_disk(&laptop, blocks, &prompt(&"more words, ".repeat(20_000)));
    hooks.prompt(TABS);
    assert_has(&hooks.compact(), &[RULE, LINT, TABS], &[]);
}

#[test]
fn a_damaged_database_is_named_with_the_way_out_and_the_way_out_works() {
    for from in [0, 4096] {
        let laptop = laptop();
        let hooks = Hooks::new(&laptop, "pi", "s");
        hooks.prompt(RULE);
        let block = hooks.compact();
        let file = laptop.path("data/carryover.db");
        let mut bytes = fs::read(&file).unwrap();
        bytes[from..].fill(0x55);
        fs::write(&file, bytes).unwrap();
        for suffix in ["-wal", "-shm"] {
            let _ = fs::remove_file(laptop.path(&format!("data/carryover.db{suffix}")));
        }

        hooks.prompt(LINT);
        let (doctor, show) = (run(&laptop, &["doctor"]), run(&laptop, &["show"]));
        assert_eq!((doctor.0, show.0), (1, 1));
        for said in [laptop.log(), doctor.1, show.1] {
            assert!(said.contains("is damaged"), "{said}");
            assert!(said.contains("move carryover.db aside"), "{said}");
        }
        fs::remove_file(&file).unwrap();
        hooks.send("SessionStart", json!({ "compact_summary": block }));
        assert_has(&hooks.compact(), &[RULE, LINT], &[]);
    }
}
