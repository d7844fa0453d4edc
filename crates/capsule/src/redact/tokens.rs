//! Finds the secrets that their own shape gives away: a vendor's prefix, or a run of random
//! characters. It compiles no pattern, since a hook would pay for that at every prompt.

use std::ops::Range;

use super::values::{MAX_WORD_BYTES, is_name, is_random, is_scrambled};
use crate::is_one_of;

/// No shorter word is taken for a token.
const MIN_BYTES: usize = 16;
/// What must follow a vendor's prefix.
const MIN_BODY_BYTES: usize = 12;
/// A run with no known prefix must be this long.
const MIN_RANDOM_BYTES: usize = 20;
const MIN_HEX_BYTES: usize = 32;
const MIN_BASE64_BYTES: usize = 40;
const MAX_PREFIX_BYTES: usize = 24;

/// How vendors' tokens start. One that is missing here is mostly found by its random body.
const PREFIXES: &str = "sk- sk_ rk_ gsk_ xai- pplx- ghp_ gho_ ghu_ ghs_ ghr_ github_pat_ glpat- gldt- \
    glrt- glptt- glsa_ glc_ hf_ whsec_ xox xapp- dop_v1_ doo_v1_ npm_ pypi- AIza ya29. GOCSPX- 1//0 SG. \
    shpat_ shpss_ shpca_ shppa_ sbp_ sb_secret_ dapi dp.pt. dp.st. hvs. hvb. pscale_ lin_api_ ntn_ \
    secret_ figd_ sq0atp- sq0csp- xkeysib- PMAK- NRAK- sntrys_ sntryu_ tskey- fo1_ fm2_ nfp_ r8_ re_ \
    tvly- nvapi- pcsk_ lsv2_ ATATT dckr_pat_ AGE-SECRET-KEY- cio EAA LTAI AKID APP_USR- pat-na1- pat-eu1- pat live_";
/// How the ids of objects and the digests of files start. They are random, and no secret.
const PUBLIC: &str = "price prod plan cus sub acct pi ch cs evt in pm si req msg toolu call resp rs \
    file asst thread run org proj prj dpl team user usr chatcmpl pk id sha sha1 sha256 md5 commit \
    hash chunk rev trace span task job session build tmp cache index main";

pub(super) fn find(text: &str) -> Vec<Range<usize>> {
    let is_part = |byte: &u8| byte.is_ascii_alphanumeric() || b"_-+/=.:~".contains(byte);
    let (mut found, mut at) = (Vec::new(), 0);
    for run in text.as_bytes().split(|byte| !is_part(byte)) {
        if run.len() >= MIN_BYTES {
            find_in(&text[at..at + run.len()], at, &mut found);
        }
        at += run.len() + 1;
    }
    found
}

/// `run` is made of what a token, a path or an assignment may hold. A token may start after any
/// mark in it.
fn find_in(run: &str, offset: usize, found: &mut Vec<Range<usize>>) {
    let mut at = 0;
    while run.len() - at >= MIN_BYTES {
        let (before, rest) = run.split_at(at);
        let length = token_bytes(rest, before);
        found.extend(length.map(|length| offset + at..offset + at + length));
        let word = span(rest, "_-").len();
        at = run.len().min(at + length.unwrap_or(word + 1));
    }
}

/// The length of the token that `text` opens with.
fn token_bytes(text: &str, before: &str) -> Option<usize> {
    let word = span(text, "_-");
    let is_in_path = before.ends_with('/') || text[word.len()..].starts_with('/');
    let is_file = || {
        text[word.len()..]
            .strip_prefix('.')
            .is_some_and(|rest| (1..=4).contains(&span(rest, "").len()))
    };
    let vendors = || {
        let prefix = PREFIXES.split(' ').find(|prefix| text.starts_with(prefix))?;
        let body = span(&text[prefix.len()..], "_-");
        let is_made = body.split(['_', '-']).any(|part| is_scrambled(part, MIN_BODY_BYTES));
        let is_long = body.len() >= MIN_BYTES && prefix.len() > 2 && prefix.ends_with(['_', '-']);
        (is_made || is_long && !is_name(&text[..prefix.len() + body.len()]) && !is_words(body))
            .then(|| prefix.len() + with_later_parts(&text[prefix.len()..]))
    };
    let base64 = || {
        let is_start = !before.ends_with(['/', '+']);
        let token = Some(text).filter(|_| is_start).map(|text| span(text, "+/"))?;
        let is_it = token.len() >= MIN_BASE64_BYTES
            && is_random(token)
            && token.contains(|c: char| c.is_ascii_digit());
        is_it.then(|| span(text, "+/=").len())
    };
    let unknown =
        || (!is_in_path && !is_file() && is_unknown_token(word)).then(|| with_later_parts(text));
    (word.len() > 1)
        .then(|| vendors().or_else(|| shaped(text, word)))
        .flatten()
        .or_else(base64)
        .or_else(unknown)
}

/// Tokens of a shape of their own: a JWT, AWS's key id and a Telegram bot's.
fn shaped(text: &str, word: &str) -> Option<usize> {
    let rest = &text[word.len()..];
    let is_aws = word.len() == 20
        && ["AKIA", "ASIA"].iter().any(|prefix| word.starts_with(prefix))
        && !word.contains(|c: char| c.is_ascii_lowercase());
    let is_bot = (6..=12).contains(&word.trim_start_matches("bot").len())
        && word.trim_start_matches("bot").bytes().all(|byte| byte.is_ascii_digit());
    match rest.strip_prefix(':').map(|rest| span(rest, "_-")) {
        Some(key) if is_bot && key.len() >= 30 && !is_name(key) => Some(word.len() + 1 + key.len()),
        _ if is_aws => Some(word.len()),
        _ => (word.starts_with("eyJ") && word.len() > 10 && rest.starts_with('.'))
            .then(|| with_later_parts(text))
            .filter(|length| *length > word.len()),
    }
}

/// A random run, alone or after a vendor's few letters. Bare hexadecimal is a commit or a digest.
fn is_unknown_token(word: &str) -> bool {
    let mut parts = word.split(['_', '-']);
    let first = parts.next().unwrap_or_default();
    let is_hex = |part: &str| part.bytes().all(|byte| byte.is_ascii_hexdigit());
    let is_prefixed_hex = word.rsplit_once(['_', '-']).is_some_and(|(prefix, body)| {
        let is_vendors =
            prefix.len() <= MAX_PREFIX_BYTES && prefix.starts_with(char::is_alphabetic);
        is_vendors && body.len() >= MIN_HEX_BYTES && is_hex(body)
    });
    let has_random_part =
        || word.split(['_', '-']).any(|part| !is_hex(part) && is_scrambled(part, MIN_RANDOM_BYTES));
    // Base64 for URLs has dashes of its own.
    let is_random_whole =
        || word.len() >= MIN_HEX_BYTES && is_random(word) && is_scrambled(word, MIN_HEX_BYTES);
    // Mailchimp's ends in its data centre.
    let is_suffixed_hex =
        first.len() == MIN_HEX_BYTES && is_hex(first) && word[first.len()..].starts_with("-us");
    // WooCommerce's secret starts as the id of Stripe's checkout does.
    let is_public = is_one_of(PUBLIC, first) && !(first == "cs" && is_prefixed_hex);
    word.len() >= MIN_RANDOM_BYTES
        && !is_public
        && (is_prefixed_hex || is_suffixed_hex || has_random_part() || is_random_whole())
}

/// Small letters between marks, as in "secret_key_rotation_policy".
fn is_words(body: &str) -> bool {
    let is_word =
        |word: &str| word.len() <= MAX_WORD_BYTES && word.bytes().all(|it| it.is_ascii_lowercase());
    body.contains(['_', '-']) && body.split(['_', '-']).all(is_word)
}

/// The length of a word and of the parts that dots join to it, without a sentence's full stop.
fn with_later_parts(text: &str) -> usize {
    span(text, "_-.+=~").trim_end_matches('.').len()
}

/// The letters, digits and `marks` that `text` opens with.
fn span<'a>(text: &'a str, marks: &str) -> &'a str {
    let is_part = |byte: &u8| byte.is_ascii_alphanumeric() || marks.as_bytes().contains(byte);
    &text[..text.bytes().take_while(is_part).count()]
}
