//! What reaches the provider is the same with `run` as without it, but for the block.
//!
//! Each login plays its session twice without `run`. Whatever differs between those two, such as an
//! id, says nothing of `run`, and so only has to be there.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::ensure;
use regex::regex;
use scripted::{Seen, story::RULE};
use serde_json::{Value, json};

use super::{Internet, desk::Desk, logins};
use crate::{accounts::is_inference, trial::plain};

/// They describe one connection, or follow from the body. Node.js offers Brotli only over TLS.
const PER_HOP: [&str; 6] =
    ["accept-encoding", "connection", "content-length", "keep-alive", "te", "transfer-encoding"];
/// aider asks for usage only at OpenAI's own host. It has no hooks, and `run` cannot prevent this.
const AIDER_OMITS: &str = "/body/stream_options/include_usage";
/// The most words of its own that an agent puts around what a hook gives it.
const MAX_WRAPPER_BYTES: usize = 160;

/// Each value of a request, by its place.
type Values = BTreeMap<String, String>;

struct Traffic {
    calls: Vec<Values>,
    /// The host and path of every other request, such as those for a policy.
    others: BTreeSet<String>,
}

pub async fn every_login(internet: &Internet<'_>, only: &str) -> anyhow::Result<()> {
    let mut changed = Vec::new();
    for login in logins::all().into_iter().filter(|login| login.name().contains(only)) {
        let first = play(&Desk::new(internet, login.clone())?).await?.0;
        let second = play(&Desk::new(internet, login.clone())?).await?.0;
        let desk = Desk::under_run(internet, login)?;
        let (carried, said) = play(&desk).await?;
        let mut found = differences(&first, &second, &carried);
        for known in
            found.extract_if(.., |it| desk.login.agent == "aider" && it.contains(AIDER_OMITS))
        {
            println!("  known, in {}: {known}", desk.login.name());
        }
        found.extend(desk.went_its_way(&said).err().map(|error| error.to_string()));
        if !found.is_empty() {
            println!("  CHANGED  {}:\n    {}", desk.login.name(), found.join("\n    "));
            changed.push(desk.login.name());
            continue;
        }
        let what =
            format!("by {:?}: unchanged in its calls ({})", desk.login.way, carried.calls.len());
        match desk.can_compact() {
            true => desk.has_rule(&what).map(drop)?,
            false => println!("  ok  {}, {what}", desk.login.name()),
        }
        desk.gateway_stops().await?;
    }
    ensure!(changed.is_empty(), "`run` changed {}", changed.join("; "));
    Ok(())
}

async fn play(desk: &Desk<'_>) -> anyhow::Result<(Traffic, String)> {
    let provider = &desk.internet.model.provider;
    provider.forget();
    let said = desk.session(RULE).await?;
    let home =
        desk.path("").components().next_back().map(|it| it.as_os_str().display().to_string());
    let (calls, others): (Vec<_>, _) = provider
        .seen()
        .into_iter()
        .map(plain)
        .partition(|it| is_inference(it) && !it.opens_socket());
    ensure!(!calls.is_empty(), "{} called no model:\n{said}", desk.login.name());
    let place = |request: &Seen| {
        format!(
            "{:?}{}",
            request.headers["host"],
            request.target.split('?').next().unwrap_or_default()
        )
    };
    let calls = calls
        .iter()
        .map(|call| values(call, home.as_deref().unwrap_or_default().trim_start_matches('.')))
        .collect();
    Ok((Traffic { calls, others: others.iter().map(place).collect() }, said))
}

fn values(request: &Seen, home: &str) -> Values {
    fn flatten(place: String, value: &Value, home: &str, all: &mut Values) {
        match value {
            Value::Object(members) => members
                .iter()
                .for_each(|(key, it)| flatten(format!("{place}/{key}"), it, home, all)),
            Value::Array(items) => (0..)
                .zip(items)
                .for_each(|(at, it)| flatten(format!("{place}/{at}"), it, home, all)),
            _ => {
                let text = value
                    .as_str()
                    .map_or(value.to_string(), Into::into)
                    .replace(home, "HOME")
                    .replace(&home.to_lowercase(), "HOME");
                let changing = regex!(
                    r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|[0-9a-f]{16,}|\d\d:\d\d(:\d\d(\.\d+)?)?|part \d+|sealed-[\d-]+"
                );
                all.insert(place, changing.replace_all(&text, "…").into());
            }
        }
    }
    let headers = request.headers.iter().filter(|(name, _)| !PER_HOP.contains(&name.as_str()));
    let headers: BTreeMap<_, _> =
        headers.map(|(name, value)| (name.as_str(), value.to_str().ok())).collect();
    let mut all = Values::new();
    flatten(
        String::new(),
        &json!({ "target": request.target, "headers": headers, "body": request.json() }),
        home,
        &mut all,
    );
    all
}

fn differences(first: &Traffic, second: &Traffic, carried: &Traffic) -> Vec<String> {
    let lost = first.others.intersection(&second.others).filter(|it| !carried.others.contains(*it));
    let mut found: Vec<_> = lost.map(|place| format!("it no longer asks for {place}")).collect();
    if first.calls.len() != carried.calls.len() {
        found.push(format!("it made {} calls, and not {}", carried.calls.len(), first.calls.len()));
    }
    for (number, ((first, second), carried)) in
        (1..).zip(first.calls.iter().zip(&second.calls).zip(&carried.calls))
    {
        let carried = without_block(carried, first);
        for place in first.keys().chain(carried.keys()).collect::<BTreeSet<_>>() {
            let (one, two, three) = (first.get(place), second.get(place), carried.get(place));
            if (one == two && one != three)
                || (one.is_some() == two.is_some() && one.is_some() != three.is_some())
            {
                found.push(format!("call {number}, {place}: {}", contrast(one, three)));
            }
        }
    }
    found
}

/// The block joins a text that is there without it, or comes in a part or a message of its own.
fn without_block(carried: &Values, plain: &Values) -> Values {
    let block = regex!(r"(?s)(?:<|&lt;)carryover v=.*(?:<|&lt;)/carryover(?:>|&gt;)");
    let Some((place, text)) = carried.iter().find(|(_, text)| block.is_match(text)) else {
        return carried.clone();
    };
    let rest = block.replace(text, "");
    let mut candidates = Vec::new();
    if let Some(own) = plain.get(place).filter(|own| is_only_wrapped(own, &rest)) {
        candidates
            .push(carried.clone().into_iter().chain([(place.clone(), own.clone())]).collect());
    }
    let items = regex!(r"/\d+").find_iter(place).filter(|_| rest.len() <= MAX_WRAPPER_BYTES);
    candidates.extend(
        items.map(|item| without_item(carried, &place[..item.start()], &item.as_str()[1..])),
    );
    let unlike = |values: &Values| {
        values.iter().filter(|(place, it)| plain.get(*place) != Some(it)).count()
            + plain.len().abs_diff(values.len())
    };
    candidates.into_iter().min_by_key(unlike).unwrap_or(carried.clone())
}

/// Whether `longer` is `text` with a few words put in at one place.
fn is_only_wrapped(text: &str, longer: &str) -> bool {
    let same = text.bytes().zip(longer.bytes()).take_while(|(a, b)| a == b).count();
    longer.as_bytes().ends_with(&text.as_bytes()[same..])
        && (text.len()..=text.len() + MAX_WRAPPER_BYTES).contains(&longer.len())
}

fn without_item(values: &Values, list: &str, item: &str) -> Values {
    let gone: usize = item.parse().unwrap_or(usize::MAX);
    let moved = |(place, value): (&String, &String)| {
        let inside =
            place.strip_prefix(list).and_then(|rest| regex!(r"^/(\d+)(.*)").captures(rest));
        let place =
            match inside.and_then(|it| Some((it[1].parse::<usize>().ok()?, it[2].to_owned()))) {
                Some((at, _)) if at == gone => return None,
                Some((at, rest)) if at > gone => format!("{list}/{}{rest}", at - 1),
                _ => place.clone(),
            };
        Some((place, value.clone()))
    };
    values.iter().filter_map(moved).collect()
}

/// From just before where they part.
fn contrast(plain: Option<&String>, carried: Option<&String>) -> String {
    let same = plain
        .zip(carried)
        .map_or(0, |(a, b)| a.chars().zip(b.chars()).take_while(|(a, b)| a == b).count());
    let from = |text: Option<&String>| {
        text.map(|it| it.chars().skip(same.saturating_sub(20)).take(140).collect::<String>())
    };
    format!("{:?} became {:?}", from(plain), from(carried))
}
