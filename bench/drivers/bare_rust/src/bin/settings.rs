//! Reads settings as JSON, changes them, and writes them back.
#![no_std]
#![no_main]

use board::{log, say};
use core::hint::black_box;
use serde_json::{json, Value};

const TEXTS: [&str; 3] = [
    r#"{"name": "pump \u00e9", "limits": [1, -20, 3.5e2], "on": true, "next": {"id": null}}"#,
    r#"[18446744073709551615, 0.125, "a\tb"]"#,
    r#"{"name": "valve", "limits": [1, 2,]}"#,
];

#[no_mangle]
extern "C" fn main() {
    for text in black_box(TEXTS) {
        match serde_json::from_str::<Value>(text) {
            Ok(mut value) => {
                if let Some(map) = value.as_object_mut() {
                    map.insert("seen".into(), json!({ "length": text.len() }));
                    map.remove("on");
                    log!("settings kept", map.len());
                }
                say!("{value:#} {:?}", value.pointer("/limits/2"));
            }
            Err(error) => {
                log!("settings refused at column", error.column());
                say!("{error}");
            }
        }
    }
}
