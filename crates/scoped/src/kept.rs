//! The file that a fact becomes when the user keeps it.

use crate::FOLDER;

const MAX_NAME_CHARS: usize = 48;

/// Its path from the project's root, which is made of its first words. A `number` above 1 tells it from
/// another rule that starts alike.
pub fn file_for(rule: &str, number: usize) -> String {
    let plain = rule.to_lowercase().replace(['\'', '’'], "");
    let mut name = String::new();
    for word in plain.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()) {
        if !name.is_empty() && name.chars().chain(word.chars()).count() >= MAX_NAME_CHARS {
            break;
        }
        name.extend(
            (!name.is_empty()).then_some('-').into_iter().chain(word.chars().take(MAX_NAME_CHARS)),
        );
    }
    // A README is no rule.
    if name.is_empty() || name == "readme" {
        name.insert_str(0, "rule");
    }
    let number = if number > 1 { format!("-{number}") } else { String::new() };
    format!("{FOLDER}/{name}{number}.md")
}

/// With no `globs`, it is a rule for every session.
pub fn file_text(rule: &str, globs: &[String]) -> String {
    let paths: String = globs.iter().map(|glob| format!("  - \"{glob}\"\n")).collect();
    match globs {
        // Words that look like front matter must not be read as that.
        [] if rule.starts_with("---") => format!("---\n---\n{rule}\n"),
        [] => format!("{rule}\n"),
        _ => format!("---\npaths:\n{paths}---\n{rule}\n"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Rule;

    #[test]
    fn any_words_give_a_plain_name_and_are_read_back_as_they_were() {
        for (rule, name) in [
            ("Don't edit vendor/.", "dont-edit-vendor"),
            ("../../etc/passwd is off limits", "etc-passwd-is-off-limits"),
            ("不要修改 vendor 目录", "不要修改-vendor-目录"),
            ("README", "rulereadme"),
            ("---", "rule"),
            ("paths: src/**", "paths-src"),
        ] {
            assert_eq!(file_for(rule, 1), format!("{FOLDER}/{name}.md"));
            let read = Rule::parse(String::new(), &file_text(rule, &[])).unwrap();
            assert_eq!((&read.body[..], read.is_for_every_session()), (rule, true));
        }
        let scoped = Rule::parse(String::new(), &file_text("Use tabs.", &["*.go".into()])).unwrap();
        assert!(scoped.applies_to("main.go").is_some());
    }
}
