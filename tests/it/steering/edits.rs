//! `remember`, `forget`, `restore`, `export` and `import`, as the next block shows them.

use rig::Kind;
use scripted::{
    Agent, Reply, Seen, Session,
    story::{self, NEW_PORT, OLD_PORT, RULE, UNDERSTOOD},
};
use serde_json::{Value, json};

use super::texts;
use crate::{
    scene::{CODEX, Scene, assert_has},
    stage::{Gate, HURRIES, Stage, WAITS, extracting, session},
};

/// The local tier would never pick it.
const TOLD: &str = "The blue one, from Tuesday.";

#[tokio::test]
async fn an_edit_is_in_the_block_from_the_next_boundary_on() {
    for kind in [Kind::Embedded, Kind::Fleet] {
        let stage = Stage::new(kind, WAITS, story::provide).await;
        stage.compact(&mut session("earlier")).await;
        let mut session = session("s");
        stage.compact(&mut session).await;
        stage.text(&["remember", TOLD]);
        assert_eq!(stage.json(&["remember", TOLD])["is_new"], false);
        stage.text(&["forget", "VENDOR"]);
        assert_has(&stage.compact(&mut session).await, &[TOLD, OLD_PORT], &[RULE]);
        assert_has(&stage.compact(session.user(NEW_PORT)).await, &[TOLD, NEW_PORT], &[RULE]);

        stage.text(&["restore", "1"]);
        assert_has(
            &stage.compact(session.user("Go on.")).await,
            &[OLD_PORT],
            &[RULE, TOLD, NEW_PORT],
        );
        assert!(stage.text(&["explain", "vendor"]).contains("forgotten"));
        stage.text(&["remember", RULE]);
        assert_has(&stage.compact(session.user("Go on.")).await, &[RULE], &[]);

        let changes = stage.json(&["show", "--diff", "1..3"])["changes"].clone();
        let changes: Vec<_> = changes
            .as_array()
            .unwrap()
            .iter()
            .map(|one| [&one["change"], &one["line"]["text"]])
            .collect();
        assert_eq!(json!(changes), json!([["removed", RULE], ["added", TOLD]]));
        assert_eq!(stage.json(&["replay"])["confirmed"], true);
        let earlier = stage.json(&["branches"])["data"][1]["id"].as_str().unwrap()[..8].to_owned();
        assert_eq!(
            texts(&stage.json(&["show", &earlier])),
            [RULE, OLD_PORT],
            "another branch is untouched"
        );
    }
}

#[tokio::test]
async fn an_edit_holds_before_the_first_compaction_and_through_a_rewind() {
    let stage = Stage::new(Kind::Embedded, WAITS, story::provide).await;
    stage.compact(&mut session("earlier")).await;
    let mut session = session("s");
    stage.sighted("", &mut session).await;
    assert_eq!(stage.json(&["remember", TOLD, "--kind", "constraint"])["revision"], 1);
    let mut rewound = session.clone();
    assert_has(&stage.compact(&mut session).await, &[TOLD, RULE], &[]);
    assert_eq!(stage.json(&["explain", "tuesday"])["cause"]["type"], "remembered");

    stage.text(&["remember", "Always lint."]);
    stage.text(&["forget", RULE]);
    assert_has(&stage.compact(&mut rewound.clone()).await, &[TOLD], &[RULE]);
    assert_has(
        &stage.compact(rewound.user("Another way.")).await,
        &[TOLD, "Always lint."],
        &[RULE],
    );
    let lifted = stage.compact(rewound.user("Forget what I said about lint.")).await;
    assert_has(&lifted, &[TOLD], &["Always lint."]);
    assert_has(&stage.compact(rewound.user("Go on.")).await, &[TOLD], &["Always lint."]);
}

#[tokio::test]
async fn a_running_job_does_not_bring_back_what_was_forgotten() {
    const CHOSEN: &str = "Go with the second one";
    let insists = |request: &Seen| -> Reply {
        let moves =
            story::rows(request).into_iter().map(|(number, ..)| story::moving(number, "decision"));
        if request.is_extraction() { story::answer(moves) } else { story::reply(request) }
    };
    let gate = Gate::closed();
    let mut stage = Stage::fleet(HURRIES, gate.holding(Seen::is_extraction, insists)).await;
    let mut session = session("s");
    session
        .assistant("Where shall files go?\n1. Local disk\n2. S3 with presigned URLs")
        .user(CHOSEN);
    assert_has(&stage.compact(&mut session).await, &[RULE, CHOSEN], &[]);
    stage.model_is_called(1).await;
    for fact in ["vendor", "presigned"] {
        stage.text(&["forget", fact]);
    }
    gate.open();
    stage.jobs_are_merged(1).await;
    assert_eq!(texts(&stage.json(&["show"])), [OLD_PORT, UNDERSTOOD]);
    stage.deployment.set("CONTINUITY__BARRIER", "50s");
    stage.deployment.restart(0).unwrap();
    assert_has(&stage.compact(&mut session).await, &[UNDERSTOOD], &[RULE, CHOSEN]);
}

#[tokio::test]
async fn a_held_block_does_not_bring_back_what_was_forgotten() {
    let stage = Stage::new(Kind::Fleet, WAITS, story::provide).await;
    let mut session = session("s");
    session.tool(
        "TodoWrite",
        json!({ "todos": [{ "content": "Drop the table", "status": "pending" }] }),
        "Saved.",
    );
    stage.compact(&mut session).await;
    for fact in ["vendor", "drop the table"] {
        stage.text(&["forget", fact]);
    }
    // All but the tombstones has expired.
    for key in stage.redis::<Vec<String>>(&["KEYS", "*"]).await {
        if stage.redis::<u64>(&["TTL", &key]).await <= 30 * 24 * 3600 {
            stage.redis::<()>(&["DEL", &key]).await;
        }
    }
    let mut fork = Session { id: "fork".into(), ..session.clone() };
    for session in [&mut session, &mut fork] {
        assert_has(
            &stage.compact(session.user("Go on.")).await,
            &[OLD_PORT],
            &[RULE, "Drop the table"],
        );
    }
}

#[tokio::test]
async fn a_fork_shows_what_it_inherits_and_is_edited_apart_from_its_parent() {
    let stage = Stage::new(Kind::Embedded, &extracting(WAITS), story::provide).await;
    let mut parent = session("parent");
    stage.compact(&mut parent).await;
    let (mut fork, origin) = (
        Session { id: "fork".into(), ..parent.clone() },
        stage.json(&["show"])["branch"]["id"].clone(),
    );
    stage.sighted("", fork.user("Try another way.")).await;
    assert_eq!(texts(&stage.json(&["show"])), [RULE, OLD_PORT, UNDERSTOOD]);
    stage.text(&["forget", "vendor"]);
    stage.text(&["remember", TOLD]);
    assert_has(&stage.compact(&mut fork).await, &[TOLD, OLD_PORT], &[RULE]);

    let leg = stage.settled_legs(1).await.unwrap().remove(0);
    let why = stage.json(&["explain", "german"]);
    assert_eq!(
        [&why["branch"], &why["turn"], &why["leg"]["dedupe_key"]],
        [&origin, &json!(1), &json!(leg.dedupe_key)]
    );
    assert!(
        stage
            .text(&["replay"])
            .contains(&format!("reuses session {:.8}", origin.as_str().unwrap()))
    );
    assert_has(&stage.compact(parent.user("Go on.")).await, &[RULE], &[TOLD]);
}

#[tokio::test]
async fn an_edit_leaves_a_pinned_window_alone_and_is_in_the_next_pin() {
    let scene = Scene::new(Kind::Embedded, WAITS).await;
    let mut session = Session::new(CODEX, "s");
    scene.compact_opaquely(0, session.user(RULE).user(OLD_PORT), 0).await;
    let pinned = scene.turn(session.user("Go on.")).await;
    scene.text(&["forget", "vendor"]);
    scene.text(&["remember", TOLD]);
    assert_eq!(scene.turn(session.user("Go on.")).await, pinned);
    scene.compact_opaquely(0, &mut session, 0).await;
    assert_has(&scene.turn(session.user("Go on.")).await, &[TOLD, OLD_PORT], &[RULE]);
}

#[tokio::test]
async fn an_export_is_imported_into_another_session_or_onto_a_new_machine() {
    let (old, new) = (
        Stage::new(Kind::Embedded, WAITS, story::provide).await,
        Stage::new(Kind::Fleet, WAITS, story::provide).await,
    );
    let mut planned = session("s");
    old.compact(planned.tool(
        "TodoWrite",
        json!({ "todos": [{ "content": "Ship it", "status": "pending" }] }),
        "Saved.",
    ))
    .await;
    old.text(&["remember", "Use tabs for indentation."]);
    old.text(&["forget", "8080"]);
    let (exported, file) =
        (old.text(&["export"]), old.data_dir().join("branch.json").display().to_string());
    assert_eq!(crate::scene::times(&exported, "8080"), 0);
    assert_eq!(crate::scene::times(&old.text(&["export", "--revision", "1"]), "8080"), 0);

    std::fs::write(&file, exported.replace("Never", "Always")).unwrap();
    let (code, refusal) = new.run(&["import", &file]);
    assert!(code == 2, "{refusal}");
    assert!(refusal.contains("does not match its digest"), "{refusal}");
    std::fs::write(&file, format!("\u{feff}{}", exported.replace('\n', "\r\n"))).unwrap();
    new.text(&["import", &file]);
    assert_eq!(new.json(&["import", &file])["is_new"], false);
    assert_has(&new.compact(&mut planned).await, &[RULE, "Ship it"], &[OLD_PORT]);

    assert_eq!(new.run(&["import", &file, "--tenant", "acme", "--principal", "ann"]).0, 2);

    let mut other = Session::new(Agent::ClaudeCode, "other");
    new.sighted("", other.user("Always lint.")).await;
    new.text(&["remember", "Use spaces for indentation."]);
    assert_eq!(new.json(&["import", &file])["kept_out"], 1, "the branch's own fact wins");
    assert_has(
        &new.compact(&mut other).await,
        &[RULE, "Always lint.", "Ship it", "spaces"],
        &["tabs"],
    );
}

#[tokio::test]
async fn a_lost_cas_is_a_409_and_unconditional_edits_all_land() {
    let stage = Stage::new(Kind::Fleet, WAITS, story::provide).await;
    stage.compact(&mut session("s")).await;
    let branch = stage.json(&["show"])["branch"]["id"].as_str().unwrap().to_owned();
    for (query, expected) in [("?if_revision=1", [200, 409, 409, 409, 409, 409]), ("", [200; 6])] {
        let route = format!("POST branches/{branch}/remember{query}");
        let edits = (0..6).map(|n| {
            stage.api(
                "",
                &route,
                json!({ "text": format!("Never edit part{n}x{}/.", query.len()) }),
            )
        });
        let mut statuses: Vec<_> = futures_util::future::join_all(edits)
            .await
            .iter()
            .map(|(status, _)| status.as_u16())
            .collect();
        statuses.sort_unstable();
        assert_eq!(statuses, expected);
    }
    assert_eq!(texts(&stage.json(&["show"])).len(), 2 + 1 + 6);
    assert_eq!(stage.run(&["forget", "vendor", "--if-revision", "1"]).0, 2);
    for text in [json!(""), json!("a".repeat(601)), Value::Null] {
        assert_eq!(
            stage
                .api("", &format!("POST branches/{branch}/remember"), json!({ "text": text }))
                .await
                .0,
            422
        );
    }
}

#[tokio::test]
async fn replay_finds_a_log_that_was_changed() {
    let stage = Stage::new(Kind::Fleet, WAITS, story::provide).await;
    stage.compact(&mut session("s")).await;
    stage.text(&["remember", TOLD]);
    let key = stage.redis::<Vec<String>>(&["KEYS", "*:branch:log"]).await.remove(0);
    let log: String = stage.redis(&["HGET", &key, "log"]).await;
    stage.redis::<()>(&["HSET", &key, "log", &log.replace("blue", "red")]).await;
    let (code, replayed) = stage.run(&["replay"]);
    assert!(code == 3, "{replayed}");
    assert!(replayed.contains("2 revisions"), "{replayed}");
    assert!(replayed.matches("DIFFERS").count() == 1, "{replayed}");
    assert_eq!(stage.run(&["show"]).0, 2);
    stage.text(&["erase", "--yes"]);
}

#[tokio::test]
async fn an_edit_is_not_lost_to_a_trimmed_log_or_a_repeated_compaction_nor_kept_past_a_restore() {
    let stage = Stage::new(Kind::Embedded, WAITS, story::provide).await;
    let mut session = session("s");
    let route = format!("POST branches/{}/remember", stage.sighted("", &mut session).await);
    for number in 0..70 {
        stage.api("", &route, json!({ "text": format!("Never edit part{number}/.") })).await;
    }
    let start = session.clone();
    assert_eq!(stage.compact(&mut session).await.matches("edit part").count(), 70);
    let first = session.clone();
    stage.compact(session.user(NEW_PORT)).await;
    let before = stage.json(&["remember", TOLD])["revision"].as_u64().unwrap() - 1;
    assert_has(&stage.compact(&mut start.clone()).await, &[TOLD], &[NEW_PORT]);

    stage.compact(session.user("Go on.")).await;
    stage.text(&["restore", &before.to_string()]);
    assert_has(&stage.compact(first.clone().user("Another way.")).await, &[RULE], &[TOLD]);
}

#[tokio::test]
async fn what_is_restored_after_a_rewind_yields_to_what_the_user_says_next() {
    let stage = Stage::new(Kind::Embedded, WAITS, story::provide).await;
    let (mut session, mut rewound) = (session("s"), session("s"));
    for said in ["Always lint.", "Never push.", "Keep the API on port 9090."] {
        stage.compact(session.user(said)).await;
    }
    stage.compact(rewound.user("Another way.")).await;
    stage.text(&["forget", "vendor"]);
    assert_eq!(stage.json(&["restore", "3"])["kept_out"], 1);
    let block = stage.compact(rewound.user("Keep the API on port 7070.")).await;
    assert_has(&block, &["Never push.", "port 7070"], &["port 9090"]);
}

#[tokio::test]
async fn a_fact_is_named_by_whole_words_and_a_branch_by_its_session_too() {
    let stage = Stage::new(Kind::Embedded, WAITS, story::provide).await;
    let mut session = Session::new(Agent::ClaudeCode, "3F2B8C1E-7a4d");
    stage
        .compact(
            session.user("Never log the address. Never run a catch-all query. 不要修改配置文件。"),
        )
        .await;
    stage.sighted("", &mut session).await;
    stage.compact(&mut crate::stage::session("later")).await;
    for (words, code) in [("add", 2), ("cat", 2), ("never", 2), ("query NEVER", 0), ("配置", 0)] {
        assert_eq!(stage.run(&["forget", words, "--branch", "3f2b8c1e"]).0, code, "{words}");
    }
    assert_eq!(texts(&stage.json(&["show", "3f2b8c1e-7a4d"])), ["Never log the address."]);
    let id = stage.json(&["show"])["branch"]["id"].as_str().unwrap().to_owned();
    assert!(
        stage
            .run(&["remember", TOLD, "--branch", &id, "--tenant", "other"])
            .1
            .contains("there is no session")
    );
}
