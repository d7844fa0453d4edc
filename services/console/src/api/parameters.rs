//! What a route's handler can ask for: its caller's desk, and the branch that its path names.

use axum::{
    RequestPartsExt,
    extract::{FromRequestParts, Path, Query},
    http::{StatusCode, request::Parts},
};
use runtime::admin::Caller;
use store::{Card, ChatAt};

use crate::{
    Console,
    desk::{Desk, Opened},
    edits::Target,
    fault::Fault,
    views::Condition,
};

macro_rules! parameters {
    ($($type:ty = |$request:ident, $desk:ident| $value:expr;)*) => {$(
        impl FromRequestParts<Console> for $type {
            type Rejection = Fault;

            async fn from_request_parts($request: &mut Parts, console: &Console) -> Result<Self, Fault> {
                let $desk = desk($request, console)?;
                Ok($value)
            }
        }
    )*};
}

parameters! {
    Desk = |request, desk| desk;
    Card = |request, desk| desk.find(&branch(request).await?).await?;
    Opened = |request, desk| desk.open(desk.find(&branch(request).await?).await?).await?;
    ChatAt = |request, desk| {
        let Card { owner, binding, .. } = desk.find(&branch(request).await?).await?;
        desk.store.chat(&owner, binding)
    };
    Target = |request, _desk| {
        let query = Query::try_from_uri(&request.uri).map_err(|why| Fault::refused(why.body_text()));
        let Query(Condition { if_revision }) = query?;
        Target { branch: branch(request).await?, if_revision }
    };
}

fn desk(request: &Parts, console: &Console) -> Result<Desk, Fault> {
    let elsewhere =
        || Fault::new(StatusCode::NOT_FOUND, "branches are on a gateway's admin listener");
    let caller = request.extensions.get::<Caller>().expect("every route has a guard").clone();
    Ok(Desk {
        console: console.clone(),
        store: console.store.clone().ok_or_else(elsewhere)?,
        caller,
    })
}

/// It is the first parameter of each path that has any.
async fn branch(request: &mut Parts) -> Result<String, Fault> {
    let named = request.extract::<Path<Vec<String>>>().await;
    let Path(names) = named.map_err(|why| Fault::refused(why.body_text()))?;
    names.into_iter().next().ok_or(Fault::missing("branch"))
}
