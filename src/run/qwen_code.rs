//! Qwen Code, with an OpenAI-compatible provider.

use anyhow::ensure;

use super::{
    Launch, Routes,
    settings::{self, text, var},
};

const FLAG: &str = "--openai-base-url";
const BASE_URL: &str = "OPENAI_BASE_URL";
/// Its key is for this provider unless it names another, whatever the variable is called.
const DASHSCOPE: &str = "https://dashscope.aliyuncs.com/compatible-mode/v1";

pub(super) fn wire(launch: &mut Launch, routes: &mut Routes<'_>) -> anyhow::Result<()> {
    let user = settings::folder("QWEN_HOME", ".qwen").join("settings.json");
    let all = settings::json_layers([user, ".qwen/settings.json".into()])?;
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
        "its model's baseUrl is in `modelProviders`, which no flag overrides; point that at `carryover up`"
    );
    let own = launch.value(&[FLAG]).or(setting(BASE_URL)).or(text(&auth["baseUrl"]));
    let url = routes.to(own.as_deref().unwrap_or(DASHSCOPE))?;
    if launch.value(&[FLAG]).is_some() {
        launch.replace(FLAG, url.clone());
    }
    launch.set(BASE_URL, url);
    Ok(())
}
