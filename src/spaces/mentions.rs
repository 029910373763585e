//! What a model's keys refer to, as far as their text shows before the model is built.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use super::DEFINITIONS;
use crate::model::{Definition, Model};
use crate::spec::settings::named;
use crate::spec::{COMMON_KEYS, Spec, Value};

impl Spec {
    /// The existing files that its keys name. A bare word such as `plus` or `x` is taken for a name
    /// or a formula, even if there is a file called so.
    pub fn files(&self) -> Vec<PathBuf> {
        let file = |(key, value): (&String, &Value)| {
            let text = value.as_text().filter(|text| text.contains(['.', '/', '\\']))?;
            Some(self.locate(key, text.trim()))
        };
        self.values.iter().filter_map(file).filter(|path| path.is_file()).collect()
    }

    /// Whether a formula in any key uses this name, directly or through the `params`.
    pub fn uses(&self, name: &str) -> bool {
        let keys: Vec<_> = self.values.keys().map(String::as_str).collect();
        self.uses_in(&keys, name)
    }

    /// The same for some of the keys.
    pub(crate) fn uses_in(&self, keys: &[&str], name: &str) -> bool {
        let keys = keys.iter().filter(|&&key| key != "params" && key != "model");
        let mut pending: Vec<_> = keys.filter_map(|key| self.get(key)).collect();
        let mut words = BTreeSet::new();
        while let Some(value) = pending.pop() {
            match value {
                Value::Text(text) => {
                    let new_words = words_of(text).filter(|&word| words.insert(word));
                    pending.extend(new_words.filter_map(|word| self.param(word)));
                }
                Value::List(items) => {
                    pending.extend(items.iter().filter(|it| it.as_number().is_none()))
                }
                Value::Table(table) => pending.extend(table.values()),
                _ => {}
            }
        }
        words.contains(name)
    }

    /// The value of one of the `params`.
    pub(crate) fn param(&self, name: &str) -> Option<&Value> {
        if let Some(Value::Table(params)) = self.get("params") { params.get(name) } else { None }
    }

    /// The model's key that `name` is a spelling of, if there is one.
    pub(crate) fn key_named(&self, name: &str) -> Option<&'static str> {
        let is_ours = |definition: &&Definition| {
            self.get("model").is_some_and(|model| named(model, &[(definition.name, ())]).is_some())
        };
        let keys = DEFINITIONS.iter().filter(is_ours).flat_map(Definition::keys).chain(COMMON_KEYS);
        let spelt = Self::default().with(name, true);
        keys.map(|key| key.name).find(|key| spelt.get(key).is_some())
    }
}

/// The names in a formula. A file's name is one word, and a size such as `LxL` is its sides too.
fn words_of(text: &str) -> impl Iterator<Item = &str> {
    let words = text.split(|letter: char| !letter.is_alphanumeric() && !"_.".contains(letter));
    words.flat_map(|word| word.split(['x', 'X']).chain([word]))
}

impl Model {
    /// The names that formulas may use: the numeric keys and the parameters, and as `size` the
    /// number of sites.
    pub(crate) fn constants(&self) -> BTreeMap<String, f64> {
        let params = match self.keys.get("params") {
            Some(Value::Table(params)) => Some(params),
            _ => None,
        };
        let constant = |(name, value): (&String, &Value)| {
            let number = if name == "size" {
                value.items().iter().map(Value::as_number).product()
            } else {
                value.as_number()
            };
            Some((name.clone(), number?))
        };
        self.keys.iter().chain(params.into_iter().flatten()).filter_map(constant).collect()
    }
}
