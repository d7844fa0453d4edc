//! Starting in any order, and stopping without loss.

use std::path::Path;

use contracts::Outcome;
use futures_util::StreamExt;
use rig::{Deployment, Kind, Postgres, Provider, Server, eventually};
use scripted::{
    block_in, send,
    story::{self, RULE, UNDERSTOOD},
};

use super::{END, open_stream, slowly};
use crate::{
    scene::{CODEX, Scene, assert_has},
    stage::{BINARY, Gate, HURRIES, Stage, extracting, session},
};

#[tokio::test]
async fn services_that_start_before_their_servers_find_them() {
    let provider = Provider::start(story::provide).await.unwrap();
    let (mut nats, mut redis) = (Server::nats().unwrap(), Server::redis().unwrap());
    let mut postgres = Postgres::start("-F").unwrap();
    let toml = extracting("continuity.enabled = true\n").replace("{provider}", &provider.url);
    let mut fleet = Deployment::idle(Path::new(BINARY), &toml).unwrap();
    fleet.forward_to(&provider.url);
    fleet.set("SECRET", rig::SECRET);
    fleet.set("NATS__URL", &nats.url);
    fleet.set("REDIS__URL", &redis.url);
    fleet.set("LEDGER__DATABASE_URL", &postgres.url("late"));
    nats.process.kill();
    redis.process.kill();
    postgres.signal("KILL").unwrap();

    fleet.add("gateway").unwrap();
    let ledger = fleet.add("ledger").unwrap().admin.clone();
    fleet.set("LEDGER__URL", &ledger);
    fleet.add("extractor").unwrap();
    for (service, is_ready) in fleet.services.iter().zip([200, 503, 200]) {
        assert_eq!(
            (service.probe("/healthz").await, service.probe("/readyz").await),
            (Some(200), Some(is_ready))
        );
    }
    assert!(session("early").compact(fleet.url()).await.unwrap().contains(RULE));

    nats.restart().unwrap();
    redis.restart().unwrap();
    postgres.restart().unwrap();
    postgres.database("late").unwrap();
    fleet.nats = Some(nats);
    let is_ready = async || fleet.ledger().probe("/readyz").await.filter(|status| *status == 200);
    eventually("the ledger", is_ready).await.unwrap();
    let mut tries = 0..;
    let is_whole = async || {
        let summary = session(&tries.next()?.to_string()).compact(fleet.url()).await.ok()?;
        block_in(&summary)?.contains(UNDERSTOOD).then_some(())
    };
    eventually("a block with the model's fact", is_whole).await.unwrap();
    assert_eq!(fleet.settled_legs(1).await.unwrap()[0].outcome, Some(Outcome::Winner));
}

#[tokio::test]
async fn a_gateway_that_is_told_to_stop_finishes_its_streams_and_takes_no_more() {
    let gate = Gate::closed();
    let mut stage = Stage::new(Kind::Embedded, "drain = '50s'", slowly(&gate)).await;
    let mut stream = open_stream(session("s").user("slowly").turn(stage.url())).await;
    stage.gateway().process.signal("TERM").unwrap();
    eventually("a refusal", async || send(session("s").turn(stage.url())).await.err())
        .await
        .unwrap();
    gate.open();
    assert_eq!(stream.next().await.unwrap().unwrap(), END);
    assert!(stream.next().await.is_none());
    let process = &mut stage.deployment.services[0].process;
    assert!(process.ends_well());
    assert!(!process.log().contains("still in hand"));
}

#[tokio::test]
async fn a_job_that_outlasts_the_drain_is_returned_at_once() {
    let gate = Gate::closed();
    let settings = format!("{HURRIES}drain = '0s'\nextractor.lease = '10m'\n");
    let mut stage = Stage::fleet(&settings, gate.holding_extractions()).await;
    stage.compact(&mut session("s")).await;
    stage.model_is_called(1).await;
    assert!(stage.deployment.services[2].process.stop().unwrap());
    // Long before its lease is over. The call may yet be billed, so its leg stays open.
    stage.deployment.add("extractor").unwrap().counts_up_to("jobs", "busy", 1).await.unwrap();
    assert_eq!(
        (stage.provider.extractions().len(), stage.legs().await.unwrap()[0].outcome),
        (1, None)
    );
}

#[tokio::test]
async fn an_opaque_compaction_during_an_outage_is_pinned_once_the_store_is_back() {
    let mut scene = Scene::new(Kind::Fleet, "").await;
    scene.stage.deployment.redis.as_mut().unwrap().process.kill();
    let mut session = scripted::Session::new(CODEX, "s");
    scene.compact_opaquely(0, session.user(RULE), 0).await;
    scene.stage.deployment.redis.as_mut().unwrap().restart().unwrap();
    let is_linked = async || scene.redis::<Vec<String>>(&["KEYS", "*:link:*"]).await.pop();
    eventually("the link", is_linked).await.unwrap();
    assert_has(&scene.turn(session.user("Go on.")).await, &[RULE], &[]);
}
