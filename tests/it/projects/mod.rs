//! What reaches beyond one window: projects, previews, memos, kept rules, handoffs and recall. Each story
//! is played in every way that a session can be carried.

mod gateway;
mod handoff;
mod keep;
mod notices;
mod recall;
mod sessions;
mod setup;

use std::path::PathBuf;

use rig::{Kind, Laptop, Output, eventually, strings};
use runtime::admin::with_query;
use scripted::{Agent, Session};
use serde_json::{Value, json};

use crate::{scene::Scene, stage::BINARY};

const POSTGRES: &str = "Always use PostgreSQL for the new tables.";

#[derive(Debug, Clone, Copy, PartialEq)]
enum Way {
    Hooks(Kind),
    Gateway(Kind),
}

/// Makes a test of a story for each way.
macro_rules! in_every_way {
    ($($story:ident),*) => {$(
        mod $story {
            use rig::Kind::*;

            use crate::projects::Way::*;

            crate::projects::in_every_way!(@ $story: hooks_on_a_laptop Hooks(Embedded), hooks_to_a_fleet Hooks(Fleet),
                a_laptops_gateway Gateway(Embedded), a_fleets_gateway Gateway(Fleet));
        }
    )*};
    (@ $story:ident: $($name:ident $way:expr),*) => {$(
        #[tokio::test]
        async fn $name() {
            super::$story($way).await;
        }
    )*};
}
use in_every_way;

/// A user with the projects `orders` and `billing`.
struct World {
    way: Way,
    laptop: Laptop,
    scene: Scene,
}

/// One session of Claude Code.
struct Chat<'a> {
    world: &'a World,
    folder: PathBuf,
    session: Session,
    subagent: Option<&'static str>,
    /// What the model read last, if its requests go through the gateway.
    context: Vec<Value>,
}

impl World {
    async fn new(way: Way) -> Self {
        Self::with(way, "").await
    }

    async fn with(way: Way, toml: &str) -> Self {
        let (Way::Hooks(kind) | Way::Gateway(kind)) = way;
        let (scene, mut laptop) =
            (Scene::new(kind, toml).await, Laptop::new(BINARY.as_ref()).unwrap());
        for file in ["orders/.git/HEAD", "orders/src/main.rs", "billing/.git/HEAD"] {
            laptop.write(file, "").unwrap();
        }
        if way == Way::Hooks(Kind::Embedded) {
            laptop.set("CONFIG", scene.config_file().to_str().unwrap());
        } else {
            laptop.set("HOOKS__URL", scene.url());
            laptop.set("ADMIN__URL", &scene.gateway().admin);
        }
        Self { way, laptop, scene }
    }

    fn path(&self, file: &str) -> PathBuf {
        self.laptop.path("").canonicalize().unwrap().join(file)
    }

    fn chat(&self, folder: &str, id: &str) -> Chat<'_> {
        let folder = self.path(folder);
        let session = Session::new(Agent::ClaudeCode, id).working_in(&folder);
        Chat { world: self, folder, session, subagent: None, context: Vec::new() }
    }

    /// Runs a command in `folder`, and returns its exit code and all that it printed.
    fn run_in(&self, folder: &str, arguments: &[&str]) -> (i32, String) {
        let output =
            self.laptop.command(arguments).current_dir(self.path(folder)).output().unwrap();
        (
            output.status.code().unwrap(),
            String::from_utf8([output.stdout, output.stderr].concat()).unwrap(),
        )
    }

    /// One in `orders` that must succeed.
    #[track_caller]
    fn run(&self, arguments: &[&str]) -> String {
        let (code, said) = self.run_in("orders", arguments);
        assert_eq!(code, 0, "{arguments:?}: {said}");
        said
    }
}

impl<'a> Chat<'a> {
    fn subagent(&self, id: &'static str) -> Chat<'a> {
        let mut session =
            Session::new(Agent::ClaudeCode, &self.session.id).working_in(&self.folder);
        session.headers.push(("x-claude-code-agent-id", id.into()));
        Chat {
            world: self.world,
            folder: self.folder.clone(),
            session,
            subagent: Some(id),
            context: Vec::new(),
        }
    }

    fn event(&self, name: &str, mut fields: Value) -> Value {
        (fields["hook_event_name"], fields["session_id"]) = (name.into(), json!(self.session.id));
        (fields["cwd"], fields["agent_id"]) = (json!(self.folder), json!(self.subagent));
        fields
    }

    fn hook(&self, name: &str, fields: Value) -> String {
        self.world.laptop.hook("claude", &self.event(name, fields)).unwrap()
    }

    /// Takes a turn, and returns what Carryover has newly given the model.
    async fn say(&mut self, text: &str) -> String {
        let is_first = self.session.user(text).typed.len() == 1;
        if let Way::Gateway(_) = self.world.way {
            let told = self.turn_at(0).await;
            self.is_stored(text).await;
            return told;
        }
        match self.subagent {
            Some(_) if is_first => self.hook("SubagentStart", json!({})),
            Some(_) => {
                self.hook("PostToolBatch", json!({ "tool_calls": [{ "tool_name": "Bash" }] }))
            }
            None => {
                let opening =
                    is_first.then(|| self.hook("SessionStart", json!({ "source": "startup" })));
                opening.unwrap_or_default()
                    + &self.hook("UserPromptSubmit", json!({ "prompt": text }))
            }
        }
    }

    /// It fails if anything that the model read before has changed.
    async fn turn_at(&mut self, gateway: usize) -> String {
        let scene = &self.world.scene;
        let output = scene.ask(gateway, &self.session).await.output();
        self.session.history.extend(output);
        let earlier = std::mem::replace(&mut self.context, scene.strict.last_context());
        assert_eq!(self.context[..earlier.len()], earlier);
        let new = self.context[earlier.len()..].iter().map(|message| strings(&message["content"]));
        new.filter(|text| text.contains("<carryover-")).collect()
    }

    /// A gateway writes beside the reply.
    async fn is_stored(&self, text: &str) {
        let route =
            format!("GET {}", with_query("recall", &[("words", Some(format!("{text:.200}")))]));
        let stored = async || {
            let found = self.world.scene.api("", &route, Value::Null).await.1;
            let is_ours = |said: &Value| said["branch"]["session"] == self.session.id[..];
            (self.subagent.is_some() || found["data"].as_array()?.iter().any(is_ours)).then_some(())
        };
        eventually("the turn to be stored", stored).await.unwrap();
    }

    async fn plan(&mut self, steps: &[&str]) {
        let todos: Vec<_> =
            steps.iter().map(|step| json!({ "content": step, "status": "pending" })).collect();
        let input = json!({ "todos": todos });
        self.session.tool("TodoWrite", input.clone(), "Done.");
        if let Way::Hooks(_) = self.world.way {
            self.hook(
                "PostToolBatch",
                json!({ "tool_calls": [{ "tool_name": "TodoWrite", "tool_input": input }] }),
            );
        }
        self.say("Thanks for the list.").await;
    }

    /// Returns all that the new window has been given by its first turn.
    async fn compact(&mut self) -> String {
        self.context.clear();
        let opening = match self.world.way {
            Way::Gateway(_) => self.world.scene.compact(&mut self.session).await,
            Way::Hooks(_) => {
                self.hook("SessionStart", json!({ "source": "compact" }))
                    + &self.hook("PostCompact", json!({ "compact_summary": "An orders service." }))
            }
        };
        opening + &self.say(&format!("Thanks, that was part {}.", self.session.typed.len())).await
    }
}
