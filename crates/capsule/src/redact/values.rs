//! Tells a secret from the ordinary words that stand where one might: paths, versions, regions,
//! model names and identifiers.

/// Names that a version or a size is written onto, as in "python3" and "sha256".
const VERSIONED: &str = "aes alpine angular argon base bcrypt claude debian ec ed es gemini gpt hs html http ipv java jdk llama md mysql node oauth pbkdf php postgres py python qwen react redis rs rsa sha sqlite ssl tls ubuntu utf uuid uuidv v vue x";
/// What an option that is named like a secret is set to.
const KEYWORDS: &str = "include omit same-origin true false none null nil undefined required optional string str bearer";
/// Before "token", these words say that it is none for logging in.
const OTHER_TOKENS: &str = "design color colour theme css style spacing max min next page pad eos bos unk sep mask stop cancellation continuation";
/// Before "key", these say that it is a secret whatever its value looks like.
const SECRET_KEYS: &str = "api secret private access signing licen encrypt crypt master auth jwt session app hmac admin service";
const MAX_WORD_BYTES: usize = 16;

fn bare(value: &str) -> &str {
    value.trim_matches(|c: char| !c.is_alphanumeric() && !"/~!".contains(c))
}

fn segments(value: &str) -> impl Iterator<Item = &str> + Clone {
    value.split(['-', '_', '.', '/', ':', '~', '*', '@', '=']).filter(|part| !part.is_empty())
}

/// A word, a number or a short mix of both: "gray", "500", "20250929", "v2", "4o", "k8s".
fn is_plain(segment: &str) -> bool {
    let count = |class: fn(&u8) -> bool| segment.bytes().filter(class).count();
    let (digits, letters) = (count(u8::is_ascii_digit), count(u8::is_ascii_alphabetic));
    let capitals = count(u8::is_ascii_uppercase);
    let is_word = capitals == letters && letters <= MAX_WORD_BYTES
        || letters <= MAX_WORD_BYTES * capitals.max(1) && capitals.saturating_sub(1) * 4 <= letters;
    let is_date = digits == 8 && segment.starts_with("20");
    let ends_in_digits = segment.trim_end_matches(|c: char| c.is_ascii_digit()).len() == letters;
    digits + letters == segment.len()
        && match (digits, letters) {
            (_, 0) => digits <= 5 || is_date,
            (0, _) => is_word,
            _ => segment.len() <= 3 || is_word && (digits == 1 || digits == 2 && ends_in_digits),
        }
        || is_versioned(segment)
}

fn is_versioned(segment: &str) -> bool {
    let name = segment.trim_end_matches("id").trim_end_matches(|c: char| c.is_ascii_digit());
    let is_short = segment.len() - name.len() <= 3 || segment.eq_ignore_ascii_case("ed25519");
    is_short && VERSIONED.split(' ').any(|known| known.eq_ignore_ascii_case(name))
}

/// Plain words that are joined, as in "color-gray-500", "us-east-1" and "refreshTokenV2".
pub(super) fn is_name(value: &str) -> bool {
    let (value, mut parts) = (bare(value), segments(bare(value)));
    let has_hump = value.starts_with(char::is_lowercase) && value.contains(char::is_uppercase);
    (has_hump || parts.clone().nth(1).is_some()) && parts.all(is_plain)
}

/// A path, an address, a version or a call such as "VARCHAR(20)", which nobody takes for a password.
pub(super) fn is_public(value: &str) -> bool {
    let is_call = value.split_once('(').is_some_and(|(name, _)| is_plain(name) || is_name(name));
    let is_call =
        is_call && !value.split('(').next().is_some_and(|it| it.contains(char::is_numeric));
    let value = bare(value);
    let extension = value.rsplit_once('.').map_or("", |(_, extension)| extension);
    let is_file =
        (1..=4).contains(&extension.len()) && extension.bytes().all(|b| b.is_ascii_lowercase());
    let mut parts = segments(value);
    (value.contains('/') || is_file || parts.clone().next().is_some_and(is_versioned))
        && parts.all(is_plain)
        || is_call
}

/// Tells "the password is hunter22" from "the password is required" and "the secret is v2/key.pem".
pub(super) fn is_made_up(value: &str) -> bool {
    let has = |class: fn(&u8) -> bool| value.bytes().any(|byte| class(&byte));
    value.is_ascii() && has(u8::is_ascii_digit) && has(u8::is_ascii_alphabetic) && !is_public(value)
}

pub(super) fn is_random(value: &str) -> bool {
    let count = |class: fn(&u8) -> bool| value.bytes().filter(class).count();
    count(u8::is_ascii_uppercase).min(count(u8::is_ascii_lowercase)) * 4 >= value.len()
}

/// Whether `label=value` sets an option, as `PARTITION_KEY=tenant_id` does. `label` is in lower case.
pub(super) fn is_setting(label: &str, value: &str) -> bool {
    let value = bare(value);
    let has = |words: &str| words.split(' ').any(|word| label.contains(word));
    let is_other = match () {
        () if has("pass pw") => false,
        () if has("_key") => !has(SECRET_KEYS) && !value.contains("secret"),
        () => OTHER_TOKENS.split(' ').any(|word| label.starts_with(word)) && has("token"),
    };
    let is_word = is_plain(value) && !is_made_up(value);
    KEYWORDS.split(' ').any(|word| word.eq_ignore_ascii_case(value))
        || ["process.env.", "os.environ", "os.getenv", "env."]
            .iter()
            .any(|it| value.starts_with(it))
        || is_public(value) && value.contains('/')
        || is_other && (is_word || is_name(value))
}
