//! Tells a word that somebody chose as a password from an identifier, an address or an amount.

use std::ops::RangeInclusive;

use super::values::{has_any, is_made_up, is_name, is_scrambled, is_sentence};
use crate::is_one_of;

const BYTES: RangeInclusive<usize> = 7..=64;
const MARKS: [char; 9] = ['!', '#', '$', '%', '^', '&', '*', '@', '+'];
/// Words that programmers spell with a digit inside.
const NUMERONYMS: &str = "i18n l10n a11y k8s k3s e2e b2b b2c p2p log4j neo4j slf4j w3c";
/// No English word has so many consonants in a row, but for a few such as "lengths".
const UNSAYABLE: usize = 5;

/// How much the text around a word says. Each hint accepts all that the one before does.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(super) enum Hint {
    None,
    /// It speaks of logging in.
    Login,
    /// It speaks of a password.
    Password,
    /// It leads up to the word: "the password is".
    Given,
}

pub(super) fn is_password(word: &str, hint: Hint) -> bool {
    let is_code =
        word.starts_with(['$', '#', '@', '-', '&', '%', '+']) || word.contains(['\\', '?']);
    if !BYTES.contains(&word.len()) || is_code || !word.contains(|c: char| c.is_ascii_alphabetic())
    {
        return false;
    }
    let (has_digit, has_capital) =
        (word.contains(|c: char| c.is_ascii_digit()), word.contains(char::is_uppercase));
    let (has_mark, has_inner_mark) =
        (word.contains(MARKS), word.trim_end_matches(MARKS).contains(MARKS));
    let is_leet = is_leet(word);
    // An accent does not keep a word from being made up.
    let is_made_up = || is_made_up(&word.replace(|c: char| !c.is_ascii(), "e"));
    let is_it = is_leet && has_capital && word.contains(['!', '#', '@'])
        || hint >= Hint::Login && (has_mark && has_digit || is_leet && has_capital)
        || hint >= Hint::Password
            && (has_inner_mark && has_capital
                || is_scrambled(word, 10)
                || has_digit
                    && is_made_up()
                    && (!is_name(word) || is_leet || is_numbered_phrase(word)))
        || hint >= Hint::Given && !has_digit && (is_unsayable(word) || is_phrase(word));
    is_it && !is_reference(word) && !is_technical(word)
}

/// A digit stands for a letter, as in "Carr0t". In "Web3Provider" it ends a word.
fn is_leet(word: &str) -> bool {
    let inner = word.trim_matches(|c: char| !c.is_ascii_alphabetic()).as_bytes();
    inner.array_windows().any(|[one, next]| b"013457".contains(one) && next.is_ascii_lowercase())
}

/// "Winter_Otter24" and "copperPot88", but not "test-user-1" or "hashPassword2".
fn is_numbered_phrase(word: &str) -> bool {
    let is_constant = !word.contains(char::is_lowercase);
    word.ends_with(char::is_numeric)
        && !word.contains('-')
        && !is_constant
        && !is_about_logins(word)
}

/// "GuestsLoveCoffee" and "lantern-mango-drift".
fn is_phrase(word: &str) -> bool {
    let parts = word.matches('-').count() + 1;
    let is_joined = parts > 2 && !is_sentence(&word.replace('-', " "));
    (is_joined
        || word.matches(char::is_uppercase).count() > 2 && word.ends_with(char::is_lowercase))
        && word.chars().all(|c| c.is_ascii_alphabetic() || c == '-')
        && !is_about_logins(word)
}

fn is_about_logins(word: &str) -> bool {
    has_any(&word.to_ascii_lowercase(), "pass user auth hash token crypt error field")
}

fn is_unsayable(word: &str) -> bool {
    word.bytes().all(|byte| byte.is_ascii_lowercase())
        && !word.ends_with("ths")
        && word.split(['a', 'e', 'i', 'o', 'u', 'y']).any(|run| run.len() >= UNSAYABLE)
}

/// An address, a login at a host, one of Java's objects, a package's version, an issue's number, a
/// place in a file or an escape in a URL.
fn is_reference(word: &str) -> bool {
    // Bundlers and compilers number their copies of a name.
    let is_copy =
        word.rsplit_once('$').is_some_and(|(_, it)| it.len() == 1 && it.parse::<u8>().is_ok());
    let Some((name, after)) = word.split_once(['@', '#']) else {
        return is_copy || word.contains("%2");
    };
    let is_object = after.len() > 6 && after.bytes().all(|byte| byte.is_ascii_hexdigit());
    let is_small = !name.contains(char::is_uppercase);
    let is_login = is_small && word.contains('@') && !word.contains(char::is_numeric);
    let is_numbered = |number: u32| is_one_of("pr issue bug", name) || is_small && number < 100;
    word.contains('.') || is_object || is_login || after.parse().is_ok_and(is_numbered)
}

/// A dotted name, a commit, "i18nKey", "30minutes" or "256-bit".
fn is_technical(word: &str) -> bool {
    let (small, unit) = (word.to_ascii_lowercase(), word.trim_start_matches(char::is_numeric));
    word.contains('.') && !word.contains(MARKS)
        || word.bytes().all(|byte| byte.is_ascii_hexdigit() || byte == b'-')
        || has_any(&small, NUMERONYMS)
        || unit.len() < word.len() && unit.bytes().all(|it| it.is_ascii_lowercase() || it == b'-')
}
