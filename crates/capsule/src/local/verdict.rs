//! Recognises a yes or a no to something that the assistant put forward.

use std::sync::LazyLock;

use regex::Regex;

use super::{pattern, statement::words};
use crate::PlanEvent;

static YES: LazyLock<Regex> = pattern!(
    r"^\W*(?: yes|yep|yeah|y|ok|okay|sure|agreed|approved?|lgtm|perfect|great|proceed|ship\sit
        | (?:looks|sounds)\sgood | go(?:\sahead|\sfor\sit)? | (?:let's\s)?do\s(?:it|that) )(?:\s(?:please|pls))?(?:[.,!]|$)"
);
static NO: LazyLock<Regex> = pattern!(r"^\W*(?:no|nope|nah|not\s(?:now|that))(?:[.,!]|\sthanks|$)");
static RESERVATION: LazyLock<Regex> = pattern!(r"\? | \b(?:but|except|wait|first|before|yet)\b");
static CHOICE: LazyLock<Regex> = pattern!(
    r"^\W*(?:\d|[a-d])\W*$ | \b(?:option|go\swith|pick|take|choose)\b
      | \bthe\s(?:first|second|third|fourth|last|former|latter)\b"
);

/// Beside a word of the proposal, these take a side on it.
static TAKES_A_SIDE: LazyLock<Regex> =
    pattern!(r"\b(?:fine|good|works|prefer|let'?s|use|want|rather|no|not|skip|without|it\sis)\b");

static ADOPTS_PLAN: LazyLock<Regex> = pattern!(
    r"^\W*(?:please\s|ok,?\s)?(?:implement|execute|follow|go\s(?:ahead\s)?with|proceed\swith)\s(?:the|this|that|your)\splan\b"
);
static DROPS_PLAN: LazyLock<Regex> = pattern!(
    r"(?:^\W*|,\s)(?:let's\s|please\s)?(?:scrap|drop|forget|shelve|abandon)\s(?:about\s)?(?:the|this|that|your)\splan\b"
);

/// What a message says of a proposed plan. A bare yes or no counts only right after the plan.
pub(crate) fn plan_verdict(message: &[String], just_proposed: bool) -> Option<PlanEvent> {
    if message.iter().any(|sentence| DROPS_PLAN.is_match(sentence) && !sentence.ends_with('?')) {
        return Some(PlanEvent::Shelve);
    }
    let first = message.first().filter(|first| !RESERVATION.is_match(first))?;
    if just_proposed && NO.is_match(first) {
        return Some(PlanEvent::Decline);
    }
    (ADOPTS_PLAN.is_match(first) || (just_proposed && YES.is_match(first)))
        .then_some(PlanEvent::Accept)
}

/// Whether `reply` can be a verdict on `proposal`: a yes, a no, a choice, or a side taken on it.
pub fn is_verdict_on(reply: &str, proposal: &str) -> bool {
    let proposed: Vec<_> = words(proposal).collect();
    let echoes = TAKES_A_SIDE.is_match(reply) && words(reply).any(|word| proposed.contains(&word));
    !reply.ends_with(['?', '？'])
        && (YES.is_match(reply) || NO.is_match(reply) || CHOICE.is_match(reply) || echoes)
}
