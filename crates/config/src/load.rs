//! Reads the configuration, and words what is wrong with it.

use std::path::Path;

use figment::{
    Figment, Provider,
    error::{Actual, Kind},
    providers::{Env, Format, Toml},
};

use super::{Config, Invalid};

const DEFAULT_UPSTREAMS: [(&str, &str); 4] = [
    ("chatgpt", "https://chatgpt.com/backend-api/codex"),
    ("anthropic", "https://api.anthropic.com"),
    ("openai", "https://api.openai.com"),
    ("gemini", "https://generativelanguage.googleapis.com"),
];

impl Config {
    /// It names the file for a command that has no `--config`.
    pub const FILE_VARIABLE: &str = "CARRYOVER_CONFIG";

    pub fn load(file: Option<&Path>) -> Result<Self, Invalid> {
        Self::load_ignoring(file, &[])
    }

    /// For a hook, which would lose a prompt to a variable that is meant for something else. It also
    /// returns what was wrong with each variable that it ignored.
    pub fn load_without_unknown_variables(
        file: Option<&Path>,
    ) -> (Result<Self, Invalid>, Vec<Invalid>) {
        let mut ignored = Vec::new();
        loop {
            match Self::load_ignoring(file, &ignored) {
                Err(it) if it.unknown_variable.is_some() && !ignored.contains(&it) => {
                    ignored.push(it)
                }
                loaded => return (loaded, ignored),
            }
        }
    }

    fn load_ignoring(file: Option<&Path>, ignored: &[Invalid]) -> Result<Self, Invalid> {
        let own = file.map(|file| parsed(file, &Self::text_of(file)?)).transpose()?;
        Self::extract(&own.unwrap_or_default().merge(environment(ignored)))
    }

    pub fn text_of(file: &Path) -> Result<String, Invalid> {
        // A file in another encoding is refused later, once it has had its say on keys.
        let text = std::fs::read(file).map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        text.map_err(|error| Invalid::new(file.display().to_string(), error.to_string()))
    }

    /// With the `text` that was read from `file`.
    pub fn of_text(file: &Path, text: &str) -> Result<Self, Invalid> {
        Self::extract(&parsed(file, text)?.merge(environment(&[])))
    }

    /// The configuration that `toml` gives with no environment.
    pub fn from_toml(toml: &str) -> Result<Self, Invalid> {
        Self::extract(&Figment::from(Toml::string(toml)))
    }

    fn extract(figment: &Figment) -> Result<Self, Invalid> {
        let mut config: Self = figment.extract().map_err(|error| explain(&error))?;
        for (name, url) in DEFAULT_UPSTREAMS {
            let url = url.parse::<super::BaseUrl>().expect("a valid URL");
            config.upstreams.entry(name.into()).or_insert_with(|| url.into());
        }
        if config.hooks.url.is_none() && config.gateway.url.is_some() {
            (config.hooks.url, config.hooks.api_key) =
                (config.gateway.url.clone(), config.gateway.api_key.clone());
        }
        Ok(config)
    }
}

fn parsed(file: &Path, text: &str) -> Result<Figment, Invalid> {
    let (figment, file) = (Figment::from(Toml::string(text)), file.display().to_string());
    if text.contains(char::REPLACEMENT_CHARACTER) {
        return Err(Invalid::new(file, "save it as UTF-8"));
    }
    figment
        .extract::<figment::value::Dict>()
        .map_err(|it| Invalid::new(file, syntax_error(&it)))?;
    Ok(figment)
}

/// Kubernetes gives every pod variables such as `CARRYOVER_PORT` for a Service with our name.
fn environment(ignored: &[Invalid]) -> Env {
    let ignored: Vec<_> =
        ignored.iter().filter_map(|it| Some(it.unknown_variable.clone()? + "__")).collect();
    let in_pod = std::env::var_os("KUBERNETES_SERVICE_HOST").is_some();
    let ours = Env::prefixed("CARRYOVER_").filter(move |name| {
        let name = name.as_str().to_ascii_uppercase();
        let is_service_link = name.split('_').any(|word| word == "PORT" || word == "SERVICE");
        let is_ignored = ignored.iter().any(|it| format!("{name}__").starts_with(it));
        !(is_ignored || name == "CONFIG" || in_pod && is_service_link && !name.contains("__"))
    });
    ours.split("__")
}

/// The parser's message without its excerpt of the file, which may show a secret.
fn syntax_error(error: &figment::Error) -> String {
    let message = error.kind.to_string();
    let is_excerpt = |line: &&str| {
        line.trim_start_matches([' ', '0', '1', '2', '3', '4', '5', '6', '7', '8', '9'])
            .starts_with('|')
    };
    message.lines().filter(|line| !is_excerpt(line)).collect::<Vec<_>>().join(": ")
}

/// Whether the path ends in a name that the user chose. TOML takes a dot in one for the start of a table.
fn ends_in_a_name(path: &[String]) -> bool {
    let tables = ["context_windows", "headers", "principals", "profiles", "query", "upstreams"];
    matches!(path, [.., table, _] if tables.contains(&&table[..]))
}

fn explain(error: &figment::Error) -> Invalid {
    let mut path = error.path.clone();
    let mut fix = match &error.kind {
        Kind::UnknownField(_, known) => {
            let follows_name = path.split_last().is_some_and(|(_, above)| ends_in_a_name(above));
            let or = if follows_name { ", and a name with a dot in it needs quotes" } else { "" };
            format!("unknown key; the keys here are {}{or}", known.join(", "))
        }
        Kind::UnknownVariant(_, known) => format!("write one of {}", known.join(", ")),
        Kind::MissingField(field) => {
            path.push(field.to_string());
            match &field[..] {
                "price" => {
                    "missing; add price = { input = \"0.15\", output = \"0.60\" } in USD per \
                            million tokens, with \"0\" for a model that is free, or price = \"listed\" \
                            for the one that `carryover prices` keeps"
                        .into()
                }
                _ => "missing; add it".into(),
            }
        }
        Kind::InvalidType(Actual::Map, _) if ends_in_a_name(&path) => {
            let name = path.last().map_or("", String::as_str);
            format!("a name with a dot in it needs quotes, as in \"{name}.…\" = …")
        }
        Kind::InvalidType(_, expected) | Kind::InvalidValue(_, expected) => {
            let expected = match &expected[..] {
                "f64" => "a number, without quotes",
                "u32" => "a whole number, without quotes",
                "a nonzero u32" => "a whole number above 0, without quotes",
                "a boolean" => "true or false, without quotes",
                "a sequence" => "a list; a table in a list has double brackets, as in [[tenants]]",
                table if table.starts_with("struct ") => "a table",
                other => other,
            };
            format!("write {expected}")
        }
        other => other.to_string(),
    };
    let mut key = String::new();
    for part in &path {
        key += &match part.parse::<usize>() {
            Ok(index) => format!("[{index}]"),
            Err(_) if key.is_empty() => part.clone(),
            Err(_) => format!(".{part}"),
        };
    }
    let mut unknown_variable = None;
    if error.metadata.as_ref().is_some_and(|it| it.name == environment(&[]).metadata().name) {
        let name = path.join("__").to_uppercase();
        key += &format!(" (from CARRYOVER_{name})");
        unknown_variable = matches!(error.kind, Kind::UnknownField(..)).then_some(name);
        fix += ". In a variable's name `__` nests, and a list is written [a, b]";
    }
    Invalid { key, fix, unknown_variable }
}
