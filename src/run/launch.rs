//! An agent's command line, as `run` reads it and adds to it.

/// The agent's arguments, and the variables to add to its environment.
pub(super) struct Launch {
    pub arguments: Vec<String>,
    pub variables: Vec<(&'static str, String)>,
}

impl Launch {
    pub fn of(arguments: &[String]) -> Self {
        Self { arguments: arguments.to_vec(), variables: Vec::new() }
    }

    /// Whether its first argument is one of `commands`, which are between spaces.
    pub fn opens_with(&self, commands: &str) -> bool {
        self.arguments.first().is_some_and(|first| commands.split(' ').any(|it| it == first))
    }

    pub fn set(&mut self, name: &'static str, value: String) {
        self.variables.push((name, value));
    }

    /// Each value given to a flag with one of `names`, and the index of the argument that holds it.
    ///
    /// It reads `--flag value`, `--flag=value` and, for a short flag, `-fvalue` too.
    pub fn values(&self, names: &[&str]) -> Vec<(usize, &str)> {
        let (mut options, mut values) = (self.options().enumerate(), Vec::new());
        while let Some((at, argument)) = options.next() {
            match split_flag(argument) {
                (flag, _) if !names.contains(&flag) => {}
                (_, Some(joined)) => values.push((at, joined)),
                (_, None) => values.extend(options.next()),
            }
        }
        values
    }

    pub fn value(&self, names: &[&str]) -> Option<String> {
        self.values(names).pop().map(|(_, value)| value.to_owned())
    }

    pub fn has(&self, names: &[&str]) -> bool {
        self.options().any(|argument| names.contains(&argument))
    }

    /// The arguments before any `--`.
    pub fn options(&self) -> impl Iterator<Item = &str> {
        self.arguments.iter().map(String::as_str).take_while(|argument| *argument != "--")
    }

    /// Gives a flag once more, after the user's last, so that ours wins.
    pub fn add(&mut self, names: &[&str], value: String) {
        let at = self.values(names).pop().map_or(0, |(at, _)| at + 1);
        self.arguments.splice(at..at, [names[0].to_owned(), value]);
    }

    /// Gives a flag that may be given only once.
    pub fn replace(&mut self, name: &str, value: String) {
        match self.values(&[name]).pop() {
            Some((at, old)) if self.arguments[at] == old => self.arguments[at] = value,
            Some((at, _)) => self.arguments[at] = format!("{name}={value}"),
            None => self.add(&[name], value),
        }
    }
}

/// The flag, and any value that is joined to it.
fn split_flag(argument: &str) -> (&str, Option<&str>) {
    let split = match argument.split_at_checked(2) {
        Some(("--", _)) => argument.split_once('='),
        Some((_, "")) | None => None,
        Some((short, rest)) => Some((short, rest.strip_prefix('=').unwrap_or(rest))),
    };
    split.map_or((argument, None), |(flag, value)| (flag, Some(value)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flag_is_known_only_by_its_whole_name() {
        for (line, expected) in [
            ("--model a -m b", &[(1, "a"), (3, "b")][..]),
            ("--model=a=b -mc=d -m=e --model=", &[(0, "a=b"), (1, "c=d"), (2, "e"), (3, "")]),
            ("--models a --model-file=b --mode c model -é", &[]),
            ("--model -mini", &[(1, "-mini")]),
            ("--model -- -m a", &[]),
            ("--model", &[]),
        ] {
            let launch = Launch::of(&line.split(' ').map(Into::into).collect::<Vec<_>>());
            assert_eq!(launch.values(&["-m", "--model"]), expected, "{line}");
        }
    }
}
