//! Each way in which an agent can be signed in, with made-up credentials.

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use serde_json::{Value, json};

use super::COMPANY;

/// In a file, it stands for the URL at which the model has no TLS.
pub const PLAIN_URL: &str = "{provider}";
/// In milliseconds since 1970.
const FAR_AHEAD: u64 = 4_102_444_800_000;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Way {
    Gateway,
    Hooks,
}

#[derive(Clone)]
pub struct Login {
    pub agent: &'static str,
    pub kind: &'static str,
    /// How `run` should carry it.
    pub way: Way,
    pub variables: Vec<(&'static str, String)>,
    pub files: Vec<(&'static str, String)>,
    pub arguments: Vec<&'static str>,
}

impl Login {
    fn new(agent: &'static str, kind: &'static str, way: Way) -> Self {
        Self { agent, kind, way, variables: Vec::new(), files: Vec::new(), arguments: Vec::new() }
    }

    pub fn named(name: &str) -> anyhow::Result<Self> {
        all()
            .into_iter()
            .find(|login| login.name() == name)
            .ok_or_else(|| anyhow::anyhow!("no login {name}"))
    }

    pub fn name(&self) -> String {
        format!("{} with {}", self.agent, self.kind)
    }

    pub fn set(mut self, variable: &'static str, value: impl ToString) -> Self {
        self.variables.push((variable, value.to_string()));
        self
    }

    pub fn file(mut self, path: &'static str, text: impl ToString) -> Self {
        self.files.push((path, text.to_string()));
        self
    }

    fn model(mut self, model: &'static str) -> Self {
        self.arguments.extend(["--model", model]);
        self
    }
}

pub fn codex_at(url: &str) -> String {
    format!(
        "model_provider = 'own'\nmodel_providers.own = {{ name = 'Own', base_url = '{url}/v1', env_key = 'OWN_KEY' }}\n"
    )
}

pub fn all() -> Vec<Login> {
    use Way::{Gateway, Hooks};
    let claude = |kind, plan: &str| {
        let scopes = ["user:inference", "user:profile"];
        let login = json!({ "accessToken": "sk-ant-oat01-dummy", "refreshToken": "dummy", "expiresAt": FAR_AHEAD, "scopes": scopes, "subscriptionType": plan });
        Login::new("claude", kind, Hooks)
            .file(".claude/.credentials.json", json!({ "claudeAiOauth": login }))
    };
    let codex = |kind, plan, account| {
        let token = chatgpt_token(plan, account);
        let tokens = json!({ "id_token": token, "access_token": token, "refresh_token": "dummy", "account_id": account });
        let saved =
            json!({ "auth_mode": "chatgpt", "tokens": tokens, "last_refresh": chrono::Utc::now() });
        Login::new("codex", kind, Hooks).file(".codex/auth.json", saved)
    };
    let oauth = |provider: &str| {
        let token = chatgpt_token("plus", "own");
        json!({ provider: { "type": "oauth", "access": token, "refresh": "dummy", "expires": FAR_AHEAD, "accountId": "own" } })
    };
    let gemini = |kind, login: &str| {
        let security =
            json!({ "auth": { "selectedType": login }, "folderTrust": { "enabled": false } });
        let settings = json!({ "security": security, "privacy": { "usageStatisticsEnabled": false }, "model": { "compressionThreshold": 0.001 } });
        Login::new("gemini", kind, Gateway)
            .file(".gemini/settings.json", settings)
            .model("gemini-2.5-pro")
    };
    let qwen = |kind, way, url: &str, model| {
        let settings = json!({ "security": { "auth": { "selectedType": "openai" } }, "privacy": { "usageStatisticsEnabled": false }, "memory": { "enableManagedAutoMemory": false } });
        let login =
            Login::new("qwen", kind, way).file(".qwen/settings.json", settings).model(model);
        login.set("OPENAI_BASE_URL", url).set("OPENAI_API_KEY", "sk-dummy")
    };
    let keyed = |agent, kind, variable, model| {
        Login::new(agent, kind, Gateway).set(variable, "sk-dummy").model(model)
    };
    let google = json!({ "access_token": "dummy", "refresh_token": "dummy", "token_type": "Bearer", "expiry_date": FAR_AHEAD });
    vec![
        Login::new("claude", "a key", Hooks).set("ANTHROPIC_API_KEY", "sk-ant-dummy"),
        claude("a subscription", "max"),
        claude("an organisation's login", "enterprise"),
        Login::new("claude", "a token", Hooks).set("CLAUDE_CODE_OAUTH_TOKEN", "sk-ant-oat01-dummy"),
        Login::new("claude", "a company's gateway", Gateway)
            .set("ANTHROPIC_AUTH_TOKEN", "dummy")
            .set("ANTHROPIC_BASE_URL", format!("https://{COMPANY}")),
        Login::new("codex", "a key", Hooks)
            .file(".codex/auth.json", json!({ "OPENAI_API_KEY": "sk-dummy" })),
        codex("a subscription", "plus", "own"),
        codex("a workspace", "enterprise", "resident"),
        Login::new("codex", "a company's gateway", Hooks)
            .set("OWN_KEY", "sk-dummy")
            .file(".codex/config.toml", codex_at(&format!("https://{COMPANY}"))),
        Login::new("codex", "a local server", Gateway)
            .set("OWN_KEY", "sk-dummy")
            .file(".codex/config.toml", codex_at(PLAIN_URL)),
        keyed("opencode", "Anthropic's key", "ANTHROPIC_API_KEY", "anthropic/claude-sonnet-4-5"),
        keyed("opencode", "OpenAI's key", "OPENAI_API_KEY", "openai/gpt-5"),
        Login::new("opencode", "a subscription", Hooks)
            .file(".local/share/opencode/auth.json", oauth("openai"))
            .model("openai/gpt-5.5"),
        keyed("pi", "Anthropic's key", "ANTHROPIC_API_KEY", "anthropic/claude-sonnet-4-5"),
        keyed("pi", "OpenAI's key", "OPENAI_API_KEY", "openai/gpt-5.5"),
        Login::new("pi", "a subscription", Hooks)
            .file(".pi/agent/auth.json", oauth("openai"))
            .model("openai/gpt-5.5"),
        gemini("a key", "gemini-api-key").set("GEMINI_API_KEY", "dummy"),
        gemini("a key, in VS Code", "gemini-api-key")
            .set("GEMINI_API_KEY", "dummy")
            .set("TERM_PROGRAM", "vscode"),
        Login::new("gemini", "a key alone", Gateway)
            .file(".gemini/settings.json", json!({ "model": { "compressionThreshold": 0.001 } }))
            .set("GEMINI_API_KEY", "dummy")
            .set("GEMINI_CLI_TRUST_WORKSPACE", "true")
            .model("gemini-2.5-pro"),
        gemini("a login", "oauth-personal").file(".gemini/oauth_creds.json", google),
        qwen(
            "DashScope's key",
            Hooks,
            "https://dashscope.aliyuncs.com/compatible-mode/v1",
            "qwen3-coder-plus",
        ),
        qwen("a company's gateway", Gateway, &format!("https://{COMPANY}/v1"), "scripted"),
        qwen("DeepSeek's key", Hooks, "https://api.deepseek.com/v1", "deepseek-chat"),
        Login::new("copilot", "a key", Hooks)
            .set("COPILOT_OFFLINE", "true")
            .set("COPILOT_PROVIDER_BASE_URL", format!("https://{COMPANY}/v1"))
            .set("COPILOT_PROVIDER_API_KEY", "dummy")
            .set("COPILOT_PROVIDER_MAX_PROMPT_TOKENS", 100_000)
            .set("COPILOT_MODEL", "scripted"),
        keyed("aider", "OpenAI's key", "OPENAI_API_KEY", "openai/gpt-4o"),
        keyed("aider", "Anthropic's key", "ANTHROPIC_API_KEY", "anthropic/claude-sonnet-4-5"),
    ]
}

fn chatgpt_token(plan: &str, account: &str) -> String {
    let auth = json!({ "chatgpt_plan_type": plan, "chatgpt_account_id": account, "chatgpt_user_id": "user" });
    let claims = json!({ "email": "user@example.com", "exp": FAR_AHEAD / 1000, "https://api.openai.com/auth": auth });
    let part = |json: Value| BASE64_URL_SAFE_NO_PAD.encode(json.to_string());
    format!("{}.{}.x", part(json!({ "alg": "none" })), part(claims))
}
