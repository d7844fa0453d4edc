//! The gateway that `run` starts: its ports, its death, and its end.

use std::{
    fs,
    net::TcpListener,
    process::{Command, Stdio},
};

use axum::http::Request;
use scripted::send;
use serde_json::Value;

use super::Laptop;

const URL: &str = "ANTHROPIC_BASE_URL=";

#[tokio::test]
async fn agents_share_one_gateway_which_outlives_all_but_the_last() {
    let laptop = Laptop::new().await;
    let [mut first, second] = std::thread::scope(|scope| {
        ["ANTHROPIC_BASE_URL=URL/one claude", "ANTHROPIC_BASE_URL=URL/two claude"]
            .map(|line| scope.spawn(|| laptop.launch(line)))
            .map(|launch| launch.join().unwrap())
    });
    assert_eq!(laptop.arrival(&first, URL, "accept").await, "/one/x");
    first.child.kill().unwrap();
    first.exit();
    let agents = || fs::read_dir(laptop.data("agents")).unwrap().count();
    rig::eventually("the gateway to see the exit", async || (agents() == 1).then_some(()))
        .await
        .unwrap();
    assert_eq!(laptop.arrival(&second, URL, "accept").await, "/two/x");

    second.exit();
    laptop.gateway_stops().await;
}

async fn answers(url: &str) {
    let ask = async || {
        send((Request::get(format!("{url}/x")), ())).await.ok().filter(|it| it.status == 200)
    };
    rig::eventually("the gateway's answer", ask).await.unwrap();
}

#[tokio::test]
async fn a_gateway_that_is_killed_comes_back_at_the_same_address() {
    let laptop = Laptop::new().await;
    let agent = laptop.launch("claude");
    let starts = || {
        fs::read_to_string(laptop.data("gateway.log"))
            .unwrap()
            .matches("listening for admin")
            .count()
    };
    for (earlier, signal) in (1..).zip(["KILL", "TERM", "KILL"]) {
        rig::kill_holder(&laptop.data("lock"), signal).unwrap();
        rig::eventually("a new gateway", async || (starts() > earlier).then_some(()))
            .await
            .unwrap();
        answers(agent.url(URL)).await;
    }
    agent.exit();
    laptop.gateway_stops().await;
}

#[tokio::test]
async fn default_ports_that_are_taken_are_replaced_and_chosen_ones_are_not() {
    let laptop = Laptop::new().await;
    // If something else has one of them, it is taken all the same.
    let _taken = ["127.0.0.1:8787", "127.0.0.1:8788"].map(TcpListener::bind);
    let usual = "CARRYOVER_GATEWAY__LISTEN=127.0.0.1:8787 CARRYOVER_ADMIN__LISTEN=127.0.0.1:8788";
    let agent = laptop.launch(&format!("{usual} claude"));
    assert!(!agent.url(URL).contains(":8787/"));
    assert_eq!(laptop.arrival(&agent, URL, "accept").await, "/anthropic/x");
    agent.exit();
    laptop.gateway_stops().await;

    let chosen = laptop.provider.url.replace("http://", "CARRYOVER_GATEWAY__LISTEN=");
    let (_, said, code) = laptop.try_launch(&format!("{chosen} ANTHROPIC_BASE_URL=URL/own claude"));
    assert!(said.contains("by hooks, since the gateway did not start"), "{said}");
    assert_eq!((code, fs::read_dir(laptop.data("agents")).unwrap().count()), (Some(7), 0));
    // Hooks would not lead it to the upstream that is configured.
    let (_, said, code) = laptop.try_launch(&format!("{chosen} claude"));
    assert!(said.contains("did not launch claude: the gateway did not start"), "{said}");
    assert_eq!(code, Some(1));
}

#[tokio::test]
async fn a_background_session_that_starts_again_brings_its_gateway_back() {
    let laptop = Laptop::new().await;
    let launcher = laptop.launch("claude --bg");
    let settings: Value =
        serde_json::from_str(launcher.shown.lines().nth(2).unwrap().split("--bg").next().unwrap())
            .unwrap();
    assert!(!launcher.shown.contains(URL), "the background service would keep it");
    launcher.exit();
    laptop.gateway_stops().await;

    let hook = settings["hooks"]["SessionStart"][0]["hooks"][0]["command"].as_str().unwrap();
    let mut session = Command::new("/bin/sh");
    let launcher = laptop.command("claude");
    session.env_clear().envs(launcher.get_envs().filter_map(|(name, value)| Some((name, value?))));
    let url = settings["env"]["ANTHROPIC_BASE_URL"].as_str().unwrap();
    let stranger = TcpListener::bind(url.split('/').nth(2).unwrap()).unwrap();
    let mut held_back = Command::new("/bin/sh");
    held_back.env_clear().envs(session.get_envs().filter_map(|(name, value)| Some((name, value?))));
    assert_eq!(held_back.args(["-c", hook]).output().unwrap().status.code(), Some(2));
    let address = stranger.local_addr().unwrap();
    drop(stranger);
    rig::eventually("the port", async || std::net::TcpStream::connect(address).err())
        .await
        .unwrap();

    let script = r#"sh -c "$0" </dev/null; read -r _"#;
    let mut session = session.args(["-c", script, hook]).stdin(Stdio::piped()).spawn().unwrap();
    answers(url).await;
    let joined = fs::read_dir(laptop.data("agents")).unwrap().next().unwrap().unwrap().path();
    assert_eq!(joined.file_stem().unwrap().to_str().unwrap(), session.id().to_string());
    session.wait().unwrap();
    laptop.gateway_stops().await;
}

#[tokio::test]
async fn a_session_with_no_hooks_keeps_the_gateway_while_its_agent_has_a_process() {
    let laptop = Laptop::new().await;
    let heir = format!(".claude/sessions/{}.json", std::process::id());
    laptop.write(&heir, "{}");
    laptop.launch("claude --bare").exit();
    // This launch is swept after the first would have been.
    laptop.launch("aider").exit();
    let agents = || fs::read_dir(laptop.data("agents")).unwrap().count();
    rig::eventually("a sweep", async || (agents() < 2).then_some(())).await.unwrap();
    assert_eq!(agents(), 1);
    fs::remove_file(laptop.home.path().join(heir)).unwrap();
    laptop.gateway_stops().await;
}
