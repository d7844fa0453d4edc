//! Budgets, at admission.

use rig::Kind;
use scripted::story::{self, RULE, UNDERSTOOD};
use serde_json::{Value, json};

use super::office::{Office, leg, rows};
use crate::stage::{Stage, WAITS, extracting, session};

super::on_both_databases!(
    each_budget_holds_for_its_own_period,
    a_budget_warns_before_it_is_spent,
    a_denial_costs_nothing_and_leaves_the_local_tier
);

async fn each_budget_holds_for_its_own_period(kind: Kind) {
    // Each leg reserves 0.135 USD, and stays open.
    let toml = "[budget]\ndaily = '0.27'\nmonthly = '0.6'\neach_principal.daily = '0.135'\nprincipals.bo = { daily = '9', monthly = '0.3' }";
    let office = Office::new(kind, toml).await;
    for ((day, tenant, principal, expected), number) in [
        ("11-28", "acme", "ana", None),
        ("11-28", "acme", "ana", Some("principal_daily")),
        ("11-28", "acme", "bo", None),
        ("11-28", "acme", "cy", Some("tenant_daily")),
        ("11-28", "other", "ana", None),
        ("11-29", "acme", "bo", None),
        ("11-29", "acme", "bo", Some("principal_monthly")),
        ("11-29", "acme", "ana", None),
        ("11-30", "acme", "ana", Some("tenant_monthly")),
        ("12-01", "acme", "bo", None),
    ]
    .into_iter()
    .zip(0..)
    {
        office.set_clock(&format!("2025-{day}T23:59:59Z"));
        let answer = json!(
            office.admit(&leg(number, json!({ "tenant": tenant, "principal": principal }))).await
        );
        assert_eq!(answer["budget"].as_str(), expected, "{number}: {answer}");
    }
    assert_eq!(office.legs().await.len(), 6);
    office.ok("ledger verify");
}

async fn a_denial_costs_nothing_and_leaves_the_local_tier(kind: Kind) {
    let stage =
        Stage::new(kind, &extracting(&format!("{WAITS}budget.monthly = '0'\n")), story::provide)
            .await;
    let block = stage.compact(&mut session("s")).await;
    assert!(block.contains(RULE), "{block}");
    assert!(!block.contains(UNDERSTOOD), "{block}");
    assert!(stage.provider.extractions().is_empty());
    assert!(stage.legs().await.unwrap().is_empty());
    assert_eq!(stage.ledger().count("admissions", "denied").await, 1);
    let shown = rig::run(stage.command("budgets").args(["--format", "json"])).unwrap();
    let shown = &serde_json::from_str::<Value>(&shown).unwrap()["data"];
    assert_eq!(
        rows(shown, "tenant principal monthly spent_this_month denied_this_month"),
        ["local null 0 0 1", "local local null 0 1"]
    );
}

async fn a_budget_warns_before_it_is_spent(kind: Kind) {
    // Each leg reserves 0.135 USD, and stays open.
    let mut office = Office::new(kind, "budget.monthly = '0.5'").await;
    office.set_clock(&chrono::Utc::now().to_rfc3339());
    for (tenant, calls) in [("calm", 1..=2), ("near", 3..=5), ("over", 6..=9)] {
        for number in calls {
            office.admit(&leg(number, json!({ "tenant": tenant }))).await;
        }
    }
    let budgets = json!(office.ledger.budgets(None).await.unwrap());
    assert_eq!(
        rows(&budgets, "tenant principal monthly_state"),
        ["calm null ok", "local null ok", "near null warning", "over null spent", "over ana null"]
    );
    office.serve();
    let shows = async |state: &str| {
        let series =
            format!("carryover_budgets{{budget=\"tenant_monthly\",state=\"{state}\"}} 1\n");
        office.deployment.services[0].metrics().await.contains(&series)
    };
    rig::eventually("both states", async || {
        (shows("warning").await && shows("spent").await).then_some(())
    })
    .await
    .unwrap();
}
