//! A copy of the price list's context windows. Workers bring it from the ledger, which a gateway
//! has no key for.

use config::{Config, usual_context_window};
use contracts::ContextWindows;

use crate::{Error, Store, Write, in_time, keys, parse_any};

/// No model's name has a control character.
const EDITION: &str = "\tedition";

impl Store {
    /// From `context_windows`, or else from the price list, or else its usual size.
    pub async fn context_window(&self, config: &Config, model: &str) -> Result<Option<u32>, Error> {
        if let Some(tokens) = config.context_window(model) {
            return Ok(Some(tokens));
        }
        let [tokens] = self.peek(keys::CONTEXT_WINDOWS, [model]).await?;
        Ok(parse_any(tokens.as_ref().filter(|_| model != EDITION))?.or(usual_context_window(model)))
    }

    /// It is 0 where there is no copy.
    pub async fn context_windows_edition(&self) -> Result<i64, Error> {
        let [edition] = self.peek(keys::CONTEXT_WINDOWS, [EDITION]).await?;
        Ok(parse_any(edition.as_ref())?.unwrap_or(0))
    }

    pub async fn add_context_windows(&self, windows: &ContextWindows) -> Result<(), Error> {
        let models = windows.data.iter().map(|one| (one.model.as_str(), one.tokens.to_string()));
        let fields: Vec<_> = models.chain([(EDITION, windows.edition.to_string())]).collect();
        in_time(self.backend.set(&[Write::new(keys::CONTEXT_WINDOWS.into(), fields).lasting()]))
            .await
    }
}
