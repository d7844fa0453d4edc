//! The sessions in finance's pages print what the pages say.

use std::path::Path;

use axum::http::Request;
use rig::Kind;
use scripted::send;

use super::{office::Office, on_both_databases};

on_both_databases!(each_step_prints_what_is_shown);

fn words(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

async fn each_step_prints_what_is_shown(kind: Kind) {
    for page in ["docs/finance.md", "docs/corrections.md"] {
        follow(kind, page).await;
    }
}

async fn follow(kind: Kind, page: &str) {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let read = |name: &str| std::fs::read_to_string(root.join("examples/finance").join(name));
    let config = read("carryover.toml").unwrap().replace("data_dir =", "# ");
    let mut office = Office::new(kind, &config).await;
    let admin = office.serve();
    for name in ["prices.json", "usage.csv"] {
        office.file(name, read(name).unwrap());
    }
    let page = std::fs::read_to_string(root.join(page)).unwrap();
    let sessions = page.split("```console").skip(1).flat_map(|rest| rest.split("```").next());
    let steps: Vec<_> = sessions.flat_map(|session| session.split("\n$ ").skip(1)).collect();
    assert_eq!(steps.len(), page.matches("\n$ ").count());
    for step in steps {
        let (command, shown) = step.split_once('\n').unwrap_or((step, ""));
        if let Some((file, _)) =
            command.strip_prefix("curl --json @").and_then(|rest| rest.split_once(' '))
        {
            let head = Request::post(format!("{admin}/v1/legs"));
            let head = head.header("content-type", "application/json");
            assert_eq!(send((head, read(file).unwrap())).await.unwrap().status, 200);
            continue;
        }
        let said = office.run(command.strip_prefix("carryover ").unwrap());
        let code = match () {
            () if shown.contains("past the tolerance") => 3,
            () if shown.contains("carryover: ") => 2,
            () => 0,
        };
        assert_eq!(said.code, code, "{command}: {}", said.error);
        let printed = words(&format!("{}{}", said.out, said.error));
        shown.split('…').map(words).fold(&printed[..], |rest, piece| {
            rest.split_once(&piece).unwrap_or_else(|| panic!("{command}: {}", said.out)).1
        });
    }
}
