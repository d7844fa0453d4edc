//! `carryover ledger close`.

use anyhow::ensure;
use ledger::{Close, Closing, Month};
use runtime::admin::with_query;

use super::{
    Client,
    consent::{Consent, Unasked},
    given, prices,
};
use crate::{failure::refused, terminal};

#[derive(clap::Args)]
pub struct Options {
    /// As 2026-11
    month: Month,
    /// Close it although reviews, open legs or legs to reprice wait; what comes of them is booked in the open month
    #[arg(long)]
    accept_waiting: bool,
    #[command(flatten)]
    consent: Consent,
}

impl Options {
    pub async fn run(self, client: &Client) -> anyhow::Result<()> {
        let (month, path) = (self.month, format!("/v1/closes/{}", self.month));
        let shown: Closing = client.get(&path).await?;
        if let Some(close) = &shown.close {
            return terminal::print(&(closed(month, close) + &figures(&shown)));
        }
        if let Some(obstacle) = shown.obstacle {
            return Err(refused(obstacle).into());
        }
        terminal::print(&format!(
            "Closing {month} freezes these figures for good.\n{}",
            figures(&shown)
        ))?;
        terminal::print(&doubts(&shown))?;
        let waiting = shown.waiting.count();
        let why = format!(
            "{month} is not closed, since that still waits; see to it first, or add --accept-waiting"
        );
        ensure!(waiting == 0 || self.accept_waiting, refused(why));
        if !self
            .consent
            .is_given(&format!("Close {month}? It cannot be reopened."), Unasked::GoesAhead)?
        {
            return Ok(());
        }
        let parameters = [
            ("accept_waiting", given(Some(waiting))),
            ("as_of", given(Some(shown.as_of))),
            ("actor", given(self.consent.actor())),
        ];
        let close: Close = client.post(&with_query(&path, &parameters), ()).await?;
        terminal::print(&closed(month, &close))
    }
}

fn closed(month: Month, close: &Close) -> String {
    let (by, at) = (terminal::inert(&close.closed_by), close.closed_at.format("%F %R UTC"));
    format!("{month} is closed, by {by} at {at}.\n")
}

fn figures(
    Closing { legs, cost, charged, statements_total, unknown_legs, unknown_reserved, .. }: &Closing,
) -> String {
    let mut lines = format!(
        "Legs: {legs}. Provider cost: {cost} USD. Charged: {charged} USD.\nThe statements total {statements_total:.2} USD.\n"
    );
    if *unknown_legs > 0 {
        lines += &format!(
            "Legs of unknown cost: {unknown_legs}, of up to {unknown_reserved} USD. They are not charged.\n"
        );
    }
    lines
}

fn doubts(Closing { waiting, outdated, .. }: &Closing) -> String {
    let counts = [
        ("Reviews that wait, which `carryover ledger reviews` lists", waiting.reviews),
        ("Legs that are still open", waiting.open_legs),
    ];
    let counts = counts.iter().filter(|(_, count)| *count > 0);
    counts.map(|(what, count)| format!("{what}: {count}.\n")).collect::<String>()
        + &prices::how_to_reprice(outdated)
}
