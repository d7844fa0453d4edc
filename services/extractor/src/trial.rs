//! One small call on each route, to learn whether its provider takes our requests. It is admitted
//! and billed like any other.

use std::sync::OnceLock;

use capsule::{Hex, Label, Owner};
use contracts::{CallId, ExtractorOutput, LegRecord, Role};
use wire::Answer;

use crate::{
    Worker,
    call::{Call, Errand},
    moves, prompt,
};

const INPUT: &str = r#"{"known_facts":[],"messages":[{"user":[[1,"left_out","Never edit anything under vendor/."],[2,"constraint","Run the tests."]]}]}"#;
const SENTENCES: usize = 2;

#[derive(Default)]
struct Trial {
    fault: OnceLock<String>,
}

impl Errand for Trial {
    type Answer = ();
    const SPARES_RESTING_ROUTES: bool = false;

    fn hear_fault(&self, why: String) {
        self.fault.get_or_init(|| why);
    }

    fn read(&self, answer: &Answer) -> Option<()> {
        moves::read(answer.text.as_ref()?, SENTENCES).map(drop)
    }

    async fn is_wanted(&self) -> Result<bool, store::Error> {
        Ok(true)
    }

    async fn keep(&self, _: &LegRecord, _: Option<&()>) -> Result<(), store::Error> {
        Ok(())
    }

    async fn kept(&self) -> Result<Option<()>, store::Error> {
        Ok(None)
    }
}

impl Worker {
    /// Each route's name, and what was wrong with its call, if anything.
    pub async fn try_routes(&self) -> Vec<(Label, Option<String>)> {
        let mut tried = Vec::new();
        for route in &self.routes {
            let call = Call {
                id: CallId(Hex(runtime::random())),
                owner: &Owner::local(),
                role: Role::CompactionContinuityExtractor,
                routes: std::slice::from_ref(&route.name),
                agent_model: None,
                instructions: prompt::INSTRUCTIONS,
                input: INPUT.into(),
                schema: Some(ExtractorOutput::strict_schema()),
                max_output_tokens: self.config.extractor.max_output_tokens,
            };
            let trial = Trial::default();
            let unfinished = self.fail_over(&call, &trial, Vec::new()).await.err();
            let fault = unfinished.map(|error| error.to_string()).or(trial.fault.into_inner());
            tried.push((route.name.clone(), fault));
        }
        tried
    }
}
