//! `carryover doctor`, on a fleet that is well and with each thing wrong in turn.

use rig::{Kind, free_port};
use scripted::story;

use super::{admin, doctor, tenant};
use crate::stage::{Stage, extracting};

#[tokio::test]
async fn it_passes_a_sound_fleet_and_says_how_to_fix_each_fault() {
    let stage =
        Stage::new(Kind::Fleet, &(extracting(&admin("key")) + &tenant("acme")), story::provide)
            .await;
    let (passed, said) = doctor(&stage, &[]).await;
    let found = [
        "complete for `ledger`",
        "noeviction",
        "NATS",
        "PostgreSQL",
        "it answers the workers",
        "route small",
    ];
    assert!(passed, "{said}");
    assert!(found.iter().all(|words| said.contains(words)), "{said}");
    assert!(stage.provider.seen().is_empty());
    let mut keys: Vec<String> = stage.redis(&["KEYS", "*"]).await;
    keys.sort();
    assert_eq!(
        keys,
        ["migrations", "patterns"].map(|it| format!("carryover:1:{{index}}:{it}:applied")),
        "only the gateway has written"
    );

    let nowhere = |scheme| format!("{scheme}://user:hunter2@127.0.0.1:{}", free_port());
    let database = stage.environment.iter().find(|(key, _)| key.ends_with("DATABASE_URL")).unwrap();
    for (key, value, fix) in [
        ("REDIS__URL", &nowhere("redis")[..], "start it, and check the host and port in redis.url"),
        ("REDIS__URL", "localhost", "redis.url: write a URL such as"),
        ("REDIS__CLUSTER", "true", "set redis.cluster = false"),
        ("NATS__URL", &nowhere("nats"), "start it, and check the host and port in nats.url"),
        ("NATS__REPLICAS", "3", "set nats.replicas = 1"),
        ("NATS__CA_FILE", "absent.pem", "nats.ca_file: absent.pem: No such file"),
        ("NATS__CA_FILE", "config.toml", "name a PEM file with a certificate"),
        (
            "LEDGER__DATABASE_URL",
            &nowhere("postgres"),
            "start it, and check the host and port in ledger.database_url",
        ),
        ("LEDGER__DATABASE_URL", &format!("{}_absent", database.1), "create it, owned by"),
        ("LEDGER__API_KEY", "hunter2", "set ledger.api_key to a key whose hash"),
        ("LEDGER__URL", &format!("http://127.0.0.1:{}", free_port()), "start `carryover ledger`"),
        ("CONTINUITY__MAX_TOKENS", "1", "continuity.max_tokens: set it from"),
    ] {
        let (passed, said) = doctor(&stage, &[(key, value)]).await;
        assert!(!passed, "{key}\n{said}");
        assert!(said.contains(fix), "{key}\n{said}");
        assert!(!said.contains("hunter2"), "{key}\n{said}");
    }
}

#[tokio::test]
async fn a_laptop_needs_no_server() {
    let stage = Stage::new(Kind::Embedded, "", story::provide).await;
    let (passed, said) = doctor(&stage, &[]).await;
    assert!(passed, "{said}");
    assert!(said.contains("complete for `up`"), "{said}");
    assert!(!said.contains("Redis"), "{said}");
    let (passed, said) = doctor(&stage, &[("DATA_DIR", "config.toml/below")]).await;
    assert!(!passed, "{said}");
    assert!(said.contains("fix: set data_dir"), "{said}");
}
