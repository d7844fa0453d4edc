//! The ways in which JetStream is weaker than it looks, and tenants' lanes on it.

use std::time::Duration;

use async_nats::jetstream::{
    self,
    consumer::{PullConsumer, pull},
    message::PublishMessage,
    stream::{Config, DiscardPolicy, RetentionPolicy},
};
use contracts::Outcome;
use futures_util::StreamExt;
use queue::{Backend, Delivery, Disposition, Error, Lane, Nats, Topic};
use rig::{Kind, Server, eventually};
use scripted::story::{self, RULE, UNDERSTOOD};

use super::{admin, session_of, tenant};
use crate::stage::{Gate, HURRIES, Stage, WAITS, extracting, session};

const JOBS: &str = "CARRYOVER_JOBS";
const LEASE: Duration = Duration::from_secs(30);

async fn connect(server: &Server) -> jetstream::Context {
    jetstream::new(async_nats::connect(&server.url).await.unwrap())
}

/// As the first release created it.
fn without_lanes() -> Config {
    Config {
        name: JOBS.into(),
        subjects: vec!["carryover.jobs".into()],
        retention: RetentionPolicy::WorkQueue,
        discard: DiscardPolicy::New,
        max_messages: 100_000,
        ..Config::default()
    }
}

async fn next(queue: &Nats) -> Delivery {
    eventually("a job", async || queue.take(Topic::Jobs, LEASE, 1).await.ok()?.pop()).await.unwrap()
}

#[tokio::test]
async fn a_job_that_deduplication_has_forgotten_makes_no_second_call() {
    let mut stage = Stage::fleet(WAITS, story::provide).await;
    let client = stage.jetstream().await.client();
    eventually("the stream", async || stage.jetstream().await.get_stream(JOBS).await.ok())
        .await
        .unwrap();
    let mut jobs = client.subscribe("carryover.jobs").await.unwrap();
    client.request("$JS.API.INFO", "".into()).await.unwrap();
    stage.compact(&mut session("s")).await;
    let job = jobs.next().await.unwrap();
    stage.jobs_drain().await;

    stage.deployment.nats.as_mut().unwrap().restart().unwrap();
    let again = PublishMessage::build().payload(job.payload).headers(job.headers.unwrap());
    let publish = async || {
        stage.jetstream().await.send_publish("carryover.jobs", again.clone()).await.ok()?.await.ok()
    };
    assert!(!eventually("the ack", publish).await.unwrap().duplicate);
    stage.worker().counts_up_to("jobs", "duplicate", 1).await.unwrap();
    assert_eq!(
        (stage.provider.extractions().len(), stage.settled_legs(1).await.unwrap().len()),
        (1, 1)
    );
}

#[tokio::test]
async fn a_stale_ack_that_deletes_a_running_job_loses_nothing() {
    let gate = Gate::closed();
    let mut stage =
        Stage::fleet(&format!("{HURRIES}extractor.lease = '1s'\n"), gate.holding_extractions())
            .await;
    let jetstream = stage.jetstream().await;
    let consumer = async || jetstream.get_consumer_from_stream("jobs", JOBS).await.ok();
    let consumer: PullConsumer = eventually("the consumer", consumer).await.unwrap();
    stage.deployment.services[2].process.kill();
    let block = stage.compact(&mut session("s")).await;
    let stale = consumer.batch().max_messages(1).expires(rig::PATIENCE).messages().await;
    let stale = stale.unwrap().next().await.unwrap().unwrap();

    stage.deployment.services[2].restart().unwrap();
    stage.model_is_called(1).await;
    stale.double_ack().await.unwrap();
    stage.jobs_drain().await;
    gate.open();
    stage.jobs_are_merged(1).await;
    assert!(stage.stored(&block).await.contents().has_said(UNDERSTOOD));
    let legs = stage.settled_legs(1).await.unwrap();
    assert_eq!((legs.len(), legs[0].outcome), (1, Some(Outcome::Winner)));
}

#[tokio::test]
async fn a_job_past_its_last_delivery_takes_up_no_room() {
    let mut stage =
        Stage::fleet(&format!("{HURRIES}extractor.max_deliveries = 1\n"), story::provide).await;
    stage.deployment.services[1].process.kill();
    stage.compact(&mut session("s")).await;
    stage.worker().counts_up_to("jobs", "given_up", 1).await.unwrap();
    assert_eq!(stage.jobs_drain().await, 1);
    let consumer: PullConsumer =
        stage.jetstream().await.get_consumer_from_stream("jobs", JOBS).await.unwrap();
    assert_eq!(consumer.cached_info().config.max_deliver, -1);
}

#[tokio::test]
async fn a_window_past_the_payload_limit_still_makes_its_job() {
    let stage = Stage::fleet(WAITS, story::provide).await;
    let mut session = session("s");
    for number in 0..3 {
        session
            .user(&format!("Here is log {number}:\n```\n{}\n```", "x".repeat(400_000)))
            .assistant("Seen.");
    }
    assert!(stage.compact(&mut session).await.contains(UNDERSTOOD));
}

#[tokio::test]
async fn a_full_cluster_is_never_taken_to_have_stored_a_retry() {
    let nodes = Server::nats_cluster().unwrap();
    let mut jetstream = connect(&nodes[0]).await;
    jetstream.set_timeout(Duration::from_secs(2));
    let config = Config { max_messages: 1, num_replicas: 3, ..without_lanes() };
    eventually("a leader", async || jetstream.create_stream(config.clone()).await.ok())
        .await
        .unwrap();
    let queue = Nats::new(&rig::nats_at(&nodes[1].url)).unwrap();
    let publish = async |id: &str| queue.publish(&Lane::main(Topic::Jobs), id, id.into()).await;
    eventually("the first", async || publish("first").await.ok()).await.unwrap();
    for _ in 0..3 {
        assert!(matches!(publish("second").await, Err(Error::Full)));
    }
}

#[tokio::test]
async fn a_record_that_nats_acknowledged_and_lost_leaves_an_unknown_leg_and_not_a_free_one() {
    let gate = Gate::closed();
    let settings = format!("{HURRIES}extractor.timeout = '8s'\nextractor.lease = '1s'\n");
    let mut stage = Stage::fleet(&settings, gate.holding_extractions()).await;
    stage.compact(&mut session("s")).await;
    stage.model_is_called(1).await;
    stage.deployment.services[1].process.kill();
    gate.open();
    stage.jobs_drain().await;

    let nats = stage.deployment.nats.as_mut().unwrap();
    nats.wipe().and_then(|()| nats.restart()).unwrap();
    stage.deployment.services[1].restart().unwrap();
    let leg = stage.settled_legs(1).await.unwrap().remove(0);
    assert_eq!((leg.outcome, leg.cost), (Some(Outcome::Unknown), None));
    stage.compact(&mut session("afterwards")).await;
    assert_eq!(stage.settled_legs(2).await.unwrap()[1].outcome, Some(Outcome::Winner));
}

#[tokio::test]
async fn a_stream_from_before_lanes_keeps_its_jobs_and_gains_them() {
    let nats = Server::nats().unwrap();
    let jetstream = connect(&nats).await;
    let mut stream = jetstream.create_stream(without_lanes()).await.unwrap();
    stream
        .create_consumer(pull::Config {
            durable_name: Some("jobs".into()),
            ..pull::Config::default()
        })
        .await
        .unwrap();
    jetstream.publish("carryover.jobs", "old".into()).await.unwrap().await.unwrap();

    let (queue, lane) =
        (Nats::new(&rig::nats_at(&nats.url)).unwrap(), Lane::of(&"A. B *".parse().unwrap()));
    queue.publish(&lane, "id", "new".into()).await.unwrap();
    let mut jobs = [next(&queue).await.payload, next(&queue).await.payload];
    jobs.sort();
    assert_eq!(jobs, [b"new", b"old"]);

    // A lane that is full refuses its own tenant alone, and drops nothing.
    let config = stream.info().await.unwrap().config.clone();
    assert_eq!((config.max_messages_per_subject, config.max_messages), (100_000, 1_000_000));
    jetstream.update_stream(Config { max_messages_per_subject: 1, ..config }).await.unwrap();
    assert!(matches!(queue.publish(&lane, "more", "more".into()).await, Err(Error::Full)));
    queue.publish(&Lane::of(&"other".parse().unwrap()), "other", "other".into()).await.unwrap();
    assert_eq!(queue.depth(Topic::Jobs).await.unwrap(), 3);
}

#[tokio::test]
async fn one_tenants_flood_does_not_starve_anothers_job() {
    for kind in [Kind::Fleet, Kind::Embedded] {
        let (gate, settings) = (
            Gate::closed(),
            admin("key") + "continuity.barrier = '0s'\nextractor.concurrency = 1\n",
        );
        let toml = extracting(&settings) + &tenant("loud") + &tenant("quiet");
        let mut stage = Stage::new(kind, &toml, gate.holding_extractions()).await;
        stage.deployment.admin_key = Some("key".into());
        for (number, key) in (1..).zip(["loud"; 12].into_iter().chain(["quiet"])) {
            assert!(stage.compact(&mut session_of(key, &number.to_string())).await.contains(RULE));
            stage.gateway().counts_up_to("publications", "stored", number).await.unwrap();
        }
        gate.open();
        let legs = stage.settled_legs(13).await.unwrap();
        let place = legs.iter().position(|leg| leg.tenant.as_str() == "quiet").unwrap();
        assert!(place <= 2, "{kind:?}: it was served after {place} of the flood");
    }
}

#[tokio::test]
async fn what_a_stream_still_holds_after_its_ack_is_no_part_of_the_depth() {
    let nats = Server::nats().unwrap();
    let keeps_all = Config { retention: RetentionPolicy::Limits, ..without_lanes() };
    connect(&nats).await.create_stream(keeps_all).await.unwrap();
    let queue = Nats::new(&rig::nats_at(&nats.url)).unwrap();
    for id in ["done", "in hand", "waiting"] {
        queue.publish(&Lane::main(Topic::Jobs), id, id.into()).await.unwrap();
    }
    assert_eq!(queue.depth(Topic::Jobs).await.unwrap(), 3);
    next(&queue).await.receipt.settle(Disposition::Done).await.unwrap();
    next(&queue).await;
    assert_eq!(queue.depth(Topic::Jobs).await.unwrap(), 2);
}
