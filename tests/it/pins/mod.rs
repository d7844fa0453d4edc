//! Windows whose summary has no block.

mod afterwards;
mod long;
mod opaque;
mod outages;

use scripted::{
    Agent, Session,
    story::{OLD_PORT, RULE, UNDERSTOOD},
};

use crate::scene::Scene;

async fn opened(scene: &Scene, agent: Agent, id: &str) -> Session {
    let mut session = Session::new(agent, id);
    assert_eq!(scene.turn(session.user(&[RULE, OLD_PORT, UNDERSTOOD].join(" "))).await, "");
    session
}
