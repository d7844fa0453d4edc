//! The keys of `carryover hook`, which no service reads.

use capsule::Allowance;
use schemars::JsonSchema;
use serde::Deserialize;
use smart_default::SmartDefault;
use wire::hook::Agent;

use super::{BaseUrl, Secret};

#[derive(Debug, Clone, SmartDefault, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Hooks {
    /// A fleet's gateway, as agents reach it. The default is `gateway.url`. With neither, hooks open
    /// the store themselves.
    pub url: Option<BaseUrl>,
    /// The tenant's key that they send there.
    pub api_key: Option<Secret>,
    /// For how many tool events a scoped rule is left unsaid once it has been sent or recalled.
    #[default(30)]
    pub refresh: u32,
    pub budget: HookBudget,
}

/// The most that one call of a hook gives each agent.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct HookBudget {
    /// In characters. The default is 10,000, past which Claude Code cuts it.
    pub claude: Option<u32>,
    /// In tokens of four bytes. The default is 2,500, past which Codex cuts it.
    pub codex: Option<u32>,
    /// In characters. The default is 10,000.
    pub cursor: Option<u32>,
    /// In characters. The default is 10,000.
    pub pi: Option<u32>,
    /// In characters. The default is 10,000.
    pub opencode: Option<u32>,
    /// In characters. The default is 40,000.
    pub gemini: Option<u32>,
    /// In characters. The default is 40,000.
    pub qwen: Option<u32>,
    /// In characters. The default is 10,000, past which Copilot CLI cuts it.
    pub copilot: Option<u32>,
}

impl Hooks {
    pub fn allowance(&self, agent: Agent) -> Allowance {
        let most = match agent {
            Agent::Claude => self.budget.claude,
            Agent::Codex => self.budget.codex,
            Agent::Cursor => self.budget.cursor,
            Agent::Pi => self.budget.pi,
            Agent::OpenCode => self.budget.opencode,
            Agent::Gemini => self.budget.gemini,
            Agent::Qwen => self.budget.qwen,
            Agent::Copilot => self.budget.copilot,
        };
        Allowance { most: most.unwrap_or(agent.allowance().most), ..agent.allowance() }
    }
}
