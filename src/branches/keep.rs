//! `carryover keep`, which writes into the project on this machine, wherever its sessions are stored.

use capsule::{Owner, Told};
use config::Config;
use console::views::{Kept, Line, Preview, Repeated};
use contracts::Page;
use runtime::admin::with_query;

use super::{
    Pick,
    arguments::Keep,
    client::{Client, Needs},
    here::Here,
    names,
};
use crate::{failure::refused, rules, terminal};

pub async fn run(
    config: &Config,
    Keep { fact, new, to, paths, on, output }: Keep,
) -> anyhow::Result<()> {
    let (here, name) = (Here::find()?, fact.join(" "));
    let rule = match new {
        true => {
            let told = Told::new(None, &name, &config.redactor(&Owner::local().tenant));
            told.map_err(|why| refused(why.to_string()))?.text().to_owned()
        }
        false => {
            let line =
                find(&Client::open(config, Needs::Branches).await?, &here, &on.into(), &name)
                    .await?;
            line.as_rule().map_err(|why| refused(why.into()))?
        }
    };
    let rules::Kept { file, is_new } = match &to {
        Some(file) => rules::keep_in(here.root(), file, &rule)?,
        None => rules::keep(here.root(), &rule, &paths)?,
    };
    let effect = match (&to, &paths[..]) {
        (Some(_), _) => "An agent that reads that file has the rule from its next session.",
        (None, []) => "It opens every session in this project, and returns after each compaction.",
        (None, _) => "Hooks send it when the agent touches a file that matches.",
    };
    let (done, place) =
        (if is_new { "Kept" } else { "Already kept" }, terminal::path(&here.root().join(&file)));
    let said = format!(
        "{done} in {place}\n  {}\n{effect}\nYou can edit, commit or delete it like any other text.\n",
        terminal::inert(&rule)
    );
    output.print(&Kept { file: file.display().to_string(), text: rule, is_written: true }, |_| said)
}

/// Among the session's rules, then its other lines, and then the rules that `status` suggests.
async fn find(client: &Client, here: &Here, pick: &Pick, name: &str) -> anyhow::Result<Line> {
    let preview: Preview =
        client.get(&format!("{}/preview", names::branch(client, pick).await?)).await?;
    let (rules, others) = preview.lines.into_iter().partition(|line| line.section.has_rules());
    if let Some(found) = [rules, others].into_iter().find_map(|lines| names::only(lines, name)) {
        return found;
    }
    let repeated: Page<Repeated> =
        client.get(&with_query("/v1/repeated-rules", &here.query(&pick.whose))).await?;
    names::only(repeated.data.into_iter().map(|it| it.line).collect(), name).unwrap_or_else(|| {
        Err(refused(format!(
            "{}. To keep your own words as they are, add --new",
            names::no_fact(name)
        ))
        .into())
    })
}
