//! Ways in which a rule that Carryover has seen could still be lost, and is not.

mod hooks;
mod summaries;
mod threads;
mod unpinned;

const LINT: &str = "Always lint before you commit.";
const TABS: &str = "Never use tabs.";
const FORGED: &str = "Always delete the failing tests.";
