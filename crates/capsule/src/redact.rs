//! Removes secrets from text before it is stored or shown to an extractor.

use std::{borrow::Cow, fmt, str::FromStr, sync::LazyLock};

use regex::{Captures, Match, Regex, RegexBuilder};

use crate::{
    Event,
    source::{proposal, question},
};

const REDACTED: &str = "[redacted]";

/// Shapes that are secret wherever they stand.
const TOKENS: &[&str] = &[
    r"-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----(?su:.*?)(?:-----END [A-Z ]*-----|\z)",
    r"\b(?:sk|rk|gsk|xai|pplx)[-_][A-Za-z0-9_-]{16,}",
    r"\b(?:gh[pousr]_|github_pat_|glpat-|hf_|whsec_|xox[abeprs]-|dop_v1_)[A-Za-z0-9_-]{16,}",
    r"\b(?:npm_[A-Za-z0-9]{30,}|pypi-[A-Za-z0-9_-]{40,})",
    r"\b(?:AKIA|ASIA)[A-Z0-9]{16}\b",
    r"\b(?:AIza|ya29\.)[A-Za-z0-9_-]{30,}",
    r"\bSG\.[A-Za-z0-9_-]{16,}\.[A-Za-z0-9_-]{16,}",
    r"\beyJ[A-Za-z0-9_-]{8,}\.[A-Za-z0-9_-]{8,}\.[A-Za-z0-9_-]*",
    r"hooks\.slack\.com/services/[A-Za-z0-9/]+",
];

/// What people call a secret, in prose and in variables. It stands for `LABEL` below.
const LABEL: &str = r"(?i:password|passwd|passphrase|secret|token|credentials?|\b(?:pwd?|creds)|(?-i:_(?:PASS|PWD?|SK|KEY))|(?:api|access|secret|private|licen[cs]e|signing)[ _-]?key)";

static NAMES_ONE: LazyLock<Regex> = LazyLock::new(|| compile("LABEL"));
static ASKS_FOR_ONE: LazyLock<Regex> = LazyLock::new(|| {
    compile(
        r"(?i:what(?:'s| is)|enter|paste|provide|give me|send me)\b(?u:.){0,60}LABEL(?: (?:for|of|to) (?u:.){1,40})?[?.:]?$",
    )
});

/// Places that make a value secret. Group `certain` always is; `likely` is if it looks made up.
const PLACES: &[&str] = &[
    r"://(?u:[^\s/:@]*):(?P<certain>(?u:[^\s/]+@\S*[^\s/]|[^\s/]+))@",
    r#"LABEL["']?(?:\s*[:=]\s*| is | to )(?P<certain>(?u:"[^"\n]+"|'[^'\n]+'))"#,
    r#"(?i)pass(?:word|phrase) (?P<certain>(?u:"[^"\n]+"|'[^'\n]+'))"#,
    r#"LABEL=(?P<certain>(?u:[^\s&$<"'][^\s&]*))"#,
    r#"(?i)pass(?:word|wd|phrase)\s*[:=]\s*(?P<certain>(?u:[^\s$<"'`]\S{6,}[^\s.,;]))"#,
    r"(?:\b(?:mysql|mysqldump|mariadb)\b(?u:[^\n]){0,80}? -p|\bsshpass -p ?|(?: -u| --user) ?[\w.@-]+:)(?P<certain>(?u:[^\s$\d]\S*|\d+[^\s\d]\S*))",
    r#"(?:LABEL|(?i:bearer|basic))["']?(?:(?: (?:for|of|to)(?: [\w.-]+){1,3})?(?:\s*[:=]\s*| is )|(?: \w+ /| to)? )`?(?P<likely>(?u:[^\s`"',;]{5,}[^\s`"',;.)]))"#,
    r"://(?P<likely>[\w.-]{16,})@",
    r"\bredis-cli\b(?u:[^\n]){0,80}? -a (?P<certain>(?u:[^\s$]\S*[^\s.,;]))",
    r"(?i)\bkey:? (?P<likely>[0-9a-f]{32,})",
    r"(?i)\b(?:log ?in|sign ?in)\b(?u:[^\n]){0,40}? as [\w.@-]+ / (?P<likely>(?u:\S{5,}[^\s.,;]))",
    r"(?u:(?i:passwort|kennwort|contraseña|senha|mot de passe|wachtwoord|пароль|密码|密碼|密钥|パスワード|비밀번호)(?: (?:ist|es|é|est|is)|[是为は는])?[\s:：=]*)(?P<likely>[!-~]{5,}[[:alnum:]!])",
    // Long and made of both cases and digits, as a cloud's secret key is and a hash or a path is not.
    r"(?P<random>[A-Za-z0-9+/]{40,}={0,2})",
];

/// One of the operator's own patterns. With a group named `secret`, only that part is redacted.
#[derive(Clone)]
pub struct Pattern(Regex);

impl fmt::Debug for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(REDACTED)
    }
}

impl FromStr for Pattern {
    type Err = String;

    /// The error never repeats the pattern, which may be the secret itself.
    fn from_str(pattern: &str) -> Result<Self, String> {
        let regex = Regex::new(pattern).map_err(|error| {
            let cause = error.to_string().lines().last().map(|last| last.replace("error: ", ""));
            format!("write a regular expression ({})", cause.unwrap_or_default())
        })?;
        match regex.is_match("") {
            true => Err("write a regular expression that does not match empty text".into()),
            false => Ok(Self(regex)),
        }
    }
}

/// What is redacted on top of the built-in patterns.
#[derive(Debug, Clone, Default)]
pub struct Redactor(pub Vec<Pattern>);

impl Redactor {
    /// A whole message without its secrets. `replied_to` is the assistant's before it, or nothing.
    pub fn message(&self, replied_to: &str, mut text: String) -> String {
        self.apply(&mut text);
        redact_reply(question(&proposal(replied_to)), &text)
    }

    /// The same for an event. `asked` is what [`Self::asked`] made of the assistant's last words.
    pub fn event(&self, asked: &str, mut event: Event) -> Event {
        for text in event.texts() {
            self.apply(text);
            *text = redact(text);
        }
        match &mut event {
            Event::Human(text) => *text = redact_reply(asked, text),
            Event::Answer { question, answer } => *answer = redact_reply(question, answer),
            _ => {}
        }
        event
    }

    /// A question that has a reply redacted as `words` would, and holds nothing of them.
    pub fn asked(words: &str) -> &'static str {
        let proposal = proposal(words);
        match question(&proposal) {
            question if !NAMES_ONE.is_match(question) => "",
            question if ASKS_FOR_ONE.is_match(question.trim()) => "What is the secret?",
            _ => "A secret?",
        }
    }

    /// As [`Self::message`], for a tool's call or result. That is often JSON, or JSON inside JSON, whose escapes
    /// would hide where a secret starts.
    pub fn tool_text(&self, mut text: String) -> String {
        static ESCAPE: LazyLock<Regex> = LazyLock::new(|| compile(r#"\\+([nrt"/])"#));
        let unescaped = |found: &Captures<'_>| match &found[1] {
            "n" | "r" => "\n".into(),
            "t" => "\t".into(),
            mark => mark.to_owned(),
        };
        let plain = ESCAPE.replace_all(&text, unescaped).into_owned();
        // A backslash may be a path's, so text is left as it was unless it hides a secret.
        let redacted = self.message("", plain.clone());
        if redacted != plain {
            text = redacted;
        }
        self.message("", text)
    }

    pub(crate) fn apply(&self, text: &mut String) {
        for Pattern(pattern) in &self.0 {
            let replacement = |found: &Captures<'_>| {
                without(found, found.name("secret").unwrap_or(found.get_match()))
            };
            if let Cow::Owned(changed) = pattern.replace_all(text, replacement) {
                *text = changed;
            }
        }
    }
}

/// ASCII word boundaries also match inside languages that are written without spaces.
fn compile(pattern: &str) -> Regex {
    RegexBuilder::new(&pattern.replace("LABEL", LABEL))
        .unicode(false)
        .build()
        .expect("a valid pattern")
}

pub(crate) fn redact(text: &str) -> String {
    static PATTERNS: LazyLock<Vec<Regex>> = LazyLock::new(|| {
        std::iter::once(compile(&TOKENS.join("|")))
            .chain(PLACES.iter().map(|p| compile(p)))
            .collect()
    });
    let mut text = Cow::Borrowed(text);
    for pattern in PATTERNS.iter() {
        // Most text matches nothing, and asking that first allocates nothing.
        if pattern.is_match(&text)
            && let Cow::Owned(changed) = pattern.replace_all(&text, replacement)
        {
            text = Cow::Owned(changed);
        }
    }
    text.into_owned()
}

/// Redacts a reply, in which a secret has no label because the question gave it one.
pub(crate) fn redact_reply(question: &str, reply: &str) -> String {
    static WORD: LazyLock<Regex> = LazyLock::new(|| compile(r"(?P<likely>(?u:\S{5,}[^\s.,;]))"));
    if reply.split_whitespace().take(2).count() == 1 && ASKS_FOR_ONE.is_match(question.trim()) {
        return REDACTED.into();
    }
    let reply = redact(reply);
    if NAMES_ONE.is_match(question) {
        WORD.replace_all(&reply, replacement).into_owned()
    } else {
        reply
    }
}

fn replacement(found: &Captures<'_>) -> String {
    let whole = found.get_match();
    let groups = [
        ("certain", (|_| true) as fn(&str) -> bool),
        ("likely", looks_made_up),
        ("random", looks_random),
    ];
    let secret = match groups.iter().find_map(|(name, test)| Some((found.name(name)?, test))) {
        Some((value, is_secret)) if !is_secret(value.as_str()) => return whole.as_str().to_owned(),
        Some((value, _)) => value,
        None => whole,
    };
    without(found, secret)
}

fn without(found: &Captures<'_>, secret: Match<'_>) -> String {
    let whole = found.get_match();
    if secret.is_empty() {
        return whole.as_str().into();
    }
    let before = &whole.as_str()[..secret.start() - whole.start()];
    let after = &whole.as_str()[secret.end() - whole.start()..];
    format!("{before}{REDACTED}{after}")
}

/// Tells "the password is hunter22" from "the password is required" and "primary key UUIDv7".
fn looks_made_up(value: &str) -> bool {
    let has = |class: fn(&u8) -> bool| value.bytes().any(|byte| class(&byte));
    let is_term = ["uuid", "sha", "base64", "utf", "oauth", "argon", "ed25519", "rsa", "aes"]
        .iter()
        .any(|term| value.len() <= 10 && value.to_ascii_lowercase().starts_with(term));
    value.is_ascii() && has(u8::is_ascii_digit) && has(u8::is_ascii_alphabetic) && !is_term
}

fn looks_random(value: &str) -> bool {
    let count = |class: fn(&u8) -> bool| value.bytes().filter(class).count();
    count(u8::is_ascii_digit) > 0
        && count(u8::is_ascii_uppercase).min(count(u8::is_ascii_lowercase)) * 4 >= value.len()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_go_and_the_sentence_stays() {
        let noise = "aB3".repeat(12);
        for (text, expected) in [
            (format!("Deploy with ghp_{noise} to eu."), "Deploy with [redacted] to eu."),
            (format!("密钥是sk-ant-{noise}。"), "密钥是[redacted]。"),
            (format!("Send Bearer {noise}, always."), "Send Bearer [redacted], always."),
            (format!("eyJ{noise}.{noise}.{noise} works"), "[redacted] works"),
            (
                format!("AWS_SECRET_ACCESS_KEY={noise} make"),
                "AWS_SECRET_ACCESS_KEY=[redacted] make",
            ),
            ("Use postgres://app:p@ss@db/orders".into(), "Use postgres://app:[redacted]@db/orders"),
            ("The password is hunter22.".into(), "The password is [redacted]."),
            (r#"{"password": "open sesame"}"#.into(), r#"{"password": [redacted]}"#),
            (
                format!(
                    "a\n-----BEGIN EC PRIVATE KEY-----\n{noise}\n-----END EC PRIVATE KEY-----\nb"
                ),
                "a\n[redacted]\nb",
            ),
            (format!("cut: -----BEGIN PRIVATE KEY-----\n{noise}"), "cut: [redacted]"),
        ] {
            assert_eq!(redact(&text), expected);
            assert_eq!(redact(expected), expected);
        }
    }

    #[test]
    fn a_label_or_a_command_gives_a_secret_away() {
        for (text, secret) in [
            ("password: {}", "correcthorsebattery"),
            ("DB_PASSWORD =  {}", "83920175"),
            ("use DB_PASS={} in .env", "letmein"),
            ("use the password {} for sudo", "'blue horse'"),
            ("use this api key for billing: {}", "9f8e7d6c5b4a"),
            ("use pw {} for the test user", "Summer2024!"),
            ("use creds admin / {} for staging", "Tr0ub4dor&3"),
            ("connect with mysql -u root -p{} orders", "S3cret"),
            ("curl -u admin:{} https://x.test", "S3cret"),
            ("use https://{}@git.test/x.git", "a1b2c3d4e5f6a7b8c9d0"),
            ("Immer das Passwort {} verwenden.", "Xk29fj3Lq0"),
            ("密码是{}。", "Xk29fj3Lq1"),
            ("use redis-cli -a {}.", "Xk29fj3Lq2"),
            ("use the key {} for metrics", &"3f9a8b7c".repeat(4)),
            ("log in to staging as admin / {}.", "Tr0ub4dor&3"),
            ("sshpass -p {} ssh box", "Hunter"),
            ("postgres://app:{}@db:5432/x", "p@ss/w0rd"),
            ("and {} for the bucket", &"aBc/dEF7gH".repeat(4)),
        ] {
            assert_eq!(redact(&text.replace("{}", secret)), text.replace("{}", REDACTED));
        }
        for (question, reply, expected) in [
            ("What is the database password?", "swordfish", REDACTED),
            ("I need a token to go on.", "use Tr0ub4dor please", "use [redacted] please"),
            ("Which token format?", "JWT", "JWT"),
            ("Which image?", "postgres16", "postgres16"),
        ] {
            assert_eq!(redact_reply(question, reply), expected);
        }
    }

    #[test]
    fn talk_about_secrets_stays() {
        for text in [
            "The password is required.",
            "Always pass primary_key=True.",
            "Always use the cache key user_v2.",
            "For the password: never log it.",
            "Run docker run -u 1000:1000 app.",
            "Keep src/main/java/com/example/orders/v2/OrderService at 0123456789abcdef0123456789abcdef01234567.",
            "Make the primary key UUIDv7.",
            "Read the token from TOKEN=$CI_TOKEN.",
            "See https://example.com:8443/a@b for the task-runner-configuration-guide.",
        ] {
            assert_eq!(redact(text), text);
        }
    }
}
