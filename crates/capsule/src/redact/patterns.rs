//! The built-in patterns: the shapes of secrets, and the places that give one away.

use std::{borrow::Cow, sync::LazyLock};

use regex::{Captures, Regex, RegexBuilder};

use super::{
    REDACTED,
    values::{is_made_up, is_name, is_other, is_random, is_setting},
    without,
};

/// Shapes that are secret wherever they stand. A key's header counts only with its body.
const TOKENS: &[&str] = &[
    r"-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----(?:GAP(?:Proc-Type|DEK-Info|Version|Comment): (?u:[^\n\\])*)*(?:GAP[A-Za-z0-9+/=]{16,})+(?:(?:GAP[A-Za-z0-9+/=]{1,15}){0,2}GAP-----END [A-Z ]*-----)?",
    r"\b(?:npm_[A-Za-z0-9]{30,}|pypi-[A-Za-z0-9_-]{40,})",
    r"\b(?:AKIA|ASIA)[A-Z0-9]{16}\b",
    r"\b(?:AIza|ya29\.)[A-Za-z0-9_-]{30,}",
    r"\bSG\.[A-Za-z0-9_-]{16,}\.[A-Za-z0-9_-]{16,}",
    r"\beyJ[A-Za-z0-9_-]{8,}\.[A-Za-z0-9_-]{8,}\.[A-Za-z0-9_-]*",
    r"hooks\.slack\.com/services/[A-Za-z0-9/]+",
    r"\b(?P<prefixed>(?:(?:sk|rk|gsk|xai|pplx)[-_]|gh[pousr]_|github_pat_|glpat-|hf_|whsec_|xox[abeprs]-|dop_v1_)[A-Za-z0-9_-]{16,})",
];

/// Between the lines of a key, which may stand in a string, a comment or a quotation. It stands for
/// `GAP` above.
const GAP: &str = r#"(?:[\s"',>#*|]|\\+[nr])*"#;

/// What people call a secret, in prose and in variables. It stands for `LABEL` below.
const LABEL: &str = r"(?i:password|passwd|passphrase|secret|token|credentials?|\b(?:pwd?|creds)|(?-i:_(?:PASS|PWD?|SK|KEY))|(?:api|access|secret|private|licen[cs]e|signing)[ _-]?key)";

/// Places that make a value secret. The name of a value's group says how it is judged.
const PLACES: &[&str] = &[
    r"://(?u:[^\s/:@]*):(?P<certain>(?u:[^\s/]+@\S*[^\s/]|[^\s/]+))@",
    r#"LABEL["']?(?:\s*[:=]\s*| is | to )(?P<assigned>(?u:"[^"\n]+"|'[^'\n]+'))"#,
    r#"(?i)pass(?:word|phrase) (?P<assigned>(?u:"[^"\n]+"|'[^'\n]+'))"#,
    r#"LABEL=(?P<assigned>(?u:[^\s&$<"'][^\s&]*))"#,
    r#"(?i)pass(?:word|wd|phrase)\s*[:=]\s*(?P<assigned>(?u:[^\s$<"'`]\S{6,}[^\s.,;]))"#,
    r"(?:\b(?:mysql|mysqldump|mariadb)\b(?u:[^\n]){0,80}? -p|\bsshpass -p ?|(?: -u| --user) ?[\w.@-]+:)(?P<argument>(?u:[^\s$\d]\S*|\d+[^\s\d]\S*))",
    r#"(?:LABEL|(?i:bearer))["']?(?:(?: (?:for|of|to)(?: [\w.-]+){1,3})?(?:\s*[:=]\s*| is )|(?: \w+ /| to)? )`?(?P<likely>(?u:[^\s`"',;]{5,}[^\s`"',;.)]))"#,
    r"(?i)\bbasic (?P<encoded>[a-z0-9+/]{8,}={0,2})",
    r"://(?P<likely>[\w.-]{16,})@",
    r"\bredis-cli\b(?u:[^\n]){0,80}? -a (?P<certain>(?u:[^\s$]\S*[^\s.,;]))",
    r"(?i)\bkey:? (?P<likely>[0-9a-f]{32,})",
    r"(?i)\b(?:log ?in|sign ?in)\b(?u:[^\n]){0,40}? as [\w.@-]+ / (?P<password>(?u:\S{5,}[^\s.,;]))",
    r"(?u:(?i:passwort|kennwort|contraseña|senha|mot de passe|wachtwoord|пароль|密码|密碼|密钥|パスワード|비밀번호)(?: (?:ist|es|é|est|is)|[是为は는])?[\s:：=]*)(?P<password>[!-~]{5,}[[:alnum:]!])",
    // Long and made of both cases and digits, as a cloud's secret key is and a hash or a path is not.
    r"(?P<random>[A-Za-z0-9+/]{40,}={0,2})",
];

/// "ERC721" merely stands beside "token".
const MAX_ACRONYM_BYTES: usize = 6;

/// What the assistant's last words want of a secret.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Asked {
    Nothing,
    /// They ask about one or say that one is needed, so the reply may hold it.
    AboutOne,
    ForOne,
}

impl Asked {
    pub fn of(question: &str) -> Self {
        static FOR_ONE: LazyLock<Regex> = LazyLock::new(|| {
            compile(
                r"(?i:what(?:'s| is)|enter|paste|provide|give me|send me)\b(?u:.){0,60}LABEL(?: (?:for|of|to) (?u:.){1,40})?[?.:]?$",
            )
        });
        static NAMES_ONE: LazyLock<Regex> = LazyLock::new(|| compile("LABEL"));
        static WANTS: LazyLock<Regex> = LazyLock::new(|| {
            compile(
                r"(?i)\?|\b(?:need|requir|missing|invalid|expired|wrong|reject|fail|share|paste|provide|enter|give|send|tell|let me know|please|ask|prompt)",
            )
        });
        static OFFERS: LazyLock<Regex> = LazyLock::new(|| {
            compile(r"(?i)^(?:should|shall) i (?:hash|salt|encrypt|store|move|rename|validate)\b")
        });
        match question.trim() {
            question if !NAMES_ONE.is_match(question) || OFFERS.is_match(question) => Self::Nothing,
            question if FOR_ONE.is_match(question) => Self::ForOne,
            question if WANTS.is_match(question) => Self::AboutOne,
            _ => Self::Nothing,
        }
    }
}

/// ASCII word boundaries also match inside languages that are written without spaces.
pub(super) fn compile(pattern: &str) -> Regex {
    RegexBuilder::new(&pattern.replace("LABEL", LABEL).replace("GAP", GAP))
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
            && let Cow::Owned(changed) =
                pattern.replace_all(&text, |found: &Captures<'_>| replacement(&text, found))
        {
            text = Cow::Owned(changed);
        }
    }
    text.into_owned()
}

/// Redacts a reply, in which a secret has no label because the question gave it one.
pub(crate) fn redact_reply(question: &str, reply: &str) -> String {
    static WORD: LazyLock<Regex> = LazyLock::new(|| compile(r"(?P<likely>(?u:\S{5,}[^\s.,;]))"));
    let asked = Asked::of(question);
    if asked == Asked::ForOne && reply.split_whitespace().take(2).count() == 1 {
        return REDACTED.into();
    }
    let reply = redact(reply);
    let judged = |found: &Captures<'_>| match &found[0] {
        word if asked == Asked::ForOne && is_made_up(word) => REDACTED.into(),
        _ => replacement(&reply, found),
    };
    if asked == Asked::Nothing { reply } else { WORD.replace_all(&reply, judged).into_owned() }
}

/// Whether a label, in lower case, says that what follows is the secret: "the token is", "Bearer".
fn is_given(label: &str) -> bool {
    let marks = ["pass", "pw", "cred", "bearer", " is ", ":", "="];
    marks.iter().any(|mark| label.contains(mark)) && !is_other(label)
}

fn replacement(text: &str, found: &Captures<'_>) -> String {
    let whole = found.get_match();
    let groups =
        ["certain", "argument", "assigned", "password", "likely", "encoded", "prefixed", "random"];
    let Some((group, value)) = groups.iter().find_map(|name| Some((*name, found.name(name)?)))
    else {
        return REDACTED.into();
    };
    // The label, with the rest of its variable's name or the word before it.
    let before = text[text.ceil_char_boundary(whole.start().saturating_sub(24))..whole.start()]
        .trim_end_matches(' ');
    let before = before.rsplit(|c: char| !c.is_ascii_alphanumeric() && c != '_').next();
    let label = [before.unwrap_or_default(), &text[whole.start()..value.start()]].concat();
    let (label, words) = (label.to_ascii_lowercase(), value.as_str());
    let is_secret = match group {
        "assigned" => !is_setting(&label, words),
        "password" => is_made_up(words),
        // People make secrets of words, so what is given as one goes, though it reads as a name.
        "likely" if is_given(&label) => is_made_up(words),
        "likely" => is_made_up(words) && !is_name(words) && words.len() > MAX_ACRONYM_BYTES,
        "argument" => {
            let command = text
                [text.ceil_char_boundary(whole.start().saturating_sub(16))..whole.start()]
                .trim_end();
            !(label.contains("-u")
                && (command.ends_with("docker run") || command.ends_with("docker exec")))
        }
        "encoded" => !is_name(words) && is_random(words),
        "prefixed" => !is_name(words),
        "random" => is_random(words) && words.contains(|c: char| c.is_ascii_digit()),
        _ => true,
    };
    if is_secret { without(found, value) } else { whole.as_str().into() }
}
