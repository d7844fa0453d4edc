//! What people and models are told of a task.

use itertools::Itertools;

use crate::{Fill, State, Task, Trigger};

impl Task {
    /// For the chat's user, once it has ended. It is never a part of a prompt.
    pub fn notice(&self) -> Option<String> {
        let what = match (self.state, &self.failure) {
            (State::AwaitingApproval | State::Queued | State::Running, _) => return None,
            (State::Completed, _) => {
                "This conversation was compacted, and continues in a new branch.".into()
            }
            (_, Some(failure)) => format!("The compaction failed: {failure}."),
            (State::Canceled, _) => "The compaction was canceled.".into(),
            _ if self.queued_at.is_none() => "The compaction was not approved in time.".into(),
            _ => "The compaction failed: no worker finished it in time.".into(),
        };
        let retry = self.continued.is_none().then(|| "To try again, send /compact.".into());
        let rests = self.continued.is_none() && self.trigger == Trigger::Threshold;
        let rest = self.fill.a_tenth_more().filter(|_| rests);
        let rest =
            rest.map(|tokens| format!("It starts by itself again at {} tokens.", grouped(tokens)));
        Some([Some(what), self.fill.sentence(), retry, rest].into_iter().flatten().join(" "))
    }

    /// For the model, as the first line of the new branch.
    pub(crate) fn reason_line(&self) -> String {
        let why = match self.fill.share().filter(|_| self.trigger == Trigger::Threshold) {
            Some(share) => format!("it had filled {} of the context window", percent(share)),
            None => "a compaction was asked for".into(),
        };
        format!("{}, which was summarised because {why}.", contracts::OPENING_WORDS)
    }
}

impl Fill {
    fn sentence(&self) -> Option<String> {
        let tokens = grouped(self.tokens?);
        let (Some(window), Some(share)) = (self.window, self.share()) else {
            return Some(format!("It had used {tokens} tokens."));
        };
        let threshold = self.threshold.map(|at| format!("; the threshold is {}", percent(at)));
        let (window, share, threshold) =
            (grouped(window), percent(share), threshold.unwrap_or_default());
        Some(format!("It had used {tokens} of {window} tokens ({share}{threshold})."))
    }
}

fn percent(share: f64) -> String {
    format!("{}%", (share * 1000.0).round() / 10.0)
}

fn grouped(number: u32) -> String {
    match number {
        0..1000 => number.to_string(),
        _ => format!("{},{:03}", grouped(number / 1000), number % 1000),
    }
}
