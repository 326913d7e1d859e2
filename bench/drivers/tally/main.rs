//! Adds up the numbers of some JSON documents by their key.
use serde_json::Value;
use std::collections::BTreeMap;

fn tally(key: &str, value: &Value, sums: &mut BTreeMap<String, f64>) {
    match value {
        Value::Object(fields) => fields.iter().for_each(|(k, v)| tally(k, v, sums)),
        Value::Array(items) => items.iter().for_each(|v| tally(key, v, sums)),
        _ => *sums.entry(key.to_uppercase()).or_default() += value.as_f64().unwrap_or(0.5),
    }
}

fn main() {
    let mut sums = BTreeMap::new();
    let own = [r#"{"a": [1, 2.5e3, {"\u00e9": -7}], "b": null}"#, "[1,"];
    for text in own.map(String::from).into_iter().chain(std::env::args().skip(1)) {
        match serde_json::from_str(&text) {
            Ok(value) => tally("top", &value, &mut sums),
            Err(error) => println!("{error}"),
        }
    }
    println!("{}", serde_json::to_string_pretty(&sums).unwrap());
}
