//! `carryover recall`, for the user and for the model's tool alike.

use console::views::Recalled;
use runtime::admin::with_query;

use super::{Pick, client::Client, here::Here, names, text};

pub struct Search<'a> {
    pub words: &'a str,
    pub pick: &'a Pick,
    pub is_of_project: bool,
    pub limit: u32,
}

impl Search<'_> {
    /// The answer, and the same as text.
    pub async fn run(&self, client: &Client) -> anyhow::Result<(Recalled, String)> {
        let mut query =
            vec![("words", Some(self.words.into())), ("limit", Some(self.limit.to_string()))];
        let place = if self.is_of_project {
            query.extend(Here::find()?.query(&self.pick.whose));
            "this project".to_owned()
        } else {
            let path = names::branch(client, self.pick).await?;
            let id = path.rsplit('/').next().unwrap_or_default();
            query.push(("branch", Some(id.into())));
            format!("session {id:.8}")
        };
        let recalled = client.get(&with_query("/v1/recall", &query)).await?;
        let text = text::recalled(&recalled, &place);
        Ok((recalled, text))
    }
}
