//! Which of the user's words a session's window holds after a compaction, so that the block need not
//! repeat them. It holds hashes of redacted text, and no text.

use std::collections::VecDeque;

use capsule::{Event, Redactor, Verbatim};
use serde::{Deserialize, Serialize};
use wire::hook::Call;

const MIN_PROMPT_BYTES: usize = 32;

#[derive(Default, Serialize, Deserialize)]
pub(super) struct KeptPrompts {
    /// The newest prompts that the agent would keep, each with its length.
    prompts: VecDeque<(usize, Verbatim)>,
    pub in_window: Verbatim,
}

impl KeptPrompts {
    pub fn is_empty(&self) -> bool {
        self.prompts.is_empty() && self.in_window.is_empty()
    }

    pub fn take(&mut self, call: &Call, is_compaction: bool, heard: &[Event], redactor: &Redactor) {
        if is_compaction {
            self.in_window = Verbatim::default();
            self.prompts.iter().for_each(|(_, prompt)| self.in_window.add(prompt));
        }
        if !call.summary.is_empty() {
            self.in_window.add(&wire::quoted_by(&redactor.message("", call.summary.clone())));
        }
        if call.prompt_bytes > 0 && call.keeps_bytes() > 0 {
            let typed = if let [Event::Human(text)] = heard { text } else { "" };
            // However short it is, a prompt takes room in this record.
            self.prompts.push_back((call.prompt_bytes.max(MIN_PROMPT_BYTES), Verbatim::of(typed)));
            while self.prompts.iter().map(|(bytes, _)| bytes).sum::<usize>() > call.keeps_bytes() {
                self.prompts.pop_front();
            }
        }
    }
}
