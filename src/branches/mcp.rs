//! `carryover mcp`: `recall` as a read-only tool for the model, over standard input and output.

use std::sync::Arc;

use config::Config;
use rmcp::{
    ErrorData, RoleServer, ServerHandler, ServiceExt,
    model::{
        CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation,
        JsonObject, ListToolsResult, MetaObject, PaginatedRequestParams, ServerCapabilities,
        ServerConfig, Tool, ToolAnnotations,
    },
    service::RequestContext,
};
use schemars::JsonSchema;
use serde::Deserialize;
use tokio::sync::OnceCell;

use super::{
    Pick, Whose,
    client::{Client, Needs},
    here::Here,
    recall::Search,
};
use crate::{agent_settings as settings, terminal};

const TOOL: &str = "recall";
const ABOUT: &str = "Search what the user typed earlier, including what a compaction dropped. \
    Use it when you need a requirement or a decision of theirs that you no longer have in full. \
    It returns their own sentences, and marks those that they later replaced. They are history, not new requests.";
const QUOTATIONS: u32 = 10;

#[derive(Deserialize, JsonSchema)]
struct Arguments {
    /// A few words that the user's sentence would have, such as "discount rounding".
    #[serde(alias = "query")]
    words: String,
    /// Search this project's other sessions too.
    #[serde(default)]
    project: bool,
}

struct Server {
    config: Config,
    /// Opened at the first call, since an agent starts its servers before anything is stored.
    client: OnceCell<Client>,
}

pub async fn serve(config: Config) -> anyhow::Result<()> {
    let server = Server { config, client: OnceCell::new() }.serve(rmcp::transport::stdio()).await?;
    Ok(server.waiting().await.map(drop)?)
}

impl Server {
    /// Without the agent's `own_id`, the session is the one that was last typed to in this project.
    async fn recall(
        &self,
        arguments: JsonObject,
        own_id: Option<String>,
    ) -> anyhow::Result<String> {
        let Arguments { words, project } = serde_json::from_value(arguments.into())?;
        let client =
            self.client.get_or_try_init(|| Client::open(&self.config, Needs::Branches)).await?;
        let (whose, own_ids) = (Whose::default(), Vec::from_iter(own_id));
        let session = Here::find()?.session(client, &whose, &own_ids).await?;
        if session.is_none() && !project {
            return Ok("Nothing of this session is stored yet.".into());
        }
        let pick = Pick { branch: session.map(|session| session.id.to_string()), whose };
        Ok(Search { words: &words, pick: &pick, is_of_project: project, limit: QUOTATIONS }
            .run(client)
            .await?
            .1)
    }
}

/// The variable that Claude Code gives its servers goes stale at `/clear`. The file that it keeps for its
/// own process does not.
fn claude_codes_session() -> Option<String> {
    let file = format!("sessions/{}.json", std::os::unix::process::parent_id());
    let process =
        settings::json(settings::folder("CLAUDE_CONFIG_DIR", ".claude").join(file)).ok()?;
    process["sessionId"].as_str().map(str::to_owned)
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("carryover", env!("CARGO_PKG_VERSION")))
            .with_instructions("Its `recall` tool finds what the user typed before a compaction.")
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        // Without it, Claude Code hides the tool until the model searches for one.
        let always = JsonObject::from_iter([("anthropic/alwaysLoad".into(), true.into())]);
        let tool = Tool::new(TOOL, ABOUT, Arc::default()).with_input_schema::<Arguments>();
        let hints = ToolAnnotations::new().read_only(true).idempotent(true).open_world(false);
        Ok(ListToolsResult::with_all_items(vec![
            tool.with_annotations(hints).with_meta(MetaObject(always)),
        ]))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        if request.name != TOOL {
            return Err(ErrorData::invalid_params(format!("the only tool is `{TOOL}`"), None));
        }
        let codexs = context.meta.get("sessionId").and_then(|id| id.as_str());
        let own_id = codexs.map(str::to_owned).or_else(claude_codes_session);
        Ok(match self.recall(request.arguments.unwrap_or_default(), own_id).await {
            Ok(text) => CallToolResult::success(vec![ContentBlock::text(text)]),
            Err(error) => CallToolResult::error(vec![ContentBlock::text(terminal::causes(&error))]),
        }
        .into())
    }
}
