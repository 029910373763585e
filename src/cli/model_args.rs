//! A model and its flags, made from the library's definitions of the keys.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::{Arg, ArgAction, ArgMatches, Args, Command, FromArgMatches};
use mixtime::{COMMON_KEYS, DEFINITIONS, Definition, Error, Key, KeyKind, Result, Spec, Value};

/// MODEL, and the keys that override its file's.
pub struct ModelArgs<const REQUIRED: bool> {
    model: Option<String>,
    keys: Vec<(&'static str, Value)>,
    params: Vec<String>,
}

/// Every key, once.
pub fn keys() -> Vec<&'static Key> {
    let mut keys: Vec<&Key> = Vec::new();
    for key in COMMON_KEYS.iter().chain(DEFINITIONS.iter().flat_map(Definition::keys)) {
        if !keys.iter().any(|known| known.name == key.name) {
            keys.push(key);
        }
    }
    keys
}

/// A key's meanings, each after the models in which it has it.
fn help(name: &str) -> String {
    let mut meanings: Vec<(&str, Vec<&str>)> = Vec::new();
    for definition in DEFINITIONS {
        let Some(key) = definition.keys().find(|key| key.name == name) else { continue };
        match meanings.iter_mut().find(|meaning| meaning.0 == key.help) {
            Some(meaning) => meaning.1.push(definition.name),
            None => meanings.push((key.help, vec![definition.name])),
        }
    }
    let common = COMMON_KEYS.iter().filter(|key| key.name == name).map(|key| key.help.to_owned());
    common
        .chain(meanings.into_iter().map(|(help, models)| format!("[{}] {help}", models.join(", "))))
        .collect::<Vec<_>>()
        .join("\n")
}

/// Turns `--lazy false` into `--lazy=false`, so that a switch may have a value and yet not swallow MODEL.
pub fn join_switch_values(arguments: impl Iterator<Item = OsString>) -> Vec<OsString> {
    let switches: Vec<_> = keys()
        .into_iter()
        .filter(|key| key.kind == KeyKind::Switch)
        .map(|key| format!("--{}", key.name))
        .collect();
    let mut joined: Vec<OsString> = Vec::new();
    for argument in arguments {
        let is_value = ["true", "false"].iter().any(|value| argument.eq_ignore_ascii_case(value));
        match joined
            .last_mut()
            .filter(|last| is_value && switches.iter().any(|switch| **last == **switch))
        {
            Some(switch) => switch.extend(["=".into(), argument]),
            None => joined.push(argument),
        }
    }
    joined
}

impl<const REQUIRED: bool> ModelArgs<REQUIRED> {
    pub fn is_absent(&self) -> bool {
        self.model.is_none() && self.keys.is_empty() && self.params.is_empty()
    }

    pub fn name(&self) -> &str {
        self.model.as_deref().unwrap_or_default()
    }

    pub fn spec(&self) -> Result<Spec> {
        let model = self.model.as_ref().ok_or_else(|| {
            Error::input("MODEL", "give a model's name, such as ising, or a TOML file")
        })?;
        let spec = self
            .keys
            .iter()
            .fold(Spec::open(model)?, |spec, (key, value)| spec.with(key, value.clone()));
        self.params.iter().try_fold(spec, |spec, param| {
            let (name, value) = param
                .split_once('=')
                .ok_or_else(|| Error::input("param", format!("`{param}` is not NAME=VALUE")))?;
            Ok(spec.with_param(name, value))
        })
    }

    /// The TOML file, unless MODEL is a name.
    pub fn file(&self) -> Option<PathBuf> {
        let is_name =
            |model: &&String| DEFINITIONS.iter().any(|it| it.name.eq_ignore_ascii_case(model));
        self.model.as_ref().filter(|model| !is_name(model)).map(PathBuf::from)
    }

    /// The keys that were given as flags.
    pub fn key_names(&self) -> Vec<&str> {
        self.keys.iter().map(|key| key.0).collect()
    }

    /// The same, and then the parameters.
    pub fn names(&self) -> Vec<&str> {
        let params = self.params.iter().filter_map(|param| Some(param.split_once('=')?.0.trim()));
        self.key_names().into_iter().chain(params).collect()
    }
}

impl<const REQUIRED: bool> Args for ModelArgs<REQUIRED> {
    fn augment_args(command: Command) -> Command {
        let models: Vec<_> =
            DEFINITIONS.iter().map(|it| format!("  {:14}{}", it.name, it.about)).collect();
        let model = Arg::new("MODEL").required(REQUIRED).help(format!(
            "A TOML file, or one of these; add --help after a name for its keys alone:\n{}",
            models.join("\n")
        ));
        let param = Arg::new("param")
            .long("param")
            .value_name("NAME=VALUE")
            .action(ArgAction::Append)
            .help("A name of your own for formulas; repeatable");
        let flag = |key: &Key| {
            let flag = Arg::new(key.name).long(key.name.replace('_', "-")).help(help(key.name));
            let flag = if key.name.contains('_') { flag.alias(key.name) } else { flag };
            match key.kind {
                KeyKind::Switch => flag
                    .num_args(0..=1)
                    .require_equals(true)
                    .default_missing_value("true")
                    .value_name("BOOL"),
                _ if key.name == "statistic" => {
                    flag.allow_hyphen_values(true).action(ArgAction::Append).value_name("VALUE")
                }
                _ => flag.allow_hyphen_values(true).value_name("VALUE"),
            }
        };
        command
            .arg(model)
            .next_help_heading("Model keys, which override a file's")
            .args(keys().into_iter().map(flag))
            .arg(param)
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl<const REQUIRED: bool> FromArgMatches for ModelArgs<REQUIRED> {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let texts = |name| {
            matches.get_many::<String>(name).into_iter().flatten().cloned().collect::<Vec<_>>()
        };
        let given = |key: &'static Key| {
            matches.contains_id(key.name).then(|| (key.name, texts(key.name).join(", ").into()))
        };
        Ok(Self {
            model: texts("MODEL").pop(),
            keys: keys().into_iter().filter_map(given).collect(),
            params: texts("param"),
        })
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        *self = Self::from_arg_matches(matches)?;
        Ok(())
    }
}
