//! The ledger's routes, on a real process.

use axum::http::Request;
use config::KeyHash;
use rig::Kind;
use scripted::send;
use serde_json::{Value, json};

use super::office::{Office, admission, cut_off, key, leg, rows, with};

super::on_both_databases!(
    each_role_may_do_its_own_part,
    a_tenant_sees_only_its_own,
    a_tenant_sees_its_charges_and_no_cost_unless_the_operator_shows_it,
    posted_legs_settle_whole_or_not_at_all
);

const ROLES: [&str; 4] = ["admin", "finance", "worker", "tenant"];

struct Api(String);

impl Api {
    /// A role's key is its name.
    async fn start(kind: Kind) -> (Self, Office) {
        Self::with(kind, "").await
    }

    async fn with(kind: Kind, settings: &str) -> (Self, Office) {
        let entry = |role: &str| {
            let tenant = if role == "tenant" { "tenant = 'acme'\n" } else { "" };
            format!(
                "[[admin.keys]]\nrole = '{role}'\n{tenant}key_sha256 = '{}'\n",
                KeyHash::of(role.as_bytes())
            )
        };
        let mut office =
            Office::new(kind, &format!("{settings}\n{}", ROLES.map(entry).concat())).await;
        (Self(office.serve()), office)
    }

    async fn ask(&self, key: &str, line: &str, body: &Value) -> (u16, String) {
        let (method, path) = line.split_once(' ').unwrap();
        let head = Request::builder().method(method).uri(format!("{}/v1/{path}", self.0));
        let head = head
            .header("authorization", format!("Bearer {key}"))
            .header("content-type", "application/json");
        let reply = send((head, if body.is_null() { String::new() } else { body.to_string() }))
            .await
            .unwrap();
        (reply.status.as_u16(), String::from_utf8(reply.body.into()).unwrap())
    }
}

async fn each_role_may_do_its_own_part(kind: Kind) {
    let ((api, _office), posted) = (Api::start(kind).await, leg(1, json!({})));
    let correction =
        json!({ "usage": { "input_tokens": 1, "output_tokens": 1 }, "reason": "logs" });
    let reads = [
        "legs",
        "reviews",
        "report",
        "entries",
        "statements",
        "budgets",
        "exports/journal",
        "exports/focus",
    ];
    let reads = reads.map(|path| (format!("GET {path}"), Value::Null, "finance tenant", 200));
    let others = [
        ("GET closes".into(), Value::Null, "finance", 200),
        ("GET prices".into(), Value::Null, "finance worker", 200),
        ("POST admissions".into(), json!(admission(&leg(2, json!({})))), "worker", 200),
        ("POST legs".into(), posted.clone(), "worker", 200),
        (format!("POST legs/{}/correct", key(&posted)), correction, "finance", 200),
        (
            format!("POST reviews/{}/resolve", key(&posted)),
            json!({ "action": "dismiss", "reason": "why" }),
            "finance",
            404,
        ),
        ("POST prices".into(), json!({ "model": "m", "price": posted["price"] }), "finance", 200),
        (
            "POST prices/import".into(),
            json!({ "file": { "name": "f", "text": "" } }),
            "finance",
            400,
        ),
        ("POST reconciliations".into(), json!({}), "finance", 400),
        (
            "POST corrections".into(),
            json!({ "change": { "settle_refusals": {} }, "preview": true }),
            "finance",
            200,
        ),
        ("GET verification".into(), Value::Null, "finance", 200),
        ("GET closes/2025-11".into(), Value::Null, "finance", 200),
        ("POST closes/2025-11".into(), Value::Null, "finance", 200),
    ];
    for (line, body, allowed, status) in reads.into_iter().chain(others) {
        assert_eq!(api.ask("stranger", &line, &body).await.0, 401, "{line}");
        for role in ROLES {
            let expected = if role == "admin" || allowed.contains(role) { status } else { 403 };
            let (found, text) = api.ask(role, &line, &body).await;
            assert_eq!(found, expected, "{role} {line}: {text}");
        }
    }
}

async fn a_tenant_sees_only_its_own(kind: Kind) {
    let (api, office) = Api::start(kind).await;
    for (number, tenant) in [(1, "acme"), (2, "rival")] {
        let posted = leg(number, json!({ "tenant": tenant }));
        office.post([posted.clone()]).await;
        office.settle(&with(posted, json!({ "outcome": "failed" }))).await;
        api.ask(
            "worker",
            "POST admissions",
            &json!(admission(&leg(number + 2, json!({ "tenant": tenant })))),
        )
        .await;
    }
    let monthly = ["report", "entries", "statements", "exports/journal", "exports/focus"]
        .map(|path| format!("{path}?month=2025-11&"));
    for path in
        ["legs?", "reviews?", "budgets?", "report?"].map(String::from).into_iter().chain(monthly)
    {
        let sees = async |role| {
            let text = api.ask(role, &format!("GET {path}"), &Value::Null).await.1;
            (text.contains("acme"), text.contains("rival"))
        };
        assert_eq!(
            [sees("tenant").await, sees("finance").await],
            [(true, false), (true, true)],
            "{path}"
        );
        assert_eq!(
            api.ask("tenant", &format!("GET {path}tenant=rival"), &Value::Null).await.0,
            403
        );
    }
    for format in ["table", "csv"] {
        let served = api
            .ask(
                "finance",
                &format!("GET report?month=2025-11&by=day,tenant&format={format}"),
                &Value::Null,
            )
            .await
            .1;
        assert_eq!(
            served,
            office.ok(&format!("report --month 2025-11 --by day,tenant --format {format}"))
        );
    }
}

async fn a_tenant_sees_its_charges_and_no_cost_unless_the_operator_shows_it(kind: Kind) {
    // A leg costs 0.0045 and reserves 0.135, and its charge is 0.00617625.
    let operators = ["0.0045", "0.135", "37.25", "3.75", "our-account", "req_9", "dedupe_key\\"];
    for shows_cost in [false, true] {
        let billing = format!("billing = {{ markup_percent = '37.25', show_cost = {shows_cost} }}");
        let (api, office) = Api::with(kind, &billing).await;
        let ours = json!({ "provider_account": "our-account", "provider_request_id": "req_9" });
        let [known, unknown] = [leg(1, ours.clone()), leg(2, with(ours, cut_off()))];
        let today = leg(3, json!({ "started_at": chrono::Utc::now() }));
        office.post([known.clone(), unknown]).await;
        office.settle(&with(known, json!({ "outcome": "failed" }))).await;
        api.ask("worker", "POST legs", &today).await;
        let documents = ["report", "statements"].into_iter().flat_map(|path| {
            ["json", "csv", "table"].map(|format| format!("{path}?month=2025-11&format={format}"))
        });
        let others = "legs entries?month=2025-11 exports/journal?month=2025-11 exports/focus?month=2025-11 budgets reviews \
            report?month=2025-11&by=provider_account";
        let mut all = String::new();
        for path in documents.chain(others.split(' ').map(String::from)) {
            let (status, text) = api.ask("tenant", &format!("GET {path}"), &Value::Null).await;
            let is_refused = path.ends_with("provider_account") && !shows_cost;
            assert_eq!(status, if is_refused { 400 } else { 200 }, "{path}: {text}");
            let leaked: Vec<_> = operators.iter().filter(|own| text.contains(**own)).collect();
            assert!(shows_cost || leaked.is_empty(), "{path} shows {leaked:?}: {text}");
            all += &text;
        }
        assert!(all.contains("0.00617625"));
        assert_eq!(operators.map(|own| all.contains(own)), [shows_cost; 7]);
        assert_eq!(office.ok("statement --month 2025-11").contains("37.25"), shows_cost);
    }
}

async fn posted_legs_settle_whole_or_not_at_all(kind: Kind) {
    let (api, office) = Api::start(kind).await;
    let post = async |body: Value| api.ask("worker", "POST legs", &body).await;
    for expected in ["settled", "duplicate"] {
        let (_, text) = post(leg(1, json!({}))).await;
        assert_eq!(
            rows(&serde_json::from_str::<Value>(&text).unwrap()["data"], "result"),
            [expected]
        );
    }
    for (bad, status, expected) in [
        (
            leg(1, json!({ "outcome": "failed" })),
            409,
            r#"a different record has settled this leg, with outcome \"winner\", not \"failed\";"#,
        ),
        (
            leg(3, json!({ "started_at": "2025-11-03T10:00:00" })),
            422,
            "[1].started_at: write a time with its zone",
        ),
        (
            leg(1, json!({ "tenant": "rival" })),
            409,
            "tenant: the ledger has this call with another",
        ),
        (
            leg(3, json!({ "source": "local_estimator" })),
            422,
            "this source cannot have this authority",
        ),
        (leg(3, json!({ "attempt_seq": 0 })), 422, "[1].attempt_seq"),
        (leg(3, json!({ "usage": { "input_tokens": -1 } })), 422, "[1].usage.input_tokens"),
        (leg(3, json!({ "usage": { "inputs": 1 } })), 422, "unknown field `inputs`"),
        (leg(3, json!({ "reported_cost": 0.1 })), 422, "[1].reported_cost"),
        (leg(3, json!({ "principal": "a\u{0}" })), 422, "[1].principal"),
        (leg(3, json!({ "model": null })), 400, "[1].model: a leg that was not admitted needs it"),
        (
            leg(3, json!({ "tenant": null })),
            400,
            "[1].tenant: a leg that was not admitted needs it",
        ),
        (leg(3, json!({ "price": null })), 400, "[1].price: give it"),
        (leg(3, json!({ "started_at": "2999-01-01T00:00:00Z" })), 400, "[1].started_at"),
        (leg(3, json!({ "b_leg_id": leg(1, json!({}))["b_leg_id"] })), 400, "[1].b_leg_id"),
    ] {
        let (found, text) = post(json!([leg(2, json!({ "model": "new" })), bad])).await;
        assert!(found == status, "{expected}: {found} {text}");
        assert!(text.contains(expected), "{expected}: {found} {text}");
    }
    let (status, text) = api.ask("worker", "POST admissions", &json!(" ".repeat(256 << 10))).await;
    assert!(status == 413, "{text}");
    assert!(text.contains("256 KiB"), "{text}");
    let long = json!({ "files": [{ "name": "f", "text": "\n".repeat(50_001) }] });
    let (status, text) = api.ask("finance", "POST reconciliations", &long).await;
    assert_eq!((status, text.contains("50000 rows")), (400, true), "{text}");
    let (status, text) = api.ask("admin", "DELETE closes/2025-11", &Value::Null).await;
    assert!(status == 405, "{text}");
    assert!(text.starts_with(r#"{"error""#), "{text}");
    let (status, text) = api.ask("finance", "POST legs", &json!([])).await;
    assert!(status == 403, "{text}");
    assert!(text.contains("it is finance, and not one of [worker, admin]"), "{text}");
    assert_eq!(post((0..1001).map(|number| leg(number, json!({}))).collect()).await.0, 400);
    assert_eq!(
        (office.legs().await.len(), rows(&office.json("prices list")["data"], "model")),
        (1, vec!["m".into()])
    );
    let mut reviews = rows(&office.json("ledger reviews")["data"], "reason");
    reviews.sort();
    assert_eq!(reviews, ["conflict", "invalid_evidence", "mismatch"]);
    for (path, field) in [
        ("report?month=11", "month"),
        ("report?by=x", "by"),
        ("report?mnth=1", "mnth"),
        ("legs?limit=0", "limit"),
    ] {
        let (status, text) = api.ask("finance", &format!("GET {path}"), &Value::Null).await;
        assert!(status == 400, "{text}");
        assert!(text.contains(field), "{text}");
    }
    office.ok("ledger verify");
}

#[tokio::test]
async fn a_gateway_lends_a_keyless_ledger_to_no_stranger_and_is_not_taken_for_it() {
    let (mut office, redis) = (Office::new(Kind::Fleet, "").await, rig::Server::redis().unwrap());
    let ledger = office.serve();
    let key = format!("[[admin.keys]]\nrole = 'admin'\nkey_sha256 = '{}'\n", KeyHash::of(b"admin"));
    office.file("config.toml", rig::route("small", "openai-chat", &ledger) + "\n" + &key);
    for (name, value) in
        [("REDIS__URL", &redis.url), ("SECRET", &"s".repeat(64)), ("LEDGER__URL", &ledger)]
    {
        office.deployment.set(name, value);
    }
    let gateway = Api(office.deployment.add("gateway").unwrap().admin.clone());
    for line in ["GET report", "POST closes/2025-11"] {
        let status = async |key| gateway.ask(key, line, &Value::Null).await.0;
        assert_eq!([status("stranger").await, status("admin").await], [401, 200], "{line}");
    }

    for (name, value) in [
        ("LEDGER__URL", &gateway.0[..]),
        ("LEDGER__API_KEY", "admin"),
        ("EXTRACTOR__ENABLED", "true"),
    ] {
        office.deployment.set(name, value);
    }
    let said = office.run("doctor extractor").out;
    assert!(said.contains("set ledger.url to its admin listener"), "{said}");
}
