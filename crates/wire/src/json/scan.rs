//! Finds where JSON values end, which is all that most of a request needs. It checks the
//! punctuation of the level that it is asked for, and only the balance of what is nested in that.
//! Whether the rest is valid is for the provider to say.

/// The most members of one array or object that are read.
pub(super) const MAX_MEMBERS: usize = 200_000;
/// Keys and ids end within this, sooner than a vector search could start.
const SHORT_STRING_BYTES: usize = 16;

/// The offset of the first byte from `at` on that is not white space.
pub(super) fn after_space(bytes: &[u8], at: usize) -> usize {
    at + bytes[at..].iter().take_while(|byte| byte.is_ascii_whitespace()).count()
}

/// The length of the value that `bytes` opens with.
pub(crate) fn value_length(bytes: &[u8]) -> Option<usize> {
    match bytes.first()? {
        b'"' => string_end(bytes, 0),
        b'{' | b'[' => {
            let (mut at, mut depth) = (0, 0usize);
            loop {
                match bytes.get(at)? {
                    b'"' => at = string_end(bytes, at)? - 1,
                    b'{' | b'[' => depth += 1,
                    b'}' | b']' if depth == 1 => return Some(at + 1),
                    b'}' | b']' => depth -= 1,
                    _ => {}
                }
                at += 1;
            }
        }
        b'-' | b'0'..=b'9' | b't' | b'f' | b'n' => {
            let is_inside = |byte: &&u8| byte.is_ascii_alphanumeric() || b"+-.".contains(byte);
            Some(bytes.iter().take_while(is_inside).count())
        }
        _ => None,
    }
}

/// The offset after the string that opens at `start`.
pub(super) fn string_end(bytes: &[u8], start: usize) -> Option<usize> {
    let closes = |quote: &usize| {
        bytes[..*quote].iter().rev().take_while(|byte| **byte == b'\\').count() % 2 == 0
    };
    let far = bytes.len().min(start + 1 + SHORT_STRING_BYTES);
    let near = (start + 1..far).find(|at| bytes[*at] == b'"' && closes(at));
    let beyond = || memchr::memchr_iter(b'"', &bytes[far..]).map(|at| far + at).find(closes);
    Some(near.or_else(beyond)? + 1)
}

/// Walks the members of an array or object from `at`, where one starts or `close` stands.
/// `member` is given each one's start and returns its end. Returns the offset after `close`.
pub(super) fn members(
    bytes: &[u8],
    at: usize,
    close: u8,
    mut member: impl FnMut(usize) -> Option<usize>,
) -> Option<usize> {
    let mut at = after_space(bytes, at);
    if *bytes.get(at)? == close {
        return Some(at + 1);
    }
    for _ in 0..MAX_MEMBERS {
        at = after_space(bytes, member(at)?);
        match *bytes.get(at)? {
            b',' => at = after_space(bytes, at + 1),
            byte => return (byte == close).then_some(at + 1),
        }
    }
    None
}
