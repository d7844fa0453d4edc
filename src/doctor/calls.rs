//! `doctor --call`: one real call on each route, which is billed to the tenant `local`.

use config::{Command, Config};
use extractor::Worker;

use super::{Check, Lines};
use crate::{
    connections,
    data_dir::{DataDir, OWN_AGENTS},
    embedded::Parts,
    terminal,
};

pub(super) async fn on_each_route(config: Config, is_embedded: bool) -> Lines {
    let failed =
        |error| Check::faulty(terminal::causes(&error), "mend what the checks above found");
    call(config, is_embedded).await.unwrap_or_else(|error| vec![("calls".into(), failed(error))])
}

async fn call(config: Config, is_embedded: bool) -> anyhow::Result<Lines> {
    let config = if is_embedded {
        DataDir::locate(&config)?.with_own_agents(config, &OWN_AGENTS)
    } else {
        config
    };
    if config.extractor.routes.is_empty() && config.extractor.own_agents.is_empty() {
        let fix = "add an [[extractor.routes]], or run `carryover setup --model-tier`";
        return Ok(vec![("calls".into(), Check::doubtful("there is no route to call", fix))]);
    }
    let tried = if is_embedded {
        let parts = Parts::open(&config, &DataDir::open(&config)?).await?;
        let tried = parts.worker(&config)?.try_routes().await;
        parts.settle().await.map(|()| tried)?
    } else {
        config.check(Command::Extractor)?;
        let (store, queue) = (connections::store(&config)?, connections::queue(&config)?);
        Worker::new(&config, store, queue, connections::ledger_client(&config)?)?.try_routes().await
    };
    let check = |(route, fault): (capsule::Label, Option<String>)| {
        let fix = match config.extractor.routes.iter().any(|listed| listed.name == route) {
            true => "check the route's key and model; its `omit` and `body` change what is sent",
            false => "log in to the agent and update it, or run `carryover setup --no-model-tier`",
        };
        let answered = || Check::fine("the model answered, and the call is in the ledger");
        (format!("call {route}"), fault.map_or_else(answered, |fault| Check::faulty(fault, fix)))
    };
    Ok(tried.into_iter().map(check).collect())
}
