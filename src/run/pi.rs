//! Pi. An extension, given for this launch alone, redirects its providers.

use std::path::PathBuf;

use anyhow::ensure;
use serde_json::{Value, json};

use super::{
    Launch, Routes,
    routes::Base,
    settings::{self, members, text},
};

/// Providers that need no base URL.
const BUILT_IN: [(&str, Base); 4] = [
    ("anthropic", Base::Upstream("anthropic", "")),
    ("openai", Base::Upstream("openai", "/v1")),
    ("openai-codex", Base::Upstream("chatgpt", "")),
    ("google", Base::Upstream("gemini", "/v1beta")),
];

pub(super) fn wire(launch: &mut Launch, routes: &mut Routes<'_>) -> anyhow::Result<()> {
    let folder = launch
        .value(&["--agent-dir"])
        .map_or_else(|| settings::folder("PI_CODING_AGENT_DIR", ".pi/agent"), PathBuf::from);
    let listed = &settings::json(folder.join("models.json"))?["providers"];
    let own = |id: &str| text(&listed[id]["baseUrl"]);
    // One URL would replace those of all its models.
    let can_route = |id: &str| {
        let models = listed[id]["models"].as_array().into_iter().flatten();
        let is_cloud = ["bedrock", "vertex"]
            .iter()
            .any(|cloud| format!("{id} {}", listed[id]["api"]).contains(cloud));
        !is_cloud
            && models.filter_map(|model| text(&model["baseUrl"])).all(|url| Some(url) == own(id))
    };
    let custom = members(listed).filter_map(|(id, _)| Some((id, Base::Url(own(id)?))));
    let built_in = BUILT_IN.into_iter().filter(|(id, _)| own(id).is_none());
    let mut providers: Vec<_> = custom.chain(built_in).collect();
    providers.retain(|(id, base)| can_route(id) && routes.can_take(base));

    let all = settings::json_layers([folder.join("settings.json"), ".pi/settings.json".into()])?;
    let (chosen, logins) =
        (chosen_provider(launch, &all), settings::json(folder.join("auth.json"))?);
    if logins["openai"]["type"] == "oauth" {
        routes.spare("behind a gateway, Pi takes a ChatGPT login for a key, and sends what that login refuses")?;
    }
    if let Some(chosen) = &chosen {
        ensure!(
            providers.iter().any(|(id, ..)| *id == chosen),
            "`run` cannot redirect its provider `{chosen}`"
        );
    }
    let mut calls = String::new();
    for (id, base) in providers {
        let redirect =
            json!({ "baseUrl": routes.one_of_several(base, chosen.as_deref() == Some(id))? });
        calls += &format!("  pi.registerProvider({}, {redirect});\n", json!(id));
    }
    let extension =
        routes.file("providers.js", &format!("export default function (pi) {{\n{calls}}}\n"))?;
    // It comes first, so an extension of the user's that sets a URL still has the last word.
    launch.arguments.splice(..0, ["--extension".into(), extension]);
    Ok(())
}

fn chosen_provider(launch: &Launch, settings: &Value) -> Option<String> {
    match (launch.value(&["--provider"]), launch.value(&["--model"])) {
        (Some(provider), _) => Some(provider),
        (None, Some(model)) => model.split_once('/').map(|(provider, _)| provider.to_owned()),
        (None, None) => text(&settings["defaultProvider"]),
    }
}
