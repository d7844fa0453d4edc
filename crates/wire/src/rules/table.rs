//! The rules, in the order in which they are tried: who sent it, whether that is a subagent, and
//! what it asks for. Within each, structure comes before phrases.

use super::{Agent::*, Finding, Finding::*, Rule, Signal, Signal::*};
use crate::{
    Kind::{Compaction, Draft, MayCompact, Opaque, Side},
    dialect::{ATTACHED_FILES, QWEN_MAIN_THREAD},
};

const CLASS: &str = "x-claude-code-request-class";
const OPENCODE_SUMMARISER: Signal = System("You are a context summarization agent");
const PI_SUMMARISER: Signal = System("You are a context summarization assistant");
const GEMINI_SUMMARISER: Signal = System("responsible for distilling chat history");
const QWEN_SUMMARISER: &str = "You are the component that summarizes";
const CLINE_SUMMARISER: Signal = System("Summarize the provided coding session");
const AIDER_SUMMARISER: Signal = System("summarize this partial conversation");

const fn rule(id: &'static str, finding: Finding, signals: &'static [Signal]) -> Rule {
    Rule { id, finding, signals }
}

#[rustfmt::skip]
pub(super) const RULES: &[Rule] = &[
    rule("claude-code.session/1",     Is(ClaudeCode), &[Header("x-claude-code-session-id")]),
    rule("codex.thread/1",            Is(Codex),      &[Header("thread-id")]),
    rule("codex.metadata/1",          Is(Codex),      &[Metadata("thread_id")]),
    rule("opencode.session/1",        Is(OpenCode),   &[Header("x-opencode-session-id")]),
    rule("opencode.client/1",         Is(OpenCode),   &[UserAgent("opencode/")]),
    rule("pi.client/1",               Is(Pi),         &[UserAgent("pi/")]),
    rule("gemini-cli.client/1",       Is(GeminiCli),  &[UserAgent("GeminiCLI")]),
    rule("gemini-cli.vscode/1",       Is(GeminiCli),  &[UserAgent("CloudCodeVSCode/")]),
    rule("qwen-code.client/1",        Is(QwenCode),   &[UserAgent("QwenCode/")]),
    // A proxy on the way may have replaced the headers, and Cline and aider send none of their own.
    rule("opencode.system/1",         Is(OpenCode),   &[System("You are opencode")]),
    rule("opencode.system-cased/1",   Is(OpenCode),   &[System("You are OpenCode")]),
    rule("opencode.summariser/1",     Is(OpenCode),   &[OPENCODE_SUMMARISER]),
    rule("pi.system/1",               Is(Pi),         &[System("inside pi, a coding agent harness")]),
    rule("pi.summariser/1",           Is(Pi),         &[PI_SUMMARISER]),
    rule("gemini-cli.summariser/1",   Is(GeminiCli),  &[GEMINI_SUMMARISER]),
    rule("qwen-code.system/1",        Is(QwenCode),   &[System(QWEN_MAIN_THREAD)]),
    rule("cline.system/1",            Is(Cline),      &[System("You are Cline")]),
    rule("cline.summariser/1",        Is(Cline),      &[CLINE_SUMMARISER]),
    // Many a chat's instructions open with the same words.
    rule("aider.system/1",            Is(Aider),      &[Not(&DeclaredChat), NoTools, System("Act as an expert ")]),
    rule("aider.summariser/1",        Is(Aider),      &[AIDER_SUMMARISER]),
    rule("claude-code.system/1",      Is(ClaudeCode), &[DeclaredSession, System("cc_version=")]),

    rule("declared.subagent/1",           Subagent, &[DeclaredSubagent]),
    rule("claude-code.subagent/1",        Subagent, &[From(ClaudeCode), Header("x-claude-code-agent-id")]),
    rule("codex.subagent/1",              Subagent, &[From(Codex), Header("x-codex-parent-thread-id")]),
    rule("codex.subagent-metadata/1",     Subagent, &[From(Codex), Metadata("parent_thread_id")]),
    rule("opencode.subagent/1",           Subagent, &[From(OpenCode), Header("x-parent-session-id")]),
    rule("gemini-cli.subagent/1",         Subagent, &[From(GeminiCli), Tool("complete_task")]),
    rule("claude-code.subagent-system/1", Subagent, &[From(ClaudeCode), System("cc_is_subagent=true")]),
    rule("qwen-code.subagent/1",          Subagent, &[From(QwenCode), Not(&System(QWEN_MAIN_THREAD)), Not(&NoTools), Not(&Tool("todo_write"))]),
    // In architect mode, one model's answer is the other's prompt.
    rule("aider.subagent-diff/1",         Subagent, &[From(Aider), System("developer who edits source code")]),
    rule("aider.subagent-whole/1",        Subagent, &[From(Aider), System("developer and make changes to source code")]),

    rule("responses.compact-path/1",       Asks(Opaque),     &[CompactPath]),
    rule("responses.compact-trigger/1",    Asks(Opaque),     &[Trigger]),
    rule("anthropic.compact-field/1",      Asks(Opaque),     &[CompactionField]),
    rule("declared.compaction/1",          Asks(Compaction), &[DeclaredCompaction]),
    rule("claude-code.compaction-class/1", Asks(Compaction), &[From(ClaudeCode), HeaderIs(CLASS, "compaction"), Prompt]),
    rule("claude-code.side-class/1",       Asks(Side),       &[From(ClaudeCode), HeaderIs(CLASS, "auxiliary")]),
    rule("codex.compaction-kind/1",        Asks(Compaction), &[From(Codex), MetadataIs("request_kind", "compaction"), Prompt]),
    rule("codex.side-kind/1",              Asks(Side),       &[From(Codex), Metadata("request_kind"), Not(&MetadataIs("request_kind", "turn"))]),

    rule("claude-code.compaction/1",  Asks(Compaction), &[From(ClaudeCode), Not(&HeaderIs(CLASS, "main")), Not(&HeaderIs(CLASS, "subagent")), PromptOpens("CRITICAL: Respond with TEXT ONLY"), PromptHas("create a detailed summary of")]),
    rule("claude-code.side-aside/1",  Asks(Side),       &[From(ClaudeCode), PromptOpens("<system-reminder>"), PromptHas("This is a side question from the user")]),
    rule("claude-code.side-suggestion/1", Asks(Side),   &[From(ClaudeCode), PromptOpens("[SUGGESTION MODE")]),
    // A title, or the reading of a fetched page.
    rule("claude-code.side-helper/1", Asks(Side),       &[From(ClaudeCode), NoTools, OneMessage, System("cc_version=")]),
    rule("codex.compaction/1",        Asks(Compaction), &[From(Codex), Not(&Metadata("request_kind")), PromptOpens("You are performing a CONTEXT CHECKPOINT COMPACTION")]),
    rule("opencode.compaction/1",     Asks(Compaction), &[From(OpenCode), NoTools, OneMessage, OPENCODE_SUMMARISER, PromptHas("<conversation>")]),
    rule("opencode.side-title/1",     Asks(Side),       &[From(OpenCode), NoTools, System("You are a title generator")]),
    rule("pi.compaction-turn/1",      Asks(Compaction), &[From(Pi), NoTools, OneMessage, PI_SUMMARISER, PromptOpens("# Conversation")]),
    // The summary of a branch that the user has left, whose turns must leave no facts.
    rule("pi.side-branch/1",          Asks(Side),       &[From(Pi), NoTools, PI_SUMMARISER, PromptCloses("summary of this conversation branch")]),
    rule("pi.compaction/1",           Asks(Compaction), &[From(Pi), NoTools, OneMessage, PI_SUMMARISER, PromptOpens("<conversation>")]),
    rule("gemini-cli.compaction/1",   Asks(Compaction), &[From(GeminiCli), NoTools, PromptOpens("Critically evaluate the <state_snapshot>")]),
    rule("gemini-cli.draft/1",        Asks(Draft),      &[From(GeminiCli), NoTools, GEMINI_SUMMARISER, PromptHas("<state_snapshot>")]),
    rule("gemini-cli.side/1",         Asks(Side),       &[From(GeminiCli), NoTools]),
    rule("qwen-code.compaction/1",    Asks(Compaction), &[From(QwenCode), PromptOpens(QWEN_SUMMARISER), Not(&Beside(ATTACHED_FILES))]),
    rule("qwen-code.compaction-system/1", Asks(Compaction), &[From(QwenCode), NoTools, System(QWEN_SUMMARISER), Prompt]),
    rule("qwen-code.side-suggestion/1", Asks(Side),     &[From(QwenCode), PromptOpens("[SUGGESTION MODE")]),
    rule("qwen-code.side/1",          Asks(Side),       &[From(QwenCode), NoTools, Not(&System(QWEN_MAIN_THREAD))]),
    rule("cline.compaction/1",        Asks(Compaction), &[From(Cline), NoTools, OneMessage, CLINE_SUMMARISER, PromptHas("Conversation:\n")]),
    rule("aider.compaction/1",        Asks(Compaction), &[From(Aider), NoTools, OneMessage, AIDER_SUMMARISER, PromptOpens("# ")]),

    // Last, because an agent may allow this on every request, its own compactions included.
    rule("provider.threshold/1",      Asks(MayCompact), &[Threshold]),
];
