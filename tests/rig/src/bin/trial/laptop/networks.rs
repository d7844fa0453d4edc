//! `run` behind a company's proxy, and against a team's gateway.

use anyhow::ensure;
use config::KeyHash;
use rig::{CompanyProxy, Deployment, Kind};
use scripted::story::RULE;
use serde_json::json;

use super::{
    BEHIND_PROXY, Internet,
    desk::{DATA_DIR, Desk},
    logins::{Login, Way, codex_at},
};
use crate::trial::is_turn;

const INSISTING: &str = "in the shell, and --gateway";

/// The proxy asks for a password, and the provider has a private authority.
pub async fn through_a_proxy(internet: &Internet<'_>, only: &str) -> anyhow::Result<()> {
    let proxy = CompanyProxy::start().await?;
    let (hidden, in_shell) = (format!("https://{BEHIND_PROXY}"), |name| {
        anyhow::Ok(Login::named(name)?.set("HTTPS_PROXY", &proxy.url).set("HTTP_PROXY", &proxy.url))
    });
    let in_settings = json!({ "env": { "HTTPS_PROXY": proxy.url, "NO_PROXY": "example.org", "ANTHROPIC_BASE_URL": hidden } });
    for (login, how) in [
        (in_shell("claude with a subscription")?, "in the shell"),
        (
            in_shell("claude with a company's gateway")?.set("ANTHROPIC_BASE_URL", &hidden),
            "in the shell",
        ),
        (
            Login::named("claude with a company's gateway")?
                .file(".claude/settings.json", in_settings),
            "in its settings",
        ),
        (in_shell("codex with a workspace")?, "in the shell"),
        (
            in_shell("codex with a local server")?.file(".codex/config.toml", codex_at(&hidden)),
            INSISTING,
        ),
        (in_shell("gemini with a key")?, "in the shell"),
        (Login { way: Way::Gateway, ..in_shell("qwen with DashScope's key")? }, INSISTING),
        (in_shell("opencode with OpenAI's key")?, "in the shell"),
        (in_shell("pi with Anthropic's key")?, "in the shell"),
        (in_shell("aider with OpenAI's key")?, "in the shell"),
    ] {
        if !login.name().contains(only) {
            continue;
        }
        let (mut desk, before) = (Desk::under_run(internet, login)?, proxy.asked().len());
        desk.launcher.splice(1..1, (how == INSISTING).then(|| "--gateway".into()));
        desk.went_its_way(&desk.session(RULE).await?)?;
        let asked = &proxy.asked()[before..];
        ensure!(
            internet.model.is_done() && !asked.is_empty(),
            "{} went past the proxy",
            desk.login.name()
        );
        ensure!(
            !asked.iter().any(|it| it.contains("127.0.0.1")),
            "the proxy was asked for loopback: {asked:?}"
        );
        match desk.can_compact() {
            true => desk.has_rule(&format!("with a proxy {how}")).map(drop)?,
            false => println!("  ok  {}, one turn with a proxy {how}", desk.login.name()),
        }
        if desk.login.agent == "qwen" {
            let last = internet.model.provider.seen().into_iter().rfind(is_turn);
            ensure!(
                last.is_some_and(|it| it.mentions("cache_control")),
                "DashScope's cache marks were lost"
            );
        }
        desk.gateway_stops().await?;
        let mut search = std::process::Command::new("grep");
        let found = search
            .args(["-rlF", "--exclude-dir=bin", "p%40ss"])
            .arg(desk.path(DATA_DIR))
            .output()?;
        ensure!(found.stdout.is_empty(), "the password is left in {found:?}");
    }
    Ok(())
}

pub async fn with_a_team(internet: &Internet<'_>) -> anyhow::Result<()> {
    let tenant = format!("[[tenants]]\nid = 'acme'\nkey_sha256 = '{}'\n", KeyHash::of(b"acme-key"));
    let team = Deployment::start(
        Kind::Fleet,
        &internet.programs.carryover,
        &internet.model.provider,
        &tenant,
    )?;
    for (login, by_gateway) in [
        ("claude with a key", true),
        ("codex with a key", true),
        ("gemini with a key", true),
        ("claude with a subscription", false),
        ("codex with a workspace", false),
    ] {
        let mut desk = Desk::under_run(internet, Login::named(login)?)?;
        desk.write(
            "team.toml",
            &format!("[gateway]\nurl = '{}'\napi_key = 'acme-key'\n", team.url()),
        )?;
        desk.launcher
            .splice(1..1, ["--config".into(), desk.path("team.toml").display().to_string()]);
        let counts = async || {
            (
                team.gateway().count("requests", "turn").await,
                team.gateway().count("boundaries", "hook").await,
            )
        };
        let before = counts().await;
        desk.session(RULE).await?;
        let after = counts().await;
        ensure!(
            (after.0 > before.0, after.1 > before.1) == (by_gateway, !by_gateway),
            "{login}: {before:?}, then {after:?}"
        );
        desk.has_rule(if by_gateway {
            "through a team's gateway"
        } else {
            "by hooks to a team's gateway"
        })?;
        desk.gateway_stops().await?;
    }
    let has_key = |request: &scripted::Seen| format!("{:?}", request.headers).contains("acme-key");
    ensure!(
        !internet.model.provider.seen().iter().any(has_key),
        "the provider saw the tenant's key"
    );
    Ok(())
}
