//! Joins the rustdoc JSON of several crates into that of one.
//!
//! cargo-semver-checks does not follow a `pub use` into another crate. After the merge, each
//! re-exported item is an item of the first crate, and the other crates' internals are gone.

use std::collections::HashMap;
use std::mem::take;

use anyhow::{Context, Result};
use serde_json::{Map, Value};

/// The first crate, with the items that it re-exports from the others.
pub fn merge(crates: Vec<Value>) -> Result<Value> {
    let (mut items, mut paths, mut merged) = (Map::new(), Map::new(), None);
    let count = crates.len() as u64;
    for (number, mut krate) in (0..).zip(crates) {
        let unique = |id: u64| id * count + number;
        for (id, mut item) in take_table(&mut krate, "index")? {
            item["links"] = Map::new().into();
            for part in ["id", "inner"] {
                visit_ids(&mut item[part], &mut |id| *id = unique(*id));
            }
            items.insert(unique(id.parse()?).to_string(), item);
        }
        for (id, summary) in take_table(&mut krate, "paths")? {
            paths.insert(unique(id.parse()?).to_string(), summary);
        }
        visit_ids(&mut krate["root"], &mut |id| *id = unique(*id));
        merged.get_or_insert(krate);
    }
    resolve_imports(&mut items, &paths)?;
    let mut merged = merged.context("there is no crate")?;
    merged["index"] = reachable(items, merged["root"].to_string()).into();
    merged["paths"] = paths.into();
    Ok(merged)
}

fn take_table(krate: &mut Value, name: &str) -> Result<Map<String, Value>> {
    krate[name].as_object_mut().map(take).with_context(|| format!("rustdoc wrote no {name}"))
}

/// In an item's `inner`, every number is the ID of an item.
fn visit_ids(value: &mut Value, visit: &mut impl FnMut(&mut u64)) {
    match value {
        Value::Array(list) => list.iter_mut().for_each(|value| visit_ids(value, visit)),
        Value::Object(map) => map.values_mut().for_each(|value| visit_ids(value, visit)),
        _ => {
            if let Some(mut id) = value.as_u64() {
                visit(&mut id);
                *value = id.into();
            }
        }
    }
}

/// Points each `use` at the item in the crate that defines it. Both crates know the item by its kind
/// and by the path of its definition.
fn resolve_imports(items: &mut Map<String, Value>, paths: &Map<String, Value>) -> Result<()> {
    let name = |summary: &Value| format!("{} {}", summary["kind"], summary["path"]);
    let defined = paths.iter().filter(|(_, summary)| summary["crate_id"] == 0);
    let definitions: HashMap<_, _> = defined.map(|(id, summary)| (name(summary), id)).collect();
    for target in items.values_mut().filter_map(|item| item.pointer_mut("/inner/use/id")) {
        let summary = paths.get(&target.to_string()).filter(|summary| summary["crate_id"] != 0);
        if let Some(id) = summary.and_then(|summary| definitions.get(&name(summary))) {
            *target = id.parse::<u64>()?.into();
        }
    }
    Ok(())
}

/// The items that `root` leads to, through the public members of modules.
fn reachable(mut items: Map<String, Value>, root: String) -> Map<String, Value> {
    let (mut kept, mut pending) = (Map::new(), vec![root]);
    while let Some(id) = pending.pop() {
        let Some(mut item) = items.remove(&id) else { continue };
        if let Some(Value::Array(members)) = item.pointer_mut("/inner/module/items") {
            let find = |id: String| items.get(&id).or_else(|| kept.get(&id));
            members.retain(|id| find(id.to_string()).is_some_and(|m| m["visibility"] == "public"));
        }
        visit_ids(&mut item["inner"], &mut |id| pending.push(id.to_string()));
        kept.insert(id, item);
    }
    kept
}
