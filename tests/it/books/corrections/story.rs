//! A price typed as 10 for 1, found and put right by an analyst who has a key and no database.

use config::KeyHash;
use rig::{Kind, Server};
use serde_json::{Value, json};

use crate::books::office::{Office, leg, rows, tenants};

crate::books::on_both_databases!(the_statements_end_at_the_true_total);

/// Each tenant's input and output tokens in the month.
const MONTH: [(&str, [u32; 2]); 3] = [
    ("acme", [40_000_000, 30_000_000]),
    ("beta", [30_000_000, 25_000_000]),
    ("gamma", [15_154_444, 16_693_111]),
];
const LEGS_OF_EACH: u32 = 300;

/// The legs, and the provider's report of what they cost at 1 USD in and 5 out.
fn november() -> (Vec<Value>, String) {
    let (mut legs, mut bill) =
        (Vec::new(), "usage_date_utc,model,token_type,cost_usd\n".to_owned());
    for (tenant, tokens) in MONTH {
        for at in 0..LEGS_OF_EACH {
            let [input, output] =
                tokens.map(|all| all / LEGS_OF_EACH + u32::from(at < all % LEGS_OF_EACH));
            let day = format!("2025-11-{:02}", at % 30 + 1);
            let usage = json!({ "input_tokens": input, "output_tokens": output });
            let changes = json!({ "tenant": tenant, "price": null, "usage": usage, "started_at": format!("{day}T12:00:00Z") });
            legs.push(leg(legs.len() as u32, changes));
            bill += &format!("{day},m,input,{input}E-6\n{day},m,output,{}E-6\n", 5 * output);
        }
    }
    (legs, bill)
}

async fn the_statements_end_at_the_true_total(kind: Kind) {
    let key =
        format!("[[admin.keys]]\nrole = 'finance'\nkey_sha256 = '{}'\n", KeyHash::of(b"finance"));
    let mut office = Office::new(kind, &(key + &tenants(MONTH.map(|(id, _)| (id, ""))))).await;
    let mut url = office.serve();
    // In a fleet the analyst goes through a gateway, which passes each request on.
    let redis = (kind == Kind::Fleet).then(|| Server::redis().unwrap());
    if let Some(redis) = &redis {
        office.deployment.set("REDIS__URL", &redis.url);
        office.deployment.set("SECRET", &"s".repeat(64));
        office.deployment.set("LEDGER__URL", &url);
        url = office.deployment.add("gateway").unwrap().admin.clone();
    }
    office.go_remote("LEDGER", &url, "a worker's");
    office.refuses("report", "ledger.api_key is not set, or ledger.url does not know it");
    office.go_remote(if redis.is_some() { "ADMIN" } else { "LEDGER" }, &url, "finance");

    let (legs, bill) = november();
    let totals = || rows(&office.json("statement --month 2025-11")["data"], "total");
    office.ok("prices set m --input 10 --output 5 --from 2025-11-01");
    office.post(legs).await;
    office.file("bill.csv", bill);
    assert_eq!(totals(), ["550.00", "425.00", "235.01"]);
    office.file("long.csv", "\n".repeat(50_001));
    office.refuses("reconcile long.csv", "the ledger takes files of 8 MiB and 50000 rows together");
    let found = office.run("reconcile bill.csv");
    assert_eq!(found.code, 3, "{}", found.error);
    assert!(found.out.contains("Gaps: 30, worth 766.389996 USD"), "{}", found.out);

    let said = office.ok("prices set m --input 1 --output 5 --from 2025-11-01");
    assert!(said.contains("another price than the list's: 900,"), "{said}");
    assert_eq!(office.run("ledger close 2025-11").code, 2, "its legs are still to reprice");
    let command = said
        .lines()
        .last()
        .unwrap()
        .trim()
        .strip_prefix("carryover ")
        .unwrap()
        .replace("\"…\"", "typo");
    let shown = office.run(&command);
    assert!(shown.out.contains("from 10 in and 5 out to 1 in and 5 out"), "{}", shown.out);
    assert!(shown.out.contains("-766.389996"), "{}", shown.out);
    assert_eq!((shown.code, totals()[0].as_str()), (2, "550.00"), "it needs --yes");
    assert_eq!(office.ok(&format!("{command} --yes")), shown.out + "The correction is made.\n");
    assert!(office.ok(&format!("{command} --yes")).ends_with("There is nothing to change.\n"));

    assert!(office.ok("reconcile bill.csv").contains("Gaps: 0."));
    assert!(office.ok("ledger verify").starts_with("Legs: 900. Entries: 2700."));
    assert!(office.ok("ledger close 2025-11").contains("The statements total 443.62 USD."));
    assert_eq!(totals(), ["190.00", "155.00", "98.62"]);
    assert_eq!(office.ok("export journal --month 2025-11").lines().count(), 2701);
    let by = format!("clerk (key {:.8})", KeyHash::of(b"finance").to_string());
    assert_eq!(rows(&office.json("ledger reviews --all")["data"], "resolved_by"), [by]);
    assert!(!office.deployment.data_dir().exists());
}
