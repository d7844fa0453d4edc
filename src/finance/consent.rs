//! Who makes a change to the books, and whether it goes ahead once its effect has been shown.

use std::io::{IsTerminal, stdin, stdout};

use anyhow::ensure;
use capsule::Label;
use clap::Args;

use crate::{failure::refused, terminal};

#[derive(Args)]
pub struct Consent {
    /// Who decides this, for the record; the default is your login name
    #[arg(long, value_name = "NAME")]
    actor: Option<Label>,
    /// Show the effect, and change nothing
    #[arg(long, conflicts_with = "yes")]
    pub dry_run: bool,
    /// Go ahead without asking
    #[arg(long, short)]
    yes: bool,
}

/// What happens with no terminal to ask at, and no `--yes`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Unasked {
    /// The command names the one thing that it changes.
    GoesAhead,
    /// It could reach further than was meant.
    Stops,
}

impl Consent {
    pub fn actor(&self) -> Option<Label> {
        let login = |name| std::env::var(name).ok()?.parse().ok();
        self.actor.clone().or_else(|| login("USER").or_else(|| login("LOGNAME")))
    }

    /// Returns false for a dry run. A no is an error, so that no script takes it for success.
    pub fn is_given(&self, question: &str, unasked: Unasked) -> anyhow::Result<bool> {
        if self.dry_run {
            return terminal::print("This was a dry run, so nothing has changed.\n")
                .map(|()| false);
        }
        // A script that is run from a terminal shares its input, but seldom its output too.
        if !self.yes
            && stdin().is_terminal()
            && (stdout().is_terminal() || unasked == Unasked::Stops)
        {
            ensure!(terminal::confirms(question, false)?, "nothing has changed");
        } else if !self.yes {
            ensure!(
                unasked == Unasked::GoesAhead,
                refused("nothing has changed; add --yes to go ahead".into())
            );
        }
        Ok(true)
    }
}
