//! Seeded sessions through a real gateway and worker, with rewinds, forks, late results and edits.

use std::collections::BTreeSet;

use capsule::{BranchBinding, Owner};
use fastrand::Rng;
use rig::Kind;
use scripted::{Agent, Seen, Session, story};
use serde_json::{Value, json};

use crate::stage::{Gate, Stage, extracting};

const STEPS: usize = 40;
/// A model that is shown this does not answer until the session is over.
const SLOW: &str = "The nightly job is slow.";

/// A branch, and what its next block must and must not have.
#[derive(Clone)]
struct Thread {
    /// After each compaction, to rewind to.
    sessions: Vec<Session>,
    remembered: BTreeSet<String>,
    forgotten: BTreeSet<String>,
}

impl Thread {
    fn binding(&self) -> BranchBinding {
        Owner::local().bind(&["claude-code".into(), self.sessions[0].id.clone()])
    }

    async fn compact(&mut self, stage: &Stage, rng: &mut Rng) {
        if rng.u8(..4) == 0 {
            self.sessions.truncate(rng.usize(1..=self.sessions.len()));
        }
        let (mut session, store) = (self.sessions.last().unwrap().clone(), stage.any_store().await);
        let rule = format!("Never edit part{}/.", rng.u8(..8));
        // Typing it again brings it back.
        self.forgotten.remove(&rule);
        let said = format!("{rule} Wrong again in {}, didn't I say German?", rng.u32(..));
        session.user(&said).user(if rng.u8(..5) == 0 { SLOW } else { "Go on." });
        let block = stage.compact(&mut session).await;
        assert!(
            self.remembered.iter().all(|fact| block.contains(fact)),
            "{:?} in {block}",
            self.remembered
        );
        assert!(
            !self.forgotten.iter().any(|fact| block.contains(fact)),
            "{:?} in {block}",
            self.forgotten
        );
        assert!(
            !store.branch(&Owner::local(), self.binding()).await.unwrap().log.entries().is_empty()
        );
        self.sessions.push(session);
    }

    async fn edit(&mut self, stage: &Stage, rng: &mut Rng) {
        let branch = format!("branches/{}", self.binding());
        let (_, current) = stage.api("", &format!("GET {branch}/capsule"), Value::Null).await;
        let (route, body) =
            match rng.choice(current["lines"].as_array().unwrap()).filter(|_| rng.bool()) {
                Some(line) => {
                    let text = line["text"].as_str().unwrap();
                    self.remembered.remove(text);
                    self.forgotten.insert(text.into());
                    (format!("POST {branch}/forget"), json!({ "fact": line["id"] }))
                }
                None => {
                    let text = format!("Always lint area{}/.", rng.u8(..6));
                    self.forgotten.remove(&text);
                    self.remembered.insert(text.clone());
                    (format!("POST {branch}/remember"), json!({ "text": text }))
                }
            };
        assert_eq!(stage.api("", &route, body).await.0, 200);
    }
}

/// Finds every complaint that it is shown.
fn finds_complaints(request: &Seen) -> scripted::Reply {
    if request.is_extraction() {
        story::deciding(request, |text| text.contains("German"))
    } else {
        story::reply(request)
    }
}

#[tokio::test]
async fn blocks_follow_the_edits_and_replay_equals_the_live_state() {
    for (seed, kind) in [(1, Kind::Embedded), (2, Kind::Fleet)] {
        let (rng, gate) = (&mut Rng::with_seed(seed), Gate::closed());
        let script = gate
            .holding(|request| request.is_extraction() && request.mentions(SLOW), finds_complaints);
        let stage = Stage::new(
            kind,
            &extracting("continuity.barrier = '3s'\nextractor.concurrency = 64\n"),
            script,
        )
        .await;
        let sessions = vec![Session::new(Agent::ClaudeCode, "main")];
        let mut threads =
            vec![Thread { sessions, remembered: BTreeSet::new(), forgotten: BTreeSet::new() }];
        threads[0].compact(&stage, rng).await;
        for step in 0..STEPS {
            let at = rng.usize(..threads.len());
            match rng.u8(..10) {
                0..=3 => threads[at].edit(&stage, rng).await,
                4 => {
                    let session = Session {
                        id: format!("fork {step}"),
                        ..threads[at].sessions.last().unwrap().clone()
                    };
                    // What its parent's block held and its parent then forgot must not come back in it.
                    let mut fork = Thread {
                        sessions: vec![session],
                        remembered: BTreeSet::new(),
                        ..threads[at].clone()
                    };
                    fork.compact(&stage, rng).await;
                    fork.forgotten.clear();
                    threads.push(fork);
                }
                _ => threads[at].compact(&stage, rng).await,
            }
        }
        gate.open();
        stage.jobs_are_merged(stage.gateway().count("publications", "stored").await).await;
        let (store, mut late) = (stage.any_store().await, 0);
        for thread in &threads {
            let log = store.branch(&Owner::local(), thread.binding()).await.unwrap().log;
            for (entry, capsule) in log.replay() {
                let capsule = capsule.unwrap();
                if log.newest_at(capsule.boundary()) == Some(entry) {
                    assert_eq!(
                        store.load(capsule.boundary()).await.unwrap(),
                        Some(capsule),
                        "seed {seed}"
                    );
                }
                late += usize::from(
                    log.compaction_of(entry) < log.compactions
                        && entry.seq > log.current().unwrap().seq,
                );
            }
        }
        assert!(threads.len() > 1, "seed {seed} has no fork, or no late result");
        assert!(late > 0, "seed {seed} has no fork, or no late result");
    }
}
