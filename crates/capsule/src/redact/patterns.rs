//! The built-in patterns: the places that give a secret away.

use std::{
    borrow::Cow,
    sync::{LazyLock, OnceLock},
};

use aho_corasick::{AhoCorasick, AhoCorasickKind::ContiguousNFA};
use regex::{Captures, Regex, RegexBuilder};

use super::{
    REDACTED, nearby, tokens,
    values::{
        has_any, is_chosen_word, is_coined, is_made_up, is_name, is_other, is_random, is_sentence,
        is_setting,
    },
    without,
};

/// Change it with any pattern, so that what is stored is redacted again.
pub(super) const EDITION: &str = "built-in 2";

/// Between the lines of a key, which may stand in a string, a comment or a quotation. It stands for
/// `GAP` below.
const GAP: &str = r#"(?:[\s"',>#*|]|\\+[nr])*"#;

/// What people call a secret, in prose and in variables. It stands for `LABEL` below.
const LABEL: &str = r"(?i:password|passwd|passphrase|passcode|secret|token|credentials?|\b(?:pwd?|psk|creds)|(?-i:_(?:PASS|pass|PWD?|SK|KEY|PIN|AUTH))|(?:api|access|secret|private|licen[cs]e|signing|account|master|encryption|subscription|auth)[ _-]?key)";
/// One of these is in any text that `LABEL` matches, or that has a bearer token.
const LABELS: &str = "pass secret token cred pw psk key _sk _pin _auth bearer";

/// Places that make a value secret. The name of a value's group says how it is judged. Each is compiled
/// only once a text has one of its words, which keeps most hooks from compiling any.
const PLACES: [(&str, &str); 30] = [
    // A key's header counts only with its body.
    (
        "-----begin",
        r"-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----(?:GAP(?:Proc-Type|DEK-Info|Version|Comment): (?u:[^\n\\])*)*(?:GAP[A-Za-z0-9+/=]{16,})+(?:(?:GAP[A-Za-z0-9+/=]{1,15}){0,2}GAP-----END [A-Z ]*-----)?",
    ),
    (
        "hooks.slack webhook",
        r"(?:https://)?(?:hooks\.slack\.com/[a-z]+|[\w.-]+/api/webhooks/\d+|webhook\.office\.com/webhookb2)/[A-Za-z0-9/@_-]{16,}",
    ),
    ("://", r"://(?u:[^\s/:@]*):(?P<certain>(?u:[^\s/]+@\S*[^\s/]|[^\s/]+))@"),
    (
        LABELS,
        r#"LABEL["']?(?:\s*(?:[:=]|=>|:=)\s*| is | to )(?P<assigned>(?u:"[^"\n]+"|'[^'\n]+'))"#,
    ),
    (
        "pass identified",
        r#"(?i)(?:pass(?:word|phrase)|identified by) (?P<assigned>(?u:"[^"\n]+"|'[^'\n]+'))"#,
    ),
    (LABELS, r#"LABEL=(?P<assigned>(?u:[^\s&$<"'][^\s&]*))"#),
    (
        "pass",
        r#"(?i)pass(?:word|wd|phrase)\**\s*[:=]\**\s*(?P<assigned>(?u:[^\s$<"'`*]\S{6,}[^\s.,;]))"#,
    ),
    (
        "mysql mariadb sshpass -u",
        r#"(?:\b(?:mysql|mysqldump|mysqladmin|mariadb)\b(?u:[^\n]){0,80}? -p|\bsshpass -p ?|(?: -[uU]| --user) ?["']?[\w.@\\-]+[:%])(?P<argument>(?u:[^\s$\d]\S*|\d+[^\s\d]\S*))"#,
    ),
    (
        LABELS,
        r#"(?:LABEL|(?i:bearer))["']?(?:(?: (?:for|of|to|on|in)(?: [\w.@-]+){1,4})?(?:\**\s*(?:[:=]|->|=>)\**\s*| (?:is|was|are|-)(?: now| still| just)?:? |'s )|(?: \w+ /| to)? )[`"']?(?P<likely>(?u:[^\s`"',;]{3,}[^\s`"',;.)]))"#,
    ),
    (
        "pass pw",
        r"(?i)\b(?:pass(?:word|phrase)|pw)(?: (?:for|of|to|on)(?: [\w.@-]+){1,3})? is(?: now| still)? (?P<word>[a-z]{5,}!*)(?:[.,;]?$|[.,;]\s|\n)",
    ),
    (
        "passphrase unlock mnemonic phrase",
        r"(?i)\b(?:(?:pass|seed |recovery )phrase(?: (?:for|of|to|on)(?: [\w.@-]+){1,3})?(?: is|,? it'?s|:)|mnemonic(?: is|:)|unlock(?: it)? with)\s(?P<phrase>[a-z]{3,}(?: [a-z]{3,}){2,23})(?:[.,;]?$|[.,;]\s|\n)",
    ),
    (
        "pass pin code",
        r#"(?i)\b(?:pass|pin(?: code| number)?|(?:access|door|unlock|recovery|backup|2fa|otp|security) code)(?: (?:for|of|to|on)(?: [\w.@-]+){1,3})?(?:\s*[:=]\s*| is )[`"']?(?P<coined>(?u:[^\s`"',;]{3,}[^\s`"',;.)]))"#,
    ),
    (
        "pass",
        r#"(?i)\b(?:user(?:name)?|login|email)\b(?u:[^\n]){1,50}?\bpass [`"']?(?P<coined>(?u:[^\s`"',;]{3,}[^\s`"',;.)]))"#,
    ),
    (
        "log sign cred account user",
        r"(?i)\b(?:log ?(?:in|on)s?|sign ?in|cred(?:ential)?s|account|user(?:name)?\s?/\s?pass(?:word)?)\b(?u:[^\n]){0,40}?[\s:][\w.@+-]+(?: ?/ ?|:| and | \| )(?P<paired>(?u:[^\s`/]{5,}[^\s`.,;/]))(?:[\s`.,;]|$)",
    ),
    ("basic", r"(?i)\bbasic (?P<encoded>[a-z0-9+/]{8,}={0,2})"),
    ("://", r"://(?P<likely>[\w.-]{16,})@"),
    (
        "redis-cli valkey-cli",
        r"\b(?:redis|valkey)-cli\b(?u:[^\n]){0,80}? -a (?P<certain>(?u:[^\s$]\S*[^\s.,;]))",
    ),
    (
        "-p",
        r#"(?:\b(?:docker|podman|az|oc|cf|registry|skopeo|buildah|oras|nerdctl|argocd|npm-cli) login|\bmongo(?:sh|dump|restore|export|import)?|\bcypher-shell|\bcqlsh|\bhydra|\brabbitmqadmin)\b(?u:[^\n]){0,120}? -p[ =]?(?P<flag>VALUE)"#,
    ),
    (
        "-p -w",
        r#"(?:\b(?:sqlcmd|bcp|unzip|zip|mosquitto_[ps]ub|ipmitool)\b(?u:[^\n]){0,120}? -P ?|\b(?:7za?|rar|unrar)\b(?u:[^\n]){0,80}? -p|\bldap[a-z]+\b(?u:[^\n]){0,120}? -w )(?P<flag>VALUE)"#,
    ),
    (
        "pass secret token key",
        r#"(?: --(?:[a-z]+-){0,2}(?:password|passwd|pass|passphrase|secret|token|api-?key)| -(?:store|key)pass| --requirepass)[ =](?P<option>VALUE)"#,
    ),
    (
        "pass",
        r#"(?: -pass(?:in|out)? pass:|\bhtpasswd -[A-Za-z]*b[A-Za-z]* (?u:\S+ \S+) |\brequirepass )(?P<flag>VALUE)"#,
    ),
    ("sudo chpasswd", r#"\becho (?P<flag>VALUE) ?\| ?(?:sudo -S|(?:sudo )?chpasswd)"#),
    (
        "login( auth( authenticate( connect( connection(",
        r#"(?i)(?:login|auth|authenticate|connect|connection)\((?:["'](?u:[^"'\n])*["'], ?){1,3}["'](?P<coined>(?u:[^\s"'])+)["']\)"#,
    ),
    (
        "jwt.",
        r#"\bjwt\.(?:sign|verify|encode|decode)\((?:\{(?u:[^\n]){0,120}?\}|\w+), ?(?P<assigned>(?u:"[^"\n]+"|'[^'\n]+'))"#,
    ),
    (
        "cookie",
        r#"(?i)\bcookie["']?:\s*["']?(?P<cookies>[\w.-]+=(?u:[^\s;"'])+(?:; ?[\w.-]+=(?u:[^\s;"'])+)*)"#,
    ),
    (
        "sess sid sig key auth csrf xsrf jwt cookie",
        r#"(?i)(?:sess(?:ion)?(?:_?id)?|\bsid|[?&-]sig(?:nature)?|[?&]key|_?auth|[cx]srf\w*|\bjwt|cookie)=(?P<opaque>[\w%.+/:=~-]{12,}[\w=])"#,
    ),
    (
        "cookie sess",
        r#"(?i)\b(?:cookie|session ?id)(?: value)?(?: (?:for|of)(?: [\w.@-]+){1,3})?(?::| is)? [`"']?(?P<opaque>[\w%.+/:=~-]{15,}[\w=])"#,
    ),
    (
        "key",
        r"(?i)\bkey(?: (?:for|of|to)(?: [\w.@-]+){1,3})?(?::| is| =)? [`]?(?P<likely>[0-9a-f]{32,}|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})",
    ),
    (
        "<pass <secret <token <api",
        r"(?i)<(?:password|secret|token|api_?key)>(?P<assigned>(?u:[^<$\n]){4,})</",
    ),
    (
        "passwort kennwort contrase senha passe wachtwoord hasło парол Парол 密 パスワード 비밀번호",
        r"(?u:(?i:passwort|kennwort|contraseña|senha|mot de passe|wachtwoord|hasło|пароль|密码|密碼|密钥|パスワード|비밀번호)(?: (?:ist|lautet|es|é|est|is|to|—)|[是为は는])?[\s:：=]*)(?P<coined>[!-~]{5,}[[:alnum:]!])",
    ),
];
/// A command's argument. It stands for `VALUE` above.
const VALUE: &str = r#"(?u:"[^"\n$][^"\n]*"|'[^'\n]+'|[^\s$<`"'-][^\s`]*[^\s`.,;])"#;

/// "ERC721" merely stands beside "token".
const MAX_ACRONYM_BYTES: usize = 6;
const MIN_KEY_BYTES: usize = 6;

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
            question if !has_any(&question.to_ascii_lowercase(), LABELS) => Self::Nothing,
            question if !NAMES_ONE.is_match(question) || OFFERS.is_match(question) => Self::Nothing,
            question if FOR_ONE.is_match(question) => Self::ForOne,
            question if WANTS.is_match(question) => Self::AboutOne,
            _ => Self::Nothing,
        }
    }
}

/// ASCII word boundaries also match inside languages that are written without spaces.
fn compile(pattern: &str) -> Regex {
    RegexBuilder::new(&pattern.replace("LABEL", LABEL).replace("GAP", GAP).replace("VALUE", VALUE))
        .unicode(false)
        .build()
        .expect("a valid pattern")
}

pub(crate) fn redact(text: &str) -> String {
    static COMPILED: [OnceLock<Regex>; PLACES.len()] = [const { OnceLock::new() }; _];
    // Every hook's process builds this, so it is a kind that is quick to build.
    static WORDS: LazyLock<(AhoCorasick, Vec<usize>)> = LazyLock::new(|| {
        let of_place = |at: usize| PLACES[at].0.split(' ').map(move |word| (word, at));
        let (words, places): (Vec<_>, _) = (0..PLACES.len()).flat_map(of_place).unzip();
        (AhoCorasick::builder().kind(Some(ContiguousNFA)).build(words).expect("few words"), places)
    });
    let ((words, places), small, mut text) = (&*WORDS, text.to_ascii_lowercase(), Cow::from(text));
    let mut has_word = [false; PLACES.len()];
    words.find_overlapping_iter(&small).for_each(|word| has_word[places[word.pattern()]] = true);
    for place in (0..PLACES.len()).filter(|place| has_word[*place]) {
        let pattern = COMPILED[place].get_or_init(|| compile(PLACES[place].1));
        // Most text matches nothing, and asking that first allocates nothing.
        if pattern.is_match(&text)
            && let Cow::Owned(changed) =
                pattern.replace_all(&text, |found: &Captures<'_>| replacement(&text, found))
        {
            text = Cow::Owned(changed);
        }
    }
    [tokens::find, nearby::find].iter().fold(text.into_owned(), |text, find| {
        let (mut kept, mut done) = (String::new(), 0);
        for secret in find(&text) {
            kept.extend([&text[done..secret.start], REDACTED]);
            done = secret.end;
        }
        if done == 0 { text } else { kept + &text[done..] }
    })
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

fn is_opaque(value: &str) -> bool {
    value.len() >= 2 * MIN_KEY_BYTES && !is_name(value) && (is_made_up(value) || is_random(value))
}

fn replacement(text: &str, found: &Captures<'_>) -> String {
    let whole = found.get_match();
    let groups = "certain argument assigned likely word phrase coined paired encoded flag option cookies opaque";
    let Some((group, value)) = groups.split(' ').find_map(|name| Some((name, found.name(name)?)))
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
        "assigned" | "flag" => !is_setting(&label, words),
        "coined" => is_coined(words),
        "word" => is_chosen_word(words),
        "phrase" => {
            let (first, is_long) = (words.split(' ').next(), words.split(' ').count() > 3);
            first.is_some_and(|it| is_chosen_word(it) || is_long && !it.ends_with("ed"))
                && !is_sentence(words)
        }
        // "The account uses api/v2" is no pair of a user and a password.
        "paired" => is_coined(words) && !is_name(words) && words.contains(char::is_alphabetic),
        "option" => {
            words.starts_with(['"', '\'']) && !is_setting(&label, words)
                || is_coined(words)
                || is_opaque(words)
        }
        "cookies" => words
            .split(';')
            .any(|cookie| cookie.split_once('=').is_some_and(|(_, value)| is_opaque(value))),
        "opaque" => is_opaque(words),
        // People make secrets of words, so what is given as one goes, though it reads as a name.
        "likely" if is_given(&label) && (label.contains("pass") || label.contains("pw")) => {
            is_coined(words)
        }
        "likely" if is_given(&label) => is_made_up(words) && words.len() >= MIN_KEY_BYTES,
        "likely" => is_made_up(words) && !is_name(words) && words.len() > MAX_ACRONYM_BYTES,
        "argument" => {
            let command = text
                [text.ceil_char_boundary(whole.start().saturating_sub(16))..whole.start()]
                .trim_end();
            !(label.contains("-u")
                && (command.ends_with("docker run") || command.ends_with("docker exec")))
        }
        "encoded" => !is_name(words) && is_random(words),
        _ => true,
    };
    if is_secret { without(found, value) } else { whole.as_str().into() }
}

#[test]
fn every_place_compiles() {
    for (words, pattern) in PLACES {
        assert!(!compile(pattern).is_match(""), "{words}");
    }
}
