//! Turns a model's moves into facts. A move only points at the user's sentences, so a model writes
//! no words. It cannot remove a line that is worded as a rule, or make a rule of a paste or a chore.

use std::{collections::BTreeMap, slice};

use super::{Row, Sheet};
use crate::{
    ConflictKey, Evidence, Fact, Kind, Origin, Score, Sentence, Status,
    local::{
        language::{Cues, Signs, Text},
        offer::Offer,
        pick::{self, PASSES, STANDS, SURE, pick},
        place::is_plain_rule,
        replace::{Bearing, bearing},
        reply, scorer,
        statement::Statement,
        wording::{self, Tie},
    },
    proposal,
};

/// The scores of what a model makes firm, and of what it leaves in doubt.
const JUDGED_FIRM: Score = Score(90);
const JUDGED_DOUBTFUL: Score = Score(50);
/// A line does not grow without end.
const MAX_TIED_BYTES: usize = 800;
/// One sentence is tied to no more rules than this.
const MAX_TIED: usize = 3;

/// What a model says of one row. Each number is an index.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Move {
    pub row: usize,
    /// `None` leaves it out.
    pub to: Option<Kind>,
    /// The sentence of the assistant's, before its message, that it replies to.
    pub answers: Option<usize>,
    /// The later row that replaces or lifts it.
    pub replaced_by: Option<usize>,
}

impl Sheet<'_> {
    /// The facts for [`crate::Capsule::refine`]. One that is not active is to be left out. Of two
    /// moves of one row, the last counts.
    pub fn follow(&self, moves: &[Move]) -> Vec<Fact> {
        let moves: BTreeMap<_, _> =
            moves.iter().filter(|it| it.row < self.rows.len()).map(|it| (it.row, *it)).collect();
        let mut lines: Vec<_> = self.rows.iter().map(|row| row.fact.cloned()).collect();
        for (at, wanted) in moves.iter().filter(|(_, it)| it.replaced_by.is_none()) {
            lines[*at] = self.moved(&self.rows[*at], wanted);
        }
        let mut tied = vec![0; lines.len()];
        for (at, by) in moves.iter().filter_map(|(at, it)| Some((*at, it.replaced_by?))) {
            let Some((old, later)) = self.rows[at].fact.zip(self.rows.get(by)) else { continue };
            let Some(said) =
                replacement(later).filter(|_| later.position() > self.rows[at].position())
            else {
                continue;
            };
            if !is_worded_as_rule(old) {
                lines[at] = None;
            } else if old.text.len() < MAX_TIED_BYTES && tied[by] < MAX_TIED {
                // Where only a model sees the connection, both stay on one line.
                tied[by] += 1;
                let text = Tie::Followed.between(&old.text, &said.text);
                let both = Fact::keyed(old.kind, &text, None, said.evidence);
                lines[at] =
                    Some(Fact { score: old.score, ..both }.because(old.rationale.as_deref()));
                continue;
            }
            // The words that undid a line must not be missing from the block.
            if lines[by].is_none() && moves.get(&by).is_none_or(|it| it.replaced_by.is_none()) {
                lines[by] = Some(said);
            }
        }
        let changes = |(row, line): (&Row<'_>, Option<Fact>)| {
            let goes = row.fact.filter(|old| line.as_ref().is_none_or(|line| line.id != old.id));
            let gone = goes.map(|old| Fact { status: Status::Superseded, ..old.clone() });
            gone.into_iter().chain(line.filter(|line| Some(line) != row.fact))
        };
        self.rows.iter().zip(lines).flat_map(changes).collect()
    }

    fn moved(&self, row: &Row<'_>, wanted: &Move) -> Option<Fact> {
        let lowest = match row.fact {
            Some(fact) if is_plain(fact) => {
                Some(wanted.to.filter(|to| to.is_firm()).unwrap_or(fact.kind))
            }
            Some(fact) if is_worded_as_rule(fact) => Some(Kind::SaidEarlier),
            _ => None,
        };
        let to = wanted.to.filter(|to| to.is_firm()).or(lowest).or(wanted.to)?;
        let line = wanted.answers.and_then(|at| answer(row, at)).or_else(|| line(row))?;
        if row.fact.is_none() && self.is_replaced(&line) {
            return None;
        }
        let was_firm = row.place().is_some_and(Kind::is_firm);
        let (kind, score) = match to.is_firm() && (was_firm || may_be_firm(row, &line, to)) {
            true => (to, line.score.max(Some(JUDGED_FIRM))),
            false => (Kind::SaidEarlier, line.score.max(Some(JUDGED_DOUBTFUL))),
        };
        let conflict_key =
            if kind.is_firm() { line.conflict_key } else { ConflictKey::alone(line.id) };
        Some(Fact { kind, score, conflict_key, ..line })
    }

    /// Whether the user has corrected a sentence that the local tier left out.
    fn is_replaced(&self, fact: &Fact) -> bool {
        let mut claims = Statement::of(&fact.text).claims;
        let had_claims = !claims.is_empty();
        let is_later = |later: &&Fact| {
            later.kind.is_firm() && later.evidence.position > fact.evidence.position
        };
        for later in
            self.known.active().filter(is_later).filter(|later| !later.supersedes.is_empty())
        {
            let later = Statement::of(&later.text);
            claims.retain(|old| {
                later.claims.iter().all(|new| bearing(&later, new, old) <= Some(Bearing::Amends))
            });
        }
        had_claims && claims.is_empty() || self.known.has_said(&fact.text)
    }
}

/// A row as a line of the block, in whatever place.
fn line(row: &Row<'_>) -> Option<Fact> {
    let (None, Some((message, at))) = (row.fact, row.said) else { return row.fact.cloned() };
    let Sentence { position, text, form } = &message.sentences[at];
    let before = at.checked_sub(1).map(|before| &message.sentences[before]);
    let (origin, text) = match before.filter(|it| !it.form.may_be_pasted) {
        _ if form.may_be_pasted => (Origin::Pasted, wording::perhaps_pasted(text)),
        Some(before) if pick::leans_back(&Text::of(text)) && !is_unfit(before) => {
            (Origin::Typed, format!("{} {text}", before.text))
        }
        _ => (Origin::Typed, text.clone()),
    };
    Some(Fact::keyed(Kind::SaidEarlier, &text, None, Evidence { origin, position: *position }))
}

/// A row beside the assistant's sentence that it replies to, unless it plainly replies to another.
fn answer(row: &Row<'_>, at: usize) -> Option<Fact> {
    let (message, index) = row.said?;
    let (offered, sentence) = (message.proposal.get(at)?, &message.sentences[index]);
    let (text, offer) = (Text::of(&sentence.text), Offer::of(&message.proposal));
    let is_put_forward = proposal::item(offered).is_some()
        || offer.question.as_ref().is_some_and(|question| question.contains(offered))
        || Text::of(offered).is_question()
        || Text::of(offered).has(Cues::PROPOSES);
    let picks_another = reply::picked(&text, &offer).iter().any(|it| !offered.ends_with(it.text));
    let is_settled = row.fact.is_some_and(|fact| fact.kind.is_firm() && is_worded_as_rule(fact));
    let evidence = Evidence { origin: Origin::Answer, position: sentence.position };
    let tied = Tie::Replied.between(offered, &sentence.text);
    (is_put_forward && !picks_another && !is_settled && !is_unfit(sentence))
        .then(|| Fact::keyed(Kind::SaidEarlier, &tied, None, evidence))
}

/// The line of a row that a model says has replaced another, if it could have.
fn replacement(row: &Row<'_>) -> Option<Fact> {
    let (message, at) = row.said.filter(|(message, at)| !is_unfit(&message.sentences[*at]))?;
    let asks = Text::of(&message.sentences[at].text).is_question() && row.fact.is_none();
    line(row)
        .filter(|_| !asks)
        .map(|line| Fact { score: line.score.max(Some(JUDGED_DOUBTFUL)), ..line })
}

/// A paste, a command, a hold, a one-time leave, a question or somebody else's words.
fn is_unfit(sentence: &Sentence) -> bool {
    let scored = &scorer::score(slice::from_ref(sentence), Default::default())[0];
    sentence.form.is_doubtful()
        || scored.pick.is_destructive
        || scored.is_chore() && !scored.directs()
        || scored.text.is_hold()
        || scored.text.is_leave()
        || scored.wonders() && scored.text.is_question()
        || pick::is_reported(&scored.text.words)
}

fn may_be_firm(row: &Row<'_>, line: &Fact, kind: Kind) -> bool {
    let earlier = || {
        let text = Tie::split(&line.text).map_or(&line.text[..], |(.., said)| said).into();
        Sentence { position: line.evidence.position, text, form: Default::default() }
    };
    let sentence = row.said.map_or_else(earlier, |(message, at)| message.sentences[at].clone());
    let is_open = kind == Kind::OpenQuestion && sentence.text.ends_with(['?', '？']);
    !wording::is_perhaps_pasted(&line.text) && (is_open || !is_unfit(&sentence))
}

/// Such a line stays firm.
fn is_plain(fact: &Fact) -> bool {
    let text = Text::of(Tie::split(&fact.text).map_or(&fact.text[..], |(first, ..)| first));
    fact.kind.is_firm()
        && (fact.evidence.origin == Origin::Remembered || is_plain_rule(&text, pick(&text).score))
}

/// Such a line stays in the block: a rule, a correction, or a choice that is certain.
fn is_worded_as_rule(fact: &Fact) -> bool {
    let is_worded = |text: &str| {
        let text = Text::of(text);
        let directs =
            Cues::MUST | Cues::CHOOSE | Cues::CHANGE | Cues::PERMIT | Cues::WAIVE | Cues::REJECTED;
        let least = match () {
            () if text.is_question() => SURE,
            () if text.first_is(Cues::NEGATION) || text.has(Cues::LASTING | Cues::BINDS) => PASSES,
            () if text.has(directs) || text.opening_signs().contains(Signs::BUILD) => STANDS + 1.0,
            () => SURE,
        };
        pick(&text).score > least
    };
    let is_rule = match Tie::split(&fact.text) {
        Some((_, Tie::Replied, said)) => is_worded(said),
        Some(_) => true,
        None => is_worded(&fact.text),
    };
    is_plain(fact)
        || !fact.supersedes.is_empty()
        || is_rule && !wording::is_perhaps_pasted(&fact.text)
}
