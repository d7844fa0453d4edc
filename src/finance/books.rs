//! The commands of `carryover ledger`.

use capsule::Label;
use clap::{
    Subcommand,
    builder::{PossibleValuesParser, TypedValueParser},
};
use contracts::Page;
use ledger::{
    Reason, Verification,
    table::{Column, List},
};
use runtime::admin::with_query;
use serde_json::Value;
use strum::VariantNames;

use super::{Client, Output, close, corrections, given};
use crate::failure::Finding;

#[derive(Subcommand)]
pub enum Action {
    /// List the records and legs that wait for a person
    Reviews {
        /// List those that are resolved too, and every correction
        #[arg(long)]
        all: bool,
        /// Only those with this reason
        #[arg(long, ignore_case = true, value_parser = kinds())]
        kind: Option<Reason>,
        /// Only this tenant's
        #[arg(long, value_name = "ID")]
        tenant: Option<Label>,
        #[command(flatten)]
        output: Output,
    },
    #[command(flatten)]
    Correction(Box<corrections::Action>),
    /// Recompute every total from the legs, and check that the books balance
    Verify(Output),
    /// Freeze a month for good; what arrives for it later is booked in the open one
    Close(close::Options),
}

pub fn kinds() -> impl TypedValueParser<Value = Reason> {
    PossibleValuesParser::new(Reason::VARIANTS).try_map(|name| name.parse())
}

impl Action {
    pub async fn run(self, client: &Client) -> anyhow::Result<()> {
        match self {
            Self::Reviews { all, kind, tenant, output } => {
                let page = async |cursor| {
                    let filters = [
                        ("all", given(Some(all))),
                        ("kind", given(kind)),
                        ("tenant", given(tenant.as_ref())),
                    ];
                    let paging = [("limit", given(Some(1000))), ("cursor", cursor)];
                    client.get(&with_query("/v1/reviews", &[&filters[..], &paging].concat())).await
                };
                let texts = "id received_at reason tenant dedupe_key detail resolution resolution_reason resolved_by resolved_at started_at model";
                let data: Vec<Value> = Page::all(page).await?;
                output.print(&List::new(data, Column::list(texts, ""), "Nothing waits for review."))
            }
            Self::Correction(action) => action.run(client).await,
            Self::Verify(output) => {
                let found: Verification = client.get("/v1/verification").await?;
                output.print(&found)?;
                anyhow::ensure!(found.fault_count == 0, Finding("the books have faults"));
                Ok(())
            }
            Self::Close(options) => options.run(client).await,
        }
    }
}
