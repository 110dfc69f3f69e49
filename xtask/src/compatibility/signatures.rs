//! Compares what cargo-semver-checks does not: the types of parameters, results, fields and
//! constants, and the traits that a type implements by hand.

use std::collections::BTreeSet;

use serde_json::{Map, Value, json};

/// Each public item of a crate in rustdoc's JSON: its path, and its signature.
pub fn signatures(krate: &Value) -> BTreeSet<(String, String)> {
    let mut walk = Walk { items: &krate["index"], found: BTreeSet::new() };
    walk.members(&krate["index"][krate["root"].to_string()]["inner"], "");
    walk.found
}

struct Walk<'a> {
    items: &'a Value,
    found: BTreeSet<(String, String)>,
}

impl Walk<'_> {
    /// Visits the fields, variants, impls or items that `inner` lists. Each ID in a list is one.
    fn members(&mut self, inner: &Value, path: &str) {
        match inner {
            Value::Object(map) => {
                let lists = map.iter().filter(|(key, _)| *key != "implementations");
                lists.for_each(|(_, value)| self.members(value, path));
            }
            Value::Array(list) => {
                for id in list.iter().filter(|id| id.is_number()) {
                    let item = &self.items[id.to_string()];
                    self.item(item, path, &item["name"]);
                }
            }
            _ => {}
        }
    }

    fn item(&mut self, item: &Value, parent: &str, name: &Value) {
        let is_visible = item["visibility"] == "public" || item["visibility"] == "default";
        let is_hidden = item["attrs"].to_string().contains("doc(hidden)");
        let Some((kind, inner)) = item["inner"].as_object().and_then(|map| map.iter().next())
        else {
            return;
        };
        if !is_visible || is_hidden {
            return;
        }
        let path = name.as_str().map_or(parent.into(), |name| format!("{parent}::{name}"));
        let signature = match kind.as_str() {
            "use" => return self.import(inner, parent),
            // The tool checks auto traits, and a blanket impl follows from the other impls.
            "impl" if inner["is_synthetic"] == true || !inner["blanket_impl"].is_null() => return,
            "impl" if inner["trait"].is_null() => return self.members(inner, parent),
            "impl" => json!([inner["trait"], inner["for"], inner["generics"]]),
            "function" => {
                let inputs = inner["sig"]["inputs"].as_array().into_iter().flatten();
                let types = Value::from_iter(inputs.map(|input| input[1].clone()));
                json!([types, inner["sig"]["output"], inner["generics"]])
            }
            "struct_field" => inner.clone(),
            _ => json!([inner["type"], inner["generics"]]),
        };
        self.found.insert((path.clone(), format!("{kind} {}", normalized(&signature))));
        // A trait fixes the signatures of its methods, but not its associated types.
        if kind == "impl" {
            let ids = inner["items"].as_array().into_iter().flatten();
            let is_type =
                |id: &&Value| !self.items[id.to_string()]["inner"]["assoc_type"].is_null();
            self.members(&ids.filter(is_type).cloned().collect(), &path);
        } else {
            self.members(inner, &path);
        }
    }

    fn import(&mut self, import: &Value, parent: &str) {
        let target = &self.items[import["id"].to_string()];
        if target.is_null() {
            // An attribute, or a type of another project.
            let name = import["name"].as_str().unwrap_or_default();
            self.found.insert((format!("{parent}::{name}"), "use".into()));
        } else if import["is_glob"] == true {
            self.members(&target["inner"], parent);
        } else {
            self.item(target, parent, &import["name"]);
        }
    }
}

/// Without IDs and modules, which differ between two builds of the same interface.
fn normalized(value: &Value) -> Value {
    match value {
        Value::Array(list) => list.iter().map(normalized).collect(),
        Value::Object(map) => {
            let entries = map.iter().filter(|(key, value)| *key != "id" && !value.is_null());
            entries
                .map(|(key, value)| (key.clone(), normalized(value)))
                .collect::<Map<_, _>>()
                .into()
        }
        Value::String(path) => path.rsplit("::").next().into(),
        _ => value.clone(),
    }
}
