//! The plan, and how plan tools and the user's verdicts change it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::Display;

use crate::{Authority, Evidence, FactId, Origin, Position, text::one_line};

/// Bounds the work of one event. The block's budget usually binds long before.
pub(crate) const MAX_STEPS: usize = 256;
const MAX_HANDLE_BYTES: usize = 16;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum PlanState {
    Proposed,
    Accepted,
    FromTool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema, Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "lowercase")]
pub enum StepStatus {
    Pending,
    #[strum(to_string = "in progress")]
    InProgress,
    Completed,
    Removed,
    /// A step of a new plan, which replaces the one under way only if the user accepts it.
    Proposed,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Step {
    pub id: FactId,
    pub text: String,
    pub status: StepStatus,
    /// The plan tool's own name for the step, by which a later window updates it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub handle: Option<String>,
}

impl Step {
    pub(crate) fn new(text: &str, status: StepStatus, handle: Option<&str>) -> Self {
        let text = one_line(text);
        // A handle travels inside the block's tag, so it must be short and plain.
        let handle = handle.filter(|handle| {
            (1..=MAX_HANDLE_BYTES).contains(&handle.len())
                && handle.bytes().all(|byte| byte.is_ascii_alphanumeric())
        });
        Self { id: FactId::of(&text), text, status, handle: handle.map(str::to_owned) }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Plan {
    pub state: PlanState,
    pub steps: Vec<Step>,
    pub authority: Authority,
    /// The last event that changed the plan. An event at or before it changes nothing.
    pub evidence: Evidence,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PlanEvent {
    /// The whole plan at once.
    Replace {
        state: PlanState,
        steps: Vec<(String, StepStatus)>,
    },
    /// One more step, from a tool that names its steps.
    Add {
        handle: String,
        text: String,
    },
    Update {
        handle: String,
        text: Option<String>,
        status: Option<StepStatus>,
    },
    /// The user said yes to the proposed plan.
    Accept,
    /// The user said no to it.
    Decline,
    /// The user dropped "the plan": the proposed one if there is one, or else the one under way.
    Shelve,
}

impl Plan {
    pub fn live_steps(&self) -> impl Iterator<Item = &Step> {
        self.steps.iter().filter(|step| step.status != StepStatus::Removed)
    }

    /// Applies an event. A tool's list replaces an approved plan, because it is that plan's
    /// progress, and a mere proposal replaces neither. Returns how many steps did not fit.
    pub(crate) fn apply(plan: &mut Option<Self>, position: Position, event: &PlanEvent) -> u32 {
        if plan.as_ref().is_some_and(|plan| position <= plan.evidence.position) {
            return 0;
        }
        let (old_state, mut steps) =
            plan.take().map_or((None, Vec::new()), |plan| (Some(plan.state), plan.steps));
        let Some(state) = change(old_state, &mut steps, event) else { return 0 };
        let left_out = trim(&mut steps);
        let origin = match state {
            PlanState::Proposed => Origin::Assistant,
            PlanState::Accepted => Origin::Answer,
            PlanState::FromTool => Origin::PlanTool,
        };
        let evidence = Evidence { origin, position };
        *plan = Some(Self { state, steps, authority: origin.authority(), evidence });
        left_out
    }
}

/// Changes the steps, and returns the state that the plan is then in.
fn change(state: Option<PlanState>, steps: &mut Vec<Step>, event: &PlanEvent) -> Option<PlanState> {
    let remove = |steps: &mut Vec<Step>, goes: fn(&Step) -> bool| {
        steps
            .iter_mut()
            .filter(|step| goes(step))
            .for_each(|step| step.status = StepStatus::Removed);
    };
    let remove_all = |steps: &mut Vec<Step>| remove(steps, |_| true);
    let is_proposed: fn(&Step) -> bool = |step| step.status == StepStatus::Proposed;
    let is_open = |step: &Step| matches!(step.status, StepStatus::Pending | StepStatus::InProgress);
    let awaits_verdict = state == Some(PlanState::Proposed);
    let has_rival = steps.iter().any(is_proposed);
    match event {
        PlanEvent::Replace { state: PlanState::Proposed, steps: listed }
            if !awaits_verdict && steps.iter().any(is_open) =>
        {
            remove(steps, is_proposed);
            steps
                .extend(listed.iter().map(|(text, _)| Step::new(text, StepStatus::Proposed, None)));
            state
        }
        PlanEvent::Replace { state, steps: listed } => {
            let listed: Vec<_> =
                listed.iter().map(|(text, status)| Step::new(text, *status, None)).collect();
            remove_all(steps);
            steps.retain(|old| listed.iter().all(|new| new.id != old.id));
            steps.extend(listed);
            Some(*state)
        }
        PlanEvent::Add { handle, text } => {
            if state != Some(PlanState::FromTool) {
                remove_all(steps);
            }
            steps.retain(|step| step.handle.as_ref() != Some(handle));
            steps.push(Step::new(text, StepStatus::Pending, Some(handle)));
            Some(PlanState::FromTool)
        }
        PlanEvent::Update { handle, text, status } => {
            let named = steps.iter_mut().find(|step| {
                step.handle.as_ref() == Some(handle) && step.status != StepStatus::Removed
            });
            if let Some(step) = named {
                let text = text.as_ref().unwrap_or(&step.text);
                *step = Step::new(text, status.unwrap_or(step.status), Some(handle));
            }
            state
        }
        PlanEvent::Accept if has_rival => {
            for step in steps {
                step.status =
                    if is_proposed(step) { StepStatus::Pending } else { StepStatus::Removed };
            }
            Some(PlanState::Accepted)
        }
        PlanEvent::Accept if awaits_verdict => Some(PlanState::Accepted),
        PlanEvent::Accept => state,
        PlanEvent::Decline | PlanEvent::Shelve => {
            if has_rival {
                remove(steps, is_proposed);
            } else if awaits_verdict || *event == PlanEvent::Shelve {
                remove_all(steps);
            }
            state
        }
    }
}

/// Keeps to `MAX_STEPS`: finished steps go first, then the last of the open ones, which it counts.
fn trim(steps: &mut Vec<Step>) -> u32 {
    steps.retain(|step| !step.text.is_empty());
    let mut excess = steps.len().saturating_sub(MAX_STEPS);
    for finished in [StepStatus::Removed, StepStatus::Completed] {
        excess -= steps.extract_if(.., |step| step.status == finished).take(excess).count();
    }
    steps.truncate(MAX_STEPS);
    excess as u32
}
