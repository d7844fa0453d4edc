//! Qwen Code, with an OpenAI-compatible provider.

use anyhow::ensure;
use runtime::client::Network;
use serde_json::Value;

use super::{
    Launch, Routes, gemini_cli, routes,
    settings::{self, text, var},
};

const FLAG: &str = "--openai-base-url";
const BASE_URL: &str = "OPENAI_BASE_URL";
/// Its key is for this provider unless it names another, whatever the variable is called.
const DASHSCOPE: &str = "https://dashscope.aliyuncs.com/compatible-mode/v1";
const DASHSCOPE_HOSTS: &str = "aliyuncs.com alibaba-inc.com aliyun-inc.com alicloudapi.com";
/// It keeps DashScope's prompt cache behind the base URL that it names.
const AS_DASHSCOPE: &str = "DASHSCOPE_PROXY_BASE_URL";
/// The other providers that it knows by their host, for which there is no such variable.
const KNOWN_HOSTS: &str = "api.openai.com openrouter.ai deepseek.com z.ai bigmodel.cn xiaomimimo.com \
    modelscope.cn minimax.io minimaxi.com mistral.ai cerebras.ai fireworks.ai";

fn all_settings() -> anyhow::Result<Value> {
    let user = settings::folder("QWEN_HOME", ".qwen").join("settings.json");
    settings::json_layers([user, ".qwen/settings.json".into()])
}

pub(super) fn is_in_container(launch: &Launch) -> anyhow::Result<bool> {
    let flag = launch.has(&["-s", "--sandbox"]).then(|| "true".into());
    Ok(gemini_cli::is_container(
        var("QWEN_SANDBOX").or(flag).or(text(&all_settings()?["tools"]["sandbox"])),
    ))
}

pub(super) fn wire(launch: &mut Launch, routes: &mut Routes<'_>) -> anyhow::Result<()> {
    ensure!(
        !is_in_container(launch)?,
        "its sandbox is a container, which cannot reach the gateway"
    );
    let all = all_settings()?;
    let auth = &all["security"]["auth"];
    let kind =
        launch.value(&["--auth-type"]).or(text(&auth["selectedType"])).unwrap_or("openai".into());
    ensure!(
        ["openai", "openai-responses"].contains(&kind.as_str()),
        "its auth type is `{kind}`, and `run` can redirect only `openai`"
    );
    let in_file = settings::dotenv(&settings::nearest_dotenv(".qwen").unwrap_or_default())?;
    let setting = |name: &str| var(name).or(in_file.get(name).cloned()).or(text(&all["env"][name]));
    let model = launch
        .value(&["-m", "--model"])
        .or(setting("OPENAI_MODEL"))
        .or(text(&all["model"]["name"]));
    let mut listed = all["modelProviders"][&kind].as_array().into_iter().flatten();
    ensure!(
        !listed.any(|entry| model.is_none() || text(&entry["id"]) == model),
        "its model's baseUrl is in `modelProviders`, which no flag overrides"
    );
    let own = launch.value(&[FLAG]).or(setting(BASE_URL)).or(text(&auth["baseUrl"]));
    let has_own_proxy = launch.value(&["--proxy"]).or(text(&all["proxy"])).is_some();
    ensure!(
        !has_own_proxy && Network::of(setting) == Network::of(var),
        "its own settings choose its proxy or its certificates"
    );
    routes.use_network(Network::of(var).with_one_proxy());

    let own = own.unwrap_or(DASHSCOPE.into());
    let provider = routes::parse(&own)?;
    let is_at = |hosts: &str| hosts.split(' ').any(|host| provider.address().0.ends_with(host));
    if is_at(DASHSCOPE_HOSTS) {
        routes.spare("behind a gateway, Qwen Code loses DashScope's web search")?;
    } else if is_at(KNOWN_HOSTS) {
        routes.spare("behind a gateway, Qwen Code no longer fits its requests to this provider")?;
    }
    let url = routes.to(&own)?;
    if is_at(DASHSCOPE_HOSTS)
        || setting(AS_DASHSCOPE)
            .is_some_and(|it| it.trim_end_matches('/') == own.trim_end_matches('/'))
    {
        launch.set(AS_DASHSCOPE, url.clone());
    }
    if launch.value(&[FLAG]).is_some() {
        launch.replace(FLAG, url.clone());
    }
    launch.set(BASE_URL, url);
    Ok(())
}
