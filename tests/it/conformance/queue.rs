use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use contracts::Job;
use queue::{Backend, Consumer, Delivery, Disposition, Lane, Queue, Topic};
use rig::{Server, eventually};
use runtime::server::Tasks;
use sqlx::AnyPool;

use crate::stage::Gate;

super::on_both_sides!(
    a_message_comes_until_it_is_acked,
    heartbeats_hold_as_many_jobs_as_the_limit_allows
);

const LEASE: Duration = Duration::from_secs(2);

async fn fleet() -> (queue::Nats, Server) {
    let nats = Server::nats().unwrap();
    (queue::Nats::new(&rig::nats_at(&nats.url)).unwrap(), nats)
}

async fn embedded(pool: AnyPool) -> queue::Sqlite {
    queue::Sqlite::open(pool).await.unwrap()
}

async fn next(queue: &impl Backend, topic: Topic) -> Delivery {
    eventually("a message", async || queue.take(topic, LEASE, 1).await.unwrap().pop())
        .await
        .unwrap()
}

async fn a_message_comes_until_it_is_acked(queue: impl Backend) {
    for (topic, payload) in
        [(Topic::Jobs, "job"), (Topic::Jobs, "the same job again"), (Topic::Legs, "leg")]
    {
        queue.publish(&Lane::main(topic), "id", payload.into()).await.unwrap();
    }
    assert_eq!(next(&queue, Topic::Legs).await.payload, b"leg");
    let silent = next(&queue, Topic::Jobs).await;
    let returned = next(&queue, Topic::Jobs).await;
    returned.receipt.settle(Disposition::RetryAfter(Duration::from_millis(10))).await.unwrap();
    let acked = next(&queue, Topic::Jobs).await;
    acked.receipt.settle(Disposition::Done).await.unwrap();
    let deliveries = [silent, returned, acked].map(|delivery| (delivery.number, delivery.payload));
    assert_eq!(deliveries, [1, 2, 3].map(|number| (number, b"job".to_vec())));

    tokio::time::sleep(LEASE).await;
    assert!(queue.take(Topic::Jobs, LEASE, 1).await.unwrap().is_empty());
}

async fn heartbeats_hold_as_many_jobs_as_the_limit_allows(queue: impl Backend + 'static) {
    let (queue, tasks, gate) = (Queue::new(queue), Tasks::default(), Gate::closed());
    let job: Job = serde_json::from_str(include_str!("../../formats/1/job.json")).unwrap();
    for source_revision in 0..5 {
        queue.publish_job(&Job { source_revision, ..job.clone() }).await.unwrap();
    }
    let started = Arc::new(Mutex::new(Vec::new()));
    let consume = |concurrency| {
        let shared = (started.clone(), gate.clone());
        Consumer { topic: Topic::Jobs, concurrency, lease: LEASE }.spawn(
            &tasks,
            queue.clone(),
            move |_, number| {
                let (started, gate) = shared.clone();
                async move {
                    started.lock().unwrap().push(number);
                    gate.pass().await;
                    Disposition::Done
                }
            },
        );
    };
    consume(3);
    let have_started = async |count| {
        eventually("jobs", async || (started.lock().unwrap().len() >= count).then_some(())).await
    };
    have_started(3).await.unwrap();
    tokio::time::sleep(LEASE * 2).await;
    assert_eq!(*started.lock().unwrap(), [1; 3]);
    // A second consumer has room for all five, and finds only the two that nobody holds.
    consume(5);
    have_started(5).await.unwrap();
    tokio::time::sleep(LEASE / 2).await;
    gate.open();
    tasks.stop(rig::PATIENCE).await;
    assert_eq!(*started.lock().unwrap(), [1; 5]);
}
