//! Tells a secret from the ordinary words that stand where one might: paths, versions, regions,
//! model names and identifiers.

use crate::is_one_of;

/// Methods that a version or a size is written onto, as in "sha256" and "argon2id".
const METHODS: &str = "aes argon base bcrypt ec ed erc es gpio hs http ipv md oauth pbkdf rs rsa sha ssl tls utf uuid uuidv v";
/// The same for products, as in "python3". People also make passwords of these.
const PRODUCTS: &str = "alpine angular claude debian gemini gpt html java jdk llama mysql node php postgres py python qwen react redis sqlite ubuntu vue x";
/// Products that are named where passwords are.
const BRANDS: &str = "1password microsoft365 office365";
const EXTENSIONS: &str = "cfg conf crt csv env go html ini java js json jsx key md pem php properties py rb rs sh sql toml ts tsx txt xml yaml yml";
/// What an option that is named like a secret is set to.
const KEYWORDS: &str = "include omit same-origin true false none null nil undefined required optional string str bearer";
/// How code names the place that a secret is read from.
const REFERENCES: &str =
    "process.env. os.environ os.getenv env. request. req. self. this. settings. config.";
/// The types of a column or a field, which take a size.
const TYPES: &str = "binary char nvarchar string text varbinary varchar";
/// Before "token", these words say that it is none for logging in.
const OTHER_TOKENS: &str = "design color colour theme css style spacing max min next page pad eos bos unk sep mask stop cancellation continuation";
/// The same before "_KEY".
const OTHER_KEYS: &str = "partition sort range primary foreign shard routing cache storage theme locale lang translation query lookup index group row column field object map header hot shortcut";
/// What is said of a password, and is none: "the password is wrong".
const STATES: &str = "wrong right empty blank short strong valid invalid correct incorrect secret hidden known unknown \
    shown given there below above fixed reset plain plaintext cleartext secure insecure unsafe unique random ready \
    false present absent different enough mandatory necessary public private static dynamic temporary simple clear \
    elsewhere somewhere bcrypt argon scrypt saved stale taken written forgotten sensitive visible inside either \
    always never still already again unset default";
const STATE_ENDINGS: [&str; 8] = ["ed", "ing", "ble", "al", "ive", "ly", "ous", "less"];
/// A PIN has at least this many digits.
const MIN_DIGITS: usize = 4;
pub(super) const MAX_WORD_BYTES: usize = 16;

pub(super) fn has_any(text: &str, words: &str) -> bool {
    words.split(' ').any(|word| text.contains(word))
}

fn bare(value: &str) -> &str {
    value.trim_matches(|c: char| !c.is_alphanumeric() && !"/~!".contains(c))
}

fn segments(value: &str) -> impl DoubleEndedIterator<Item = &str> + Clone {
    value.split(['-', '_', '.', '/', ':', '~', '*', '@', '=', '{']).filter(|part| !part.is_empty())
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
        || is_versioned(METHODS, segment)
        || is_versioned(PRODUCTS, segment)
}

fn is_versioned(names: &str, segment: &str) -> bool {
    let numbered = segment.trim_end_matches("id").trim_end_matches("url");
    let name = numbered.trim_end_matches(|c: char| c.is_ascii_digit());
    let number = &numbered[name.len()..];
    (number.len() <= 2 || is_one_of("128 192 256 384 512 2048 4096 25519", number))
        && is_one_of(names, name)
}

/// Plain words that are joined, as in "color-gray-500" and "us-east-1", or a product's version.
pub(super) fn is_name(value: &str) -> bool {
    let (value, mut parts) = (bare(value), segments(bare(value)));
    let has_hump = value.starts_with(char::is_lowercase) && value.contains(char::is_uppercase);
    (has_hump || parts.clone().nth(1).is_some() || is_versioned(PRODUCTS, value))
        && parts.all(is_plain)
}

fn is_path(value: &str) -> bool {
    let is_rooted = value.trim_start_matches(['"', '\'', '.', '~']).starts_with('/');
    let value = bare(value);
    let is_file = value.rsplit_once('.').is_some_and(|(name, extension)| {
        is_one_of(EXTENSIONS, extension) && (value.contains('/') || !name.contains('.'))
    });
    (is_rooted || is_file || value.ends_with('/')) && segments(value).all(is_plain)
}

fn is_call(value: &str) -> bool {
    value.split_once('(').is_some_and(|(name, arguments)| {
        let name = name.rsplit('.').next().unwrap_or(name);
        is_one_of(TYPES, name) || is_plain(name) && !arguments.starts_with(char::is_numeric)
    })
}

/// What nobody takes for a secret even after its label: a path, "sha256", "VARCHAR(20)" or
/// "refreshTokenV2".
fn is_public(value: &str) -> bool {
    let is_size = value.split_once('-').is_some_and(|(count, unit)| {
        count.parse::<u16>().is_ok()
            && is_one_of("digit digits char chars character bit byte", unit)
    });
    let name = bare(value).trim_end_matches(|c: char| c.is_ascii_digit());
    let has_version = name.ends_with('V') || name.ends_with("_v") || name.ends_with("/v");
    let mut parts = segments(bare(value));
    let is_method = parts.clone().next().is_some_and(|first| is_versioned(METHODS, first));
    is_path(value)
        || is_call(value)
        || is_size
        || is_one_of(BRANDS, bare(value))
        || (is_method || has_version) && parts.all(is_plain)
}

/// Tells "the password is hunter22" from "the password is required" and "the secret is v2/key.pem".
pub(super) fn is_made_up(value: &str) -> bool {
    let has = |class: fn(&u8) -> bool| value.bytes().any(|byte| class(&byte));
    value.is_ascii() && has(u8::is_ascii_digit) && has(u8::is_ascii_alphabetic) && !is_public(value)
}

/// The same where a person chose it, who may use only digits, or only letters and marks.
pub(super) fn is_coined(value: &str) -> bool {
    let digits = value.bytes().filter(u8::is_ascii_digit).count();
    let is_number =
        digits >= MIN_DIGITS && value.bytes().all(|it| it.is_ascii_digit() || it == b'-');
    let inner = value.trim_matches(|c: char| !c.is_ascii_alphanumeric());
    let has_mark = inner.contains(['@', '$', '#', '!', '%', '^', '&', '*'])
        && !inner.contains(['.', '{', '(', '=']);
    let is_long = value.len() > MIN_DIGITS + 1;
    is_number || is_long && (is_made_up(value) || value.is_ascii() && has_mark)
}

/// Tells "the password is swordfish" from "the password is wrong".
pub(super) fn is_chosen_word(word: &str) -> bool {
    let word = word.trim_end_matches('!').to_ascii_lowercase();
    !is_one_of(STATES, &word)
        && !is_one_of(KEYWORDS, &word)
        && !STATE_ENDINGS.iter().any(|end| word.ends_with(end))
}

/// Tells "kept with the other keys" from "purple otter eats noodles".
pub(super) fn is_sentence(words: &str) -> bool {
    let joining = "the and but for with from not that this your our their any its are was when";
    words.split(' ').any(|word| is_one_of(joining, word))
}

pub(super) fn is_random(value: &str) -> bool {
    let count = |class: fn(&u8) -> bool| value.bytes().filter(class).count();
    count(u8::is_ascii_uppercase).min(count(u8::is_ascii_lowercase)) * 4 >= value.len()
}

/// Whether it changes between digits, small letters and capitals as often as chance does. A name
/// changes only between its words.
pub(super) fn is_scrambled(run: &str, min_bytes: usize) -> bool {
    if run.len() < min_bytes {
        return false;
    }
    let pairs = || run.as_bytes().array_windows().map(|[one, next]| (*one, *next));
    let around_digits =
        pairs().filter(|(one, next)| one.is_ascii_digit() != next.is_ascii_digit()).count();
    let humps =
        pairs().filter(|(one, next)| one.is_ascii_lowercase() && next.is_ascii_uppercase()).count();
    let capitals = run.bytes().filter(u8::is_ascii_uppercase).count();
    let is_mixed = is_random(run) && (humps + around_digits) * 4 >= run.len();
    is_mixed && (around_digits > 0 || capitals * 5 >= run.len() * 2)
        || around_digits >= 4 && around_digits * 5 >= run.len()
}

/// Whether a label, in lower case, names something that is no secret: "design token", "CACHE_KEY".
pub(super) fn is_other(label: &str) -> bool {
    let mut words = label.split(['_', ' ', '=', ':']);
    let is_before = |last: &str, others: &str| {
        label.split_once(last).is_some_and(|(before, _)| {
            others.split(' ').any(|other| before.trim_end_matches(['_', ' ']).ends_with(other))
        })
    };
    !words.any(|word| is_one_of("api secret password auth", word))
        && (is_before("_key", OTHER_KEYS) || is_before("token", OTHER_TOKENS))
}

/// Whether `label=value` sets an option, as `PARTITION_KEY=tenant_id` does.
pub(super) fn is_setting(label: &str, value: &str) -> bool {
    let words = bare(value);
    let is_word = is_plain(words) && !is_made_up(words);
    let is_pattern = value.contains("[^");
    is_one_of(KEYWORDS, words)
        || is_pattern
        || is_call(value) && value.ends_with(')')
        || REFERENCES.split(' ').any(|start| words.starts_with(start))
        || is_path(value)
        || is_other(label) && (is_word || is_name(words))
}
