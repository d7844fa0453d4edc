//! The top of `--help`, with the commands grouped by who uses them.

use std::ffi::OsString;

use clap::Command;

const GROUPS: [(&str, &str); 7] = [
    ("Start here", "setup status run audit demo doctor"),
    (
        "See and correct what a session carries",
        "show explain remember forget restore recall sessions erase export import",
    ),
    ("Take it beyond the session", "keep handoff"),
    ("More for your own machine", "rules statusline mcp hook up completions"),
    ("For operators", "gateway extractor ledger key compact replay eval"),
    ("For finance", "report statement budgets prices reconcile"),
    ("Help", "help"),
];

/// Only a command line that could print the top's help pays for making it.
pub fn grouped(mut command: Command, words: &[OsString]) -> Command {
    if words.get(1).is_some_and(|first| first != "help" && command.find_subcommand(first).is_some())
    {
        return command;
    }
    command.build();
    let line = |name| {
        let about = command.find_subcommand(name).and_then(Command::get_about);
        format!("  {name:<13}{}\n", about.map(ToString::to_string).unwrap_or_default())
    };
    let group = |(title, names): (&str, &'static str)| {
        format!("{title}:\n{}\n", names.split(' ').map(line).collect::<String>())
    };
    let groups = GROUPS.map(group).concat();
    command.help_template(format!(
        "{{about}}\n\n{{usage-heading}} {{usage}}\n\n{groups}Options:\n{{options}}\n"
    ))
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;
    use itertools::Itertools;

    use super::*;

    #[test]
    fn every_command_is_in_one_group() {
        let mut command = crate::Arguments::command();
        command.build();
        let shown = command.get_subcommands().filter(|it| !it.is_hide_set()).map(Command::get_name);
        let grouped = GROUPS.iter().flat_map(|(_, names)| names.split(' '));
        assert_eq!(grouped.sorted().collect_vec(), shown.sorted().collect_vec());
    }
}
