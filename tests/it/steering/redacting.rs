//! A new pattern of secrets cleans what is already carried.

use rig::{Kind, eventually};
use scripted::story::{self, RULE};

use super::erasing::stored;
use crate::{
    scene::assert_has,
    stage::{Stage, WAITS, extracting, session},
};

#[tokio::test(flavor = "multi_thread")]
async fn a_new_pattern_cleans_the_store_and_the_block_that_the_agent_holds() {
    for kind in [Kind::Embedded, Kind::Fleet] {
        let stage = Stage::new(kind, &extracting(WAITS), story::provide).await;
        let mut session = session("s");
        stage.compact(session.user("Always sign in as ACME-12.")).await;
        stage.text(&["remember", "Never share ACME-34."]);
        stage.sighted("", session.user("Always deploy as ACME-56.")).await;
        let holds =
            async |wanted| (stored(&stage).await.contains("ACME-56") == wanted).then_some(());
        eventually("the open window's note", async || holds(true).await).await.unwrap();

        let toml = std::fs::read_to_string(stage.config_file()).unwrap();
        std::fs::write(stage.config_file(), format!("continuity.redact = ['ACME-\\d+']\n{toml}"))
            .unwrap();
        let is_clean = async || (!stored(&stage).await.contains("ACME-")).then_some(());
        eventually("a clean store", is_clean).await.unwrap();
        assert!(stage.text(&["show", "--revision", "1"]).contains("sign in as [redacted]"));
        stage.text(&["replay"]);

        let clean = ["sign in as [redacted]", "share [redacted]", "deploy as [redacted]", RULE];
        assert_has(&stage.compact(&mut session).await, &clean, &["ACME-"]);
        assert!(!stored(&stage).await.contains("ACME-"), "{kind:?}");
        assert!(!stage.provider.extractions().pop().unwrap().mentions("ACME-"));
    }
}
