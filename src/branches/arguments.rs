//! The arguments of the commands on branches.

use std::path::PathBuf;

use capsule::{Kind, Label};
use clap::{Args, Subcommand, ValueEnum, ValueHint};

#[derive(Subcommand)]
pub enum Action {
    /// List sessions, the last used first
    #[command(name = "sessions", visible_alias = "branches")]
    Branches {
        /// Only those whose title, project or agent has these words
        #[arg(conflicts_with = "totals")]
        words: Vec<String>,
        /// Only this project's
        #[arg(long, conflicts_with = "totals")]
        project: bool,
        #[command(flatten)]
        whose: Whose,
        /// How many, up to 200
        #[arg(long, default_value_t = 20, value_name = "N")]
        limit: u32,
        /// Go on from an earlier page
        #[arg(long)]
        cursor: Option<String>,
        /// Show the lifetime's figures instead
        #[arg(long, conflicts_with_all = ["limit", "cursor"])]
        totals: bool,
        #[command(flatten)]
        output: Output,
    },
    /// Show what a session would carry if it compacted now, or how that has changed
    Show(Show),
    /// Show where a fact came from, and what it replaced
    Explain {
        /// Its id, the start of that, or some of its words
        #[arg(required = true)]
        fact: Vec<String>,
        #[command(flatten)]
        on: On,
        #[command(flatten)]
        output: Output,
    },
    /// Add a fact, which the model is told at its next turn
    Remember {
        #[arg(required = true)]
        text: Vec<String>,
        /// The default is what the text reads as
        #[arg(long, ignore_case = true)]
        kind: Option<KindName>,
        #[command(flatten)]
        edit: Edit,
    },
    /// Remove a fact, and keep it out until you type it again or remember it
    Forget {
        /// Its id, the start of that, or some of its words
        #[arg(required_unless_present = "undo")]
        fact: Vec<String>,
        /// Bring back that fact or, with none, the last that was forgotten
        #[arg(long)]
        undo: bool,
        #[command(flatten)]
        edit: Edit,
    },
    /// Make a fact a rule of this project, which then opens each of its sessions
    Keep(Keep),
    /// Give what a session carries to the next session in this project, in any agent
    Handoff {
        #[command(flatten)]
        pick: Pick,
        /// Call off the handoff that waits in this project
        #[arg(long, conflicts_with = "branch")]
        cancel: bool,
        #[command(flatten)]
        output: Output,
    },
    /// Search all that you typed in a session, including what is not carried
    Recall(Recall),
    /// Go back to an earlier revision's facts and plan, apart from what is forgotten
    Restore {
        /// Its number in `carryover show --timeline`
        revision: u32,
        #[command(flatten)]
        edit: Edit,
    },
    /// Add an exported session's facts to a session, apart from any that contradict it
    Import {
        /// A file of `carryover export`, or - for standard input
        #[arg(value_hint = ValueHint::FilePath)]
        file: PathBuf,
        #[command(flatten)]
        edit: Edit,
    },
    /// Compact a managed chat into a new branch; or show, approve or cancel its compaction
    Compact(Compact),
    /// Remove all that is stored of a session, or of all your sessions
    #[command(
        after_help = "With --tenant or --principal and no SESSION, it erases every session of theirs. On a laptop, the tenant is `local`."
    )]
    Erase {
        #[command(flatten)]
        pick: Pick,
        /// Do not ask first
        #[arg(long, short)]
        yes: bool,
        #[command(flatten)]
        output: Output,
    },
    /// Rebuild each revision from a session's log alone, and confirm its digest
    Replay {
        #[command(flatten)]
        pick: Pick,
        #[command(flatten)]
        output: Output,
    },
}

#[derive(Args)]
pub struct Show {
    #[command(flatten)]
    pub pick: Pick,
    /// Show that revision as it was stored
    #[arg(long, short, value_name = "N", group = "view")]
    pub revision: Option<u32>,
    /// What changed from one revision to another, as 2..5, or to the current one, as 2
    #[arg(long, value_name = "FROM[..TO]", value_parser = range, group = "view")]
    pub diff: Option<(u32, Option<u32>)>,
    /// Every revision with its changes, the newest first
    #[arg(long, group = "view")]
    pub timeline: bool,
    #[command(flatten)]
    pub output: Output,
}

#[derive(Args)]
pub struct Keep {
    /// Its id, the start of that, or some of its words
    #[arg(required = true)]
    pub fact: Vec<String>,
    /// Keep the words as you give them here, and look for no fact
    #[arg(long)]
    pub new: bool,
    /// Add it to AGENTS.md, CLAUDE.md or another such file, and not to .carryover/rules
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    pub to: Option<PathBuf>,
    /// Send it only when the agent touches a file that matches
    #[arg(long, value_name = "GLOB", conflicts_with = "to")]
    pub paths: Vec<String>,
    #[command(flatten)]
    pub on: On,
    #[command(flatten)]
    pub output: Output,
}

#[derive(Args)]
pub struct Recall {
    #[arg(required = true)]
    pub words: Vec<String>,
    /// Search every session of this project
    #[arg(long, conflicts_with = "branch")]
    pub project: bool,
    /// How many sentences, up to 50
    #[arg(long, default_value_t = 10, value_name = "N")]
    pub limit: u32,
    #[command(flatten)]
    pub on: On,
    #[command(flatten)]
    pub output: Output,
}

#[derive(Args)]
pub struct Compact {
    #[command(flatten)]
    pub pick: Pick,
    /// Only show its state and its notices
    #[arg(long, group = "step")]
    pub status: bool,
    /// Let the task that waits for approval run
    #[arg(long, group = "step")]
    pub approve: bool,
    /// End its task, which unlocks the chat
    #[arg(long, group = "step")]
    pub cancel: bool,
    /// Return once the task is queued
    #[arg(long, conflicts_with_all = ["status", "cancel"])]
    pub no_wait: bool,
    #[command(flatten)]
    pub output: Output,
}

#[derive(Args, Clone, Default)]
pub struct Whose {
    /// Whose sessions, where there are tenants
    #[arg(long, value_name = "ID")]
    pub tenant: Option<Label>,
    /// Which of the tenant's users
    #[arg(long, value_name = "NAME")]
    pub principal: Option<Label>,
}

#[derive(Args)]
pub struct Pick {
    /// The start of its id here, or of the agent's own id for it; the default is this project's latest
    #[arg(value_name = "SESSION")]
    pub branch: Option<String>,
    #[command(flatten)]
    pub whose: Whose,
}

/// The same, for a command whose own argument comes first.
#[derive(Args, Clone)]
pub struct On {
    /// The start of its id here, or of the agent's own id for it; the default is this project's latest
    #[arg(long = "session", short = 'b', visible_alias = "branch", value_name = "SESSION")]
    branch: Option<String>,
    #[command(flatten)]
    whose: Whose,
}

#[derive(Args)]
pub struct Edit {
    #[command(flatten)]
    on: On,
    /// Change nothing unless this is the current revision
    #[arg(long, value_name = "N")]
    pub if_revision: Option<u32>,
    #[command(flatten)]
    pub output: Output,
}

#[derive(Args)]
pub struct Output {
    /// Print JSON, in the API's shapes
    #[arg(long)]
    pub json: bool,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum KindName {
    Constraint,
    Decision,
    #[value(alias = "rejected_alternative")]
    RejectedAlternative,
    #[value(alias = "open_question")]
    OpenQuestion,
}

impl From<KindName> for Kind {
    fn from(name: KindName) -> Self {
        match name {
            KindName::Constraint => Self::Constraint,
            KindName::Decision => Self::Decision,
            KindName::RejectedAlternative => Self::RejectedAlternative,
            KindName::OpenQuestion => Self::OpenQuestion,
        }
    }
}

impl Whose {
    pub fn is_anyone(&self) -> bool {
        self.tenant.is_none() && self.principal.is_none()
    }

    pub fn has(&self, tenant: &Label, principal: &Label) -> bool {
        self.tenant.as_ref().is_none_or(|named| named == tenant)
            && self.principal.as_ref().is_none_or(|named| named == principal)
    }

    pub fn query(&self) -> [(&'static str, Option<String>); 2] {
        [("tenant", &self.tenant), ("principal", &self.principal)]
            .map(|(name, value)| (name, value.as_ref().map(Label::to_string)))
    }
}

impl From<On> for Pick {
    fn from(On { branch, whose }: On) -> Self {
        Self { branch, whose }
    }
}

impl Edit {
    pub fn pick(&self) -> Pick {
        self.on.clone().into()
    }
}

fn range(text: &str) -> Result<(u32, Option<u32>), &'static str> {
    let (from, to) = text.split_once("..").unwrap_or((text, ""));
    let to = Some(to).filter(|to| !to.is_empty()).map(str::parse).transpose();
    from.parse().ok().zip(to.ok()).ok_or("write two revisions as 2..5, or one as 2")
}
