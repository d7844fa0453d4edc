//! Which revision a result lands in, and which one the next boundary builds on.

use capsule::{Budget, Evidence, Fact, Kind, Origin, Owner, Position};
use scripted::{
    Reply, Seen,
    story::{self, NEW_PORT, OLD_PORT, RULE, UNDERSTOOD},
};

use crate::{
    conformance::store::swap,
    stage::{Gate, HURRIES, Stage, WAITS, session},
};

/// A model that puts forward the old port whenever it is shown it.
fn insists_on_the_old_port(request: &Seen) -> Reply {
    if request.is_extraction() {
        story::deciding(request, |text| [OLD_PORT, UNDERSTOOD].contains(&text))
    } else {
        story::reply(request)
    }
}

#[tokio::test]
async fn a_late_answer_is_used_at_the_next_boundary() {
    let gate = Gate::closed();
    let mut stage = Stage::fleet(HURRIES, gate.holding_extractions()).await;
    let mut session = session("s");
    let first = stage.compact(&mut session).await;
    assert!(first.contains(RULE), "{first}");
    assert!(!first.contains(UNDERSTOOD), "{first}");
    assert_eq!(stage.gateway().count("barriers", "expired").await, 1);
    gate.open();
    stage.jobs_are_merged(1).await;

    // What the agent already holds is left alone.
    let (head, body) = session.user("The nightly job is slow.").turn(stage.url());
    scripted::send((head, body.clone())).await.unwrap();
    assert_eq!(stage.provider.seen().pop().unwrap().body, body);

    stage.deployment.set("CONTINUITY__BARRIER", "50s");
    let second = session.compact(&stage.deployment.add("gateway").unwrap().url).await.unwrap();
    assert!(second.contains(UNDERSTOOD), "{second}");
    assert!(
        story::rows(&stage.provider.extractions()[1])
            .iter()
            .any(|(_, place, text)| place == "decision" && text == UNDERSTOOD),
        "as a known fact"
    );
}

#[tokio::test]
async fn a_stale_answer_never_overwrites_a_correction() {
    let gate = Gate::closed();
    let is_first = |request: &Seen| request.is_extraction() && !request.mentions(NEW_PORT);
    let stage = Stage::fleet(HURRIES, gate.holding(is_first, insists_on_the_old_port)).await;
    let mut session = session("s");
    let first = stage.compact(&mut session).await;
    stage.model_is_called(1).await;
    let second = stage.compact(session.user(NEW_PORT)).await;
    stage.jobs_are_merged(1).await;
    let corrected = stage.stored(&second).await;

    gate.open();
    stage.jobs_are_merged(2).await;
    assert_eq!(
        stage.stored(&first).await.revision(),
        2,
        "the stale answer stays with its own boundary"
    );
    assert_eq!(stage.stored(&second).await, corrected);
    let third = stage.compact(session.user("Go on.")).await;
    assert!(third.contains(NEW_PORT), "{third}");
    assert!(!third.contains(OLD_PORT), "{third}");
    assert!(
        stage.settled_legs(2).await.unwrap()[0].cost.is_some(),
        "a stale answer is still billed"
    );
}

#[tokio::test]
async fn an_answer_merges_into_a_revision_that_came_during_its_call() {
    let gate = Gate::closed();
    let stage =
        Stage::fleet(HURRIES, gate.holding(Seen::is_extraction, insists_on_the_old_port)).await;
    let block = stage.compact(&mut session("s")).await;
    stage.model_is_called(1).await;
    let read_by_worker = stage.stored(&block).await;
    let evidence =
        Evidence { origin: Origin::Typed, position: Position { window: 1, ordinal: 99 } };
    let corrected =
        read_by_worker.refine(&[Fact::new(Kind::Decision, NEW_PORT, evidence)], Budget::of(2500));
    assert!(swap(&stage.store(), &read_by_worker, &corrected.unwrap()).await);

    gate.open();
    stage.jobs_are_merged(1).await;
    let merged = stage.stored(&block).await;
    let active: Vec<_> = merged.contents().active().map(|fact| &fact.text[..]).collect();
    assert_eq!((merged.revision(), active), (3, vec![RULE, UNDERSTOOD, NEW_PORT]));
    assert_eq!(stage.provider.extractions().len(), 1);
}

#[tokio::test]
async fn once_the_port_is_corrected_no_active_fact_asks_for_the_old_one() {
    let stage =
        Stage::fleet(WAITS, async |request| insists_on_the_old_port(&request).to(&request)).await;
    for (id, compacts_between) in [("one window", false), ("two windows", true)] {
        let mut session = session(id);
        if compacts_between {
            assert!(stage.compact(&mut session).await.contains(OLD_PORT));
        }
        let block = stage.compact(session.user(NEW_PORT)).await;
        let stored = stage.stored(&block).await;
        let about_ports: Vec<_> =
            stored.contents().active().filter(|fact| fact.text.contains("port")).collect();
        let [correction] = about_ports[..] else { panic!("{about_ports:?}") };
        assert_eq!((&correction.text[..], correction.supersedes.len()), (NEW_PORT, 1));
        assert!(!block.contains(OLD_PORT));
    }
}

#[tokio::test]
async fn state_stays_on_the_parent_branch_although_the_a_legs_differ() {
    let stage = Stage::fleet(WAITS, story::provide).await;
    let mut session = session("s");
    let first = stage.compact(&mut session).await;
    let second = stage.compact(session.user(NEW_PORT)).await;
    assert!(second.contains(UNDERSTOOD));

    let legs = stage.settled_legs(2).await.unwrap();
    assert_ne!(legs[0].a_leg_id, legs[1].a_leg_id);
    let branch = Owner::local().bind(&["claude-code".into(), "s".into()]);
    for block in [&first, &second] {
        assert_eq!(stage.stored(block).await.boundary().branch_binding, branch);
    }
    let keys = stage.boundaries().await;
    assert!(keys.len() == 2, "{keys:?}");
    assert!(keys.iter().all(|key| key.contains(&branch.to_string())), "{keys:?}");
}

#[tokio::test]
async fn a_rewind_during_a_job_brings_no_abandoned_turn_back() {
    let gate = Gate::closed();
    let stage = Stage::fleet(HURRIES, gate.holding_extractions()).await;
    let mut kept = scripted::Session::new(scripted::Agent::ClaudeCode, "s");
    stage.compact(kept.user(RULE)).await;
    stage.compact(kept.clone().user(&format!("Always use gRPC. {UNDERSTOOD}"))).await;
    gate.open();
    stage.jobs_are_merged(2).await;
    let block = stage.compact(kept.user("Always use REST.")).await;
    let stored = stage.stored(&block).await;
    let texts: Vec<_> = stored.contents().facts().map(|fact| &fact.text[..]).collect();
    assert_eq!(texts, [RULE, "Always use REST."]);
}

#[tokio::test]
async fn a_late_answer_is_used_although_the_local_tier_found_nothing() {
    let gate = Gate::closed();
    let stage = Stage::fleet("continuity.barrier = '3s'\n", gate.holding_extractions()).await;
    let mut session = scripted::Session::new(scripted::Agent::ClaudeCode, "s");
    assert!(!stage.compact(session.user(UNDERSTOOD)).await.contains(UNDERSTOOD));
    gate.open();
    stage.jobs_are_merged(1).await;
    assert!(stage.compact(&mut session).await.contains(UNDERSTOOD));
}
