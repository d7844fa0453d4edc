//! The command line, as a new user meets it.

use std::process::Command;

use rig::{Kind, route};
use scripted::story;

use crate::{
    scene::{assert_has, firm},
    stage::{BINARY, Stage},
};

fn run(command: &mut Command) -> (Option<i32>, String) {
    let output = command.output().unwrap();
    (output.status.code(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

#[test]
fn the_demo_needs_nothing_and_shows_both_sides() {
    let (code, output) = run(Command::new(BINARY).arg("demo").env_clear());
    assert_eq!(code, Some(0), "{output}");
    let [story, without, with] = output.split("\nWith").collect::<Vec<_>>()[..] else {
        panic!("{output}")
    };
    assert!(story.contains("are scripted"));
    assert!(!without.contains("vendor/"));
    let rules =
        ["dont touch anything under vendor/", "on port 8080 — the user later corrected", "German"];
    assert_has(firm(with), &rules, &["discount"]);
    assert_has(with, &["a discount can be zero"], &["a 500", "run the tests"]);
    assert_eq!(with.matches("0.000228").count(), 3);
}

#[tokio::test]
async fn bad_configuration_stops_start_up_with_the_key_and_the_fix() {
    let stage =
        Stage::new(Kind::Embedded, &route("small", "openai-chat", "{provider}"), story::provide)
            .await;
    let in_use = stage.url().replace("http://", "");
    let elsewhere = ("CARRYOVER_DATA_DIR", "elsewhere");
    for (name, variables, expected) in [
        (
            "up",
            &[("CARRYOVER_CONTINUITY__BARIER", "1s")][..],
            "continuity.barier (from CARRYOVER_CONTINUITY__BARIER): unknown key",
        ),
        (
            "up",
            &[("CARRYOVER_EXTRACTOR__ENABLED", "true"), ("CARRYOVER_EXTRACTOR__ROUTES", "[]")],
            "extractor.routes: extraction is enabled with no route",
        ),
        (
            "up",
            &[("CARRYOVER_EXTRACTOR__ENABLED", "true"), ("ROUTE_KEY", ""), elsewhere],
            "extractor.routes[0].api_key_env: set the environment variable ROUTE_KEY",
        ),
        (
            "up",
            &[("CARRYOVER_GATEWAY__LISTEN", &in_use), elsewhere],
            "gateway.listen: cannot listen on",
        ),
        ("up", &[("CARRYOVER_PORT", "1")], "port (from CARRYOVER_PORT): unknown key"),
        (
            "gateway",
            &[("CARRYOVER_PORT", "1"), ("KUBERNETES_SERVICE_HOST", "pod")],
            "secret: a fleet needs it",
        ),
    ] {
        let (code, output) = run(stage.command(name).envs(variables.iter().copied()));
        assert!(code == Some(2), "{code:?} {output}");
        assert!(output.contains(expected), "{code:?} {output}");
    }
    let (code, output) = run(&mut stage.command("up"));
    assert!(code == Some(1), "{output}");
    assert!(output.contains("another `carryover up` is running"), "{output}");
    let (code, output) =
        run(Command::new(BINARY).args(["demo", "--config", "absent.toml"]).env_clear());
    assert!(code == Some(2), "{output}");
    assert!(output.contains("absent.toml: No such file"), "{output}");
}
