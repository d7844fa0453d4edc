use std::time::Duration;

use capsule::{
    Boundary, Budget, Capsule, Digest, Event, Evidence, Fact, Hex, Kind, Origin, Owner, Position,
    Source,
};
use futures_util::future::join_all;
use rig::Server;
use sqlx::AnyPool;
use store::{Attempt, Pin, Record, Scope, SeenMessage, Stamp, Store};

super::on_both_sides!(
    the_first_commit_wins,
    a_swap_compares_revision_and_digest,
    a_job_waits_until_it_is_finished,
    a_value_is_kept_for_its_owner_and_replaced_by_cas,
    state_expires_unless_it_is_used,
    a_conversation_expires_early_even_if_it_is_read,
    a_revision_and_its_entry_are_written_together_or_not_at_all,
    a_list_is_paged_through_ties_and_kept_to_its_scope
);

const BUDGET: Budget = Budget::of(2500);
const RETENTION: Duration = Duration::from_secs(4);

async fn fleet() -> (Store, Server) {
    on_redis(RETENTION)
}

async fn embedded(pool: AnyPool) -> Store {
    on_sqlite(pool, RETENTION).await
}

pub fn on_redis(retention: Duration) -> (Store, Server) {
    let redis = Server::redis().unwrap();
    (Store::new(store::Redis::new(&rig::redis_at(&redis.url), retention).unwrap()), redis)
}

pub async fn on_sqlite(pool: AnyPool, retention: Duration) -> Store {
    Store::new(store::Sqlite::open(pool, retention).await.unwrap())
}

pub fn window(branch: &str, typed: &str) -> (Capsule, Source) {
    let source = Source::new(0, vec![Event::Human(typed.into())], &capsule::Redactor::default());
    let boundary = Boundary::new(Owner::local().bind(&[branch.into()]), None, Digest(Hex([0; 32])));
    (Capsule::open(boundary, None, &source, BUDGET), source)
}

pub fn refined(capsule: &Capsule, text: &str) -> Capsule {
    let evidence = Evidence { origin: Origin::Typed, position: Position { window: 1, ordinal: 9 } };
    capsule.refine(&[Fact::new(Kind::Decision, text, evidence)], BUDGET).unwrap()
}

pub fn compacted(capsule: &Capsule) -> lineage::Event {
    lineage::Event::compacted(capsule.boundary().fingerprint, capsule.parent())
}

pub async fn create(store: &Store, capsule: &Capsule) -> bool {
    store.create(&Owner::local(), capsule, None, &compacted(capsule)).await.unwrap().is_some()
}

pub async fn swap(store: &Store, current: &Capsule, next: &Capsule) -> bool {
    let cause = lineage::Cause::Extracted { call_id: contracts::CallId(Hex([0; 16])) };
    let event = lineage::Event::new(cause, [current.name()]);
    store.swap(&Owner::local(), current, next, &event).await.unwrap()
}

async fn the_first_commit_wins(store: Store) {
    let (first, second) = (window("b", "Never \"push\" 🦀.").0, window("b", "Never pull.").0);
    assert_eq!(store.load(first.boundary()).await.unwrap(), None);
    assert!(create(&store, &first).await);
    assert!(!create(&store, &second).await);
    assert!(!store.awaits_job(first.boundary()).await.unwrap());
    assert_eq!(store.load(first.boundary()).await.unwrap(), Some(first));
}

async fn a_swap_compares_revision_and_digest(store: Store) {
    let (stored, twin) = (window("b", "Never push.").0, window("b", "Never pull.").0);
    let candidates: Vec<_> = ('a'..='h').map(|text| refined(&stored, &text.to_string())).collect();
    assert!(!swap(&store, &stored, &candidates[0]).await, "nothing is stored yet");
    create(&store, &stored).await;
    assert_eq!(twin.name(), stored.name());
    assert!(!swap(&store, &twin, &refined(&twin, "x")).await, "the digest differs");

    let swapped = join_all(candidates.iter().map(|next| swap(&store, &stored, next))).await;
    let winners: Vec<_> = candidates.iter().zip(swapped).filter(|(_, won)| *won).collect();
    assert_eq!(winners.len(), 1);
    assert_eq!(store.load(stored.boundary()).await.unwrap().as_ref(), Some(winners[0].0));
}

async fn a_job_waits_until_it_is_finished(store: Store) {
    let ((capsule, source), owner) = (window("b", "Never push."), Owner::local());
    let boundary = capsule.boundary();
    let attempt: Attempt =
        serde_json::from_str(include_str!("../../formats/1/attempt.json")).unwrap();
    assert!(store.add_attempt(&owner, boundary, &attempt).await.is_err());
    store.create(&owner, &capsule, Some(&source), &compacted(&capsule)).await.unwrap();
    for _ in 0..2 {
        store.add_attempt(&owner, boundary, &attempt).await.unwrap();
    }
    let extraction = store.extraction(&owner, boundary).await.unwrap().unwrap();
    assert_eq!(
        (extraction.capsule, extraction.source, extraction.attempts),
        (capsule, Some(source), vec![attempt])
    );
    let stranger = Owner { tenant: "other".parse().unwrap(), ..owner.clone() };
    assert!(store.extraction(&stranger, boundary).await.unwrap().is_none());

    assert!(store.awaits_job(boundary).await.unwrap());
    store.finish_job(&owner, boundary, None).await.unwrap();
    assert!(!store.awaits_job(boundary).await.unwrap());
    assert_eq!(store.extraction(&owner, boundary).await.unwrap().unwrap().source, None);
}

async fn a_value_is_kept_for_its_owner_and_replaced_by_cas(store: Store) {
    let (owner, ids) = (Owner::local(), [1, 2, 3].map(|byte| Digest(Hex([byte; 32]))));
    let keys = |owner| ids.map(|id| SeenMessage::key(owner, id));
    store.put(&keys(&owner)[..2], &SeenMessage::default()).await.unwrap();
    let found = async |owner| {
        store.use_each(&keys(owner)).await.unwrap().iter().map(Option::is_some).collect::<Vec<_>>()
    };
    let stranger = Owner { principal: "other".parse().unwrap(), ..owner.clone() };
    assert_eq!(
        (found(&owner).await, found(&stranger).await),
        (vec![true, true, false], vec![false; 3])
    );

    let pins: Vec<_> = (0..8)
        .map(|covers| Pin { covers, base: vec![window("b", "Never push.").0], ..Pin::default() })
        .collect();
    let (key, nothing) = (Pin::key(&owner, ids[0]), Stamp::default());
    let put = async |stamp, pin| store.put_if(&key, stamp, pin).await.unwrap().is_some();
    let won = join_all(pins.iter().map(|pin| put(&nothing, pin))).await;
    let (kept, stamp) = store.read(&key).await.unwrap();
    assert_eq!(won, pins.iter().map(|pin| Some(pin) == kept.as_ref()).collect::<Vec<_>>());
    assert!(put(&stamp, &pins[0]).await);
    assert!(!put(&stamp, &pins[1]).await, "a stamp wins once");
}

async fn state_expires_unless_it_is_used(store: Store) {
    let (used, unused) = (window("used", "Never push.").0, window("unused", "Never push.").0);
    for capsule in [&used, &unused] {
        create(&store, capsule).await;
    }
    let (owner, ids) = (Owner::local(), [used.digest(), unused.digest()]);
    let key = |id| SeenMessage::key(&owner, id);
    store.put(&ids.map(key), &SeenMessage::default()).await.unwrap();
    for _ in 0..9 {
        tokio::time::sleep(RETENTION / 8).await;
        assert!(store.load(used.boundary()).await.unwrap().is_some());
        assert!(store.use_one(key(ids[0])).await.unwrap().is_some());
    }
    assert_eq!(store.use_one(key(ids[1])).await.unwrap(), None);
    assert_eq!(store.load(unused.boundary()).await.unwrap(), None);
    assert!(create(&store, &unused).await);
    let counts = store.counts(&Scope::All).await.unwrap();
    assert_eq!((counts.branches, counts.compactions), (1, 3), "lists expire, and counts last");
}

async fn a_conversation_expires_early_even_if_it_is_read(store: Store) {
    let (owner, conversation) = (Owner::local(), managed::Conversation::new(Vec::new(), 0));
    let chat = store.chat(&owner, owner.bind(&[]));
    let kept = chat.change_keeping(Some((&conversation, RETENTION / 2)), 0, |chat| {
        chat.rests_until = Some(1);
        true
    });
    kept.await.unwrap();
    assert_eq!(chat.conversation().await.unwrap(), Some(conversation));
    // Redis keeps a key through the millisecond in which it expires.
    tokio::time::sleep(RETENTION / 2 + std::time::Duration::from_millis(5)).await;
    assert_eq!(chat.conversation().await.unwrap(), None);
    assert_eq!(chat.load().await.unwrap().rests_until, Some(1));
}

async fn a_revision_and_its_entry_are_written_together_or_not_at_all(store: Store) {
    let (owner, first) = (Owner::local(), window("b", "Never push.").0);
    let binding = first.boundary().branch_binding;
    let source = window("b", "Never pull.").1;
    let siblings = (1..=8).map(|byte| Boundary::new(binding, None, Digest(Hex([byte; 32]))));
    let siblings: Vec<_> = siblings.map(|at| Capsule::open(at, None, &source, BUDGET)).collect();
    create(&store, &first).await;
    let stale = store.branch(&owner, binding).await.unwrap();
    assert_eq!(join_all(siblings.iter().map(|one| create(&store, one))).await, [true; 8]);

    // Its boundary is as it was read, but its log is not.
    let edited = store
        .edit(
            stale,
            Some(&first),
            &refined(&first, "x"),
            &lineage::Event::new(lineage::Cause::Remembered, Some(first.name())),
        )
        .await;
    assert!(!edited.unwrap());
    assert_eq!(store.load(first.boundary()).await.unwrap().as_ref(), Some(&first));
    // And the other way round.
    let fresh = store.branch(&owner, binding).await.unwrap();
    let edited = store
        .edit(
            fresh,
            None,
            &refined(&first, "x"),
            &lineage::Event::new(lineage::Cause::Remembered, Some(first.name())),
        )
        .await;
    assert!(!edited.unwrap());
    let log = store.branch(&owner, binding).await.unwrap().log;
    assert_eq!(
        log.entries().iter().map(|entry| entry.seq).collect::<Vec<_>>(),
        Vec::from_iter(1..=9)
    );
}

async fn a_list_is_paged_through_ties_and_kept_to_its_scope(store: Store) {
    let owner = |name: &str| Owner { principal: name.parse().unwrap(), ..Owner::local() };
    // Ahead of the clock, so that none expires.
    let (later, mut listed) = (chrono::Utc::now() + chrono::Days::new(1), Vec::new());
    for index in 0..40 {
        let (whose, at) =
            (owner(["a", "b"][index % 2]), later + Duration::from_millis(index as u64 / 10));
        let binding = whose.bind(&[index.to_string()]);
        store.list(&whose, binding, at).await.unwrap();
        listed.push(((at.timestamp_millis(), binding), whose));
    }
    listed.sort_by_key(|(place, _)| std::cmp::Reverse(*place));
    for scope in [Scope::All, Scope::Owner(owner("a")), Scope::Tenant("other".parse().unwrap())] {
        let mut walked = Vec::new();
        while let page @ [_, ..] =
            &store.recent(&scope, walked.last().copied(), 3).await.unwrap()[..]
        {
            walked.extend_from_slice(page);
        }
        let expected = listed.iter().filter(|(_, whose)| scope.has(whose)).map(|(place, _)| *place);
        assert_eq!(walked, expected.collect::<Vec<_>>());
    }
}
