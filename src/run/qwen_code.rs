//! Qwen Code, with an OpenAI-compatible provider.

use anyhow::ensure;

use super::{
    Launch, Routes,
    settings::{self, merged, text, var},
};

const FLAG: &str = "--openai-base-url";
const BASE_URL: &str = "OPENAI_BASE_URL";
/// Its key is for this provider unless it names another, whatever the variable is called.
const DASHSCOPE: &str = "https://dashscope.aliyuncs.com/compatible-mode/v1";

pub(super) fn wire(launch: &mut Launch, routes: &mut Routes<'_>) -> anyhow::Result<()> {
    let user = settings::json(&settings::folder("QWEN_HOME", ".qwen").join("settings.json"))?;
    let all = merged([user, settings::json(".qwen/settings.json".as_ref())?]);
    let auth = &all["security"]["auth"];
    let kind =
        launch.value(&["--auth-type"]).or(text(&auth["selectedType"])).unwrap_or("openai".into());
    ensure!(
        kind.starts_with("openai"),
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
    let given = launch.value(&[FLAG]);
    let url = routes.to(&given
        .clone()
        .or(setting(BASE_URL))
        .or(text(&auth["baseUrl"]))
        .unwrap_or(DASHSCOPE.into()))?;
    if given.is_some() {
        launch.replace(FLAG, url.clone());
    }
    launch.set(BASE_URL, url);
    Ok(())
}
