//! A block that is too long for one call of a hook, and what the agent's window holds without it.

use scripted::story::RULE;

use super::{Hooks, laptop};
use crate::scene::assert_has;

fn wings() -> Vec<String> {
    (0..470).map(|n| format!("guests of wing_{n} should be able to stay")).collect()
}

#[test]
fn the_rest_of_a_long_block_comes_with_the_next_events() {
    let (laptop, wings) = (laptop(), wings());
    for agent in ["claude", "pi", "opencode"] {
        let hooks = Hooks::new(&laptop, agent, "s");
        hooks.prompt(&wings.join(".\n"));
        hooks.prompt(RULE);
        let mut parts = vec![hooks.compact()];
        parts.extend((0..4).map(|_| hooks.touch("README.md")));
        assert_has(&parts[0], &["<carryover v=", RULE], &[]);
        assert!(parts.iter().all(|part| part.len() <= 10_000));
        let opened: Vec<_> =
            parts.iter().map(|part| part.starts_with("<carryover-more>")).collect();
        assert_eq!(opened, [false, true, true, false, false], "{agent}");
        assert!(wings.iter().all(|wing| parts.concat().matches(wing).count() == 1), "{agent}");
    }
    assert_eq!(laptop.log(), "");
}

#[test]
fn what_the_agent_keeps_or_its_summary_quotes_is_not_given_again() {
    let (laptop, desk) = (laptop(), "guests pay at the desk");
    let codex = Hooks::new(&laptop, "codex", "s");
    codex.prompt(RULE);
    codex.prompt(desk);
    for _ in 0..2 {
        assert_has(&codex.compact(), &[RULE], &[desk]);
        codex.prompt("go on");
    }
    codex.prompt(&format!("```\n{}\n```", "a log line\n".repeat(7000)));
    assert_has(&codex.compact(), &[RULE, desk], &[]);

    let pi = Hooks::new(&laptop, "pi", "s");
    pi.prompt(RULE);
    pi.prompt(desk);
    assert_has(&pi.compact_to(&format!("The user said: \"{desk}\"")), &[RULE], &[desk]);
    pi.prompt("go on");
    assert_has(&pi.compact(), &[RULE, desk], &[]);
}
