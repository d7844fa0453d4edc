//! Finds a secret by the words around it, in whatever order they come: "the old pass was
//! Summer2023$", "I typed Falcon9rocks for the password". The less a neighbour says, the odder a word
//! must look. It compiles no pattern.

use std::{cell::OnceCell, ops::Range};

use super::{
    passwords::{Hint, is_password},
    values::{has_any, is_other},
};
use crate::is_one_of;

/// How many words away a mention of a password or a login still counts.
const REACH: usize = 12;
/// The same for a key or a PIN, which must come first.
const SHORT_REACH: usize = 4;
/// A list of words takes several times their size, so a long text is read in pieces.
const PIECE_BYTES: usize = 64 * 1024;
const MIN_BYTES: usize = 4;
const MIN_HEX_DIGITS: usize = 32;

const PASSWORD_STEMS: &str = "passw pasw passphrase passcode pgpass securestring kennwort contraseña \
    senha wachtwoord hasło парол Парол 密码 密碼 パスワード 비밀번호";
const PASSWORD_WORDS: &str =
    "pw pwd psk passe creds credentials unlock unlocks locked encrypted sudo";
/// Beside these, "pass" is a noun.
const AROUND_PASS: &str = "the my our old new admin root db wifi is was isn and";
const LOGIN_STEMS: &str = "login logon signin auth user admin root account secret ssh connect";
const LOGIN_WORDS: &str = "log logged sign pass u p a";
const KEY_STEMS: &str = "key token secret cookie login auth appid bearer -session";
/// After these, hexadecimal names something public.
const DIGESTS: &str =
    "commit sha hash digest checksum md5 sha1 sha256 primary foreign idempotency cache";

/// What a word speaks of.
#[derive(Clone, Copy, Default)]
struct Mention {
    password: bool,
    login: bool,
    key: bool,
    pin: bool,
    digest: bool,
    /// It leads up to a value, as "is" does.
    gives: bool,
}

pub(super) fn find(text: &str) -> Vec<Range<usize>> {
    let (mut found, mut at) = (Vec::new(), 0);
    while at < text.len() {
        let least = text.ceil_char_boundary(at + PIECE_BYTES);
        let end = text[least..].find(char::is_whitespace).map_or(text.len(), |more| least + more);
        found.extend(find_in(&text[at..end]).into_iter().map(|it| at + it.start..at + it.end));
        at = end;
    }
    found
}

fn find_in(text: &str) -> Vec<Range<usize>> {
    let (words, small) = (words(text), text.to_ascii_lowercase());
    let word = |at: usize| {
        let word = words.get(at).map_or("", |range| &small[range.clone()]);
        word.trim_matches(|c: char| !c.is_alphanumeric())
    };
    let mentions = vec![OnceCell::new(); words.len()];
    let any = |places: Range<usize>, test: fn(&Mention) -> bool| {
        let of = |at: usize| Mention::of(word(at.wrapping_sub(1)), word(at), word(at + 1));
        (places.start..places.end.min(words.len()))
            .any(|at| test(mentions[at].get_or_init(|| of(at))))
    };
    let secret = |(at, range): (usize, &Range<usize>)| {
        let before = |reach: usize, test| any(at.saturating_sub(reach)..at, test);
        let around = |test| before(REACH, test) || any(at + 1..at + 1 + REACH, test);
        let found = &text[range.clone()];
        if is_hex_key(found)
            && before(SHORT_REACH, |it| it.key)
            && !before(SHORT_REACH, |it| it.digest)
            || is_pin(found) && before(SHORT_REACH, |it| it.pin)
        {
            return Some(range.clone());
        }
        // What stands before `=` is a name.
        let (password, least) =
            password_in(found).filter(|_| !text[range.end..].starts_with('='))?;
        let is_at = |hint| is_password(&found[password.clone()], hint);
        // Most words are none under any hint, and their neighbours go unread.
        let is_it = is_at(Hint::Given)
            && (is_at(least)
                || is_at(Hint::Login) && around(|it| it.login)
                || is_at(Hint::Password) && around(|it| it.password)
                || before(1, |it| it.gives) && before(2 * SHORT_REACH, |it| it.password));
        is_it.then(|| range.start + password.start..range.start + password.end)
    };
    words
        .iter()
        .enumerate()
        .filter(|(_, range)| range.len() >= MIN_BYTES)
        .filter_map(secret)
        .collect()
}

impl Mention {
    fn of(before: &str, word: &str, after: &str) -> Self {
        let is_noun = word == "pass" && [before, after].iter().any(|it| is_one_of(AROUND_PASS, it));
        let is_named = has_any(word, PASSWORD_STEMS) || word.ends_with("_pass") || is_noun;
        // "Pin the version to 1234" names no PIN.
        let is_pin = word == "pin"
            && (is_one_of("is s was code number for", after) || after.parse::<u64>().is_ok());
        Self {
            password: is_named || is_one_of(PASSWORD_WORDS, word),
            login: has_any(word, LOGIN_STEMS) || is_one_of(LOGIN_WORDS, word),
            key: has_any(word, KEY_STEMS) && !is_other(&[before, word].join(" ")),
            pin: is_pin || word == "with" && is_one_of("locked unlock", before),
            digest: is_one_of(DIGESTS, word) || word.ends_with("_id") && !word.contains("sess"),
            gives: is_named || is_one_of("is was s its be", word),
        }
    }
}

/// Without the marks of a sentence or of code around them. A change of script parts words too, since
/// Chinese has no spaces.
fn words(text: &str) -> Vec<Range<usize>> {
    let is_latin = |c: char| c <= 'ɏ';
    let is_gap = |c: char| match is_latin(c) {
        true => !c.is_ascii_alphanumeric() && (c.is_whitespace() || "\"'`,;()[]{}<>=|".contains(c)),
        false => !c.is_alphabetic(),
    };
    let (mut words, mut at) = (Vec::new(), 0);
    while let Some(gap) = text[at..].find(|c| !is_gap(c)) {
        let rest = &text[at + gap..];
        let script = rest.starts_with(is_latin);
        let whole = rest.split(|c| is_gap(c) || is_latin(c) != script).next().unwrap_or(rest);
        let start = at + gap + whole.len() - whole.trim_start_matches('*').len();
        words.push(start..start + whole.trim_matches('*').trim_end_matches(['.', '?', ':']).len());
        at += gap + whole.len();
    }
    words
}

/// Where a password would be: all of `word`, or its part of "bob:S3cret!" and "bob/S3cret@db". The
/// second form is a hint by itself.
fn password_in(word: &str) -> Option<(Range<usize>, Hint)> {
    let at_host = word.split_once('@').map(|(pair, _)| pair).filter(|it| it.contains([':', '/']));
    let pair = at_host.unwrap_or(word);
    let Some((user, _)) = pair.rsplit_once([':', '/']) else {
        return Some((0..word.len(), Hint::None));
    };
    let is_path = user.trim_start_matches("/p").contains('/')
        || at_host.is_none() && pair[user.len()..].starts_with('/');
    let is_login = at_host.is_some() || is_one_of("/p admin root", user);
    let hint = if is_login { Hint::Password } else { Hint::None };
    (!user.is_empty() && !is_path).then_some((user.len() + 1..pair.len(), hint))
}

/// A year or a round amount is none.
fn is_pin(word: &str) -> bool {
    let is_odd = word.len() > 5 || !word.starts_with("20") && !word.ends_with("00");
    word.bytes().all(|byte| byte.is_ascii_digit()) && is_odd
}

/// Hexadecimal or a UUID, after any short prefix.
fn is_hex_key(word: &str) -> bool {
    let parts = word.split(['-', '_']).filter(|part| part.bytes().all(|it| it.is_ascii_hexdigit()));
    parts.map(str::len).sum::<usize>() >= MIN_HEX_DIGITS && !word.contains(['/', '.'])
}
