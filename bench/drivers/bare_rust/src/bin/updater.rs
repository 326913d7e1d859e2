//! Answers HTTP requests for the newest firmware that fits a range of versions.
#![no_std]
#![no_main]

extern crate alloc;

use alloc::vec::Vec;
use board::{log, say};
use core::hint::black_box;
use semver::{Version, VersionReq};

const RELEASES: &str = "1.4.0 0.9.12 2.0.0-rc.1+nightly 1.10.3 2.0.0 1.10.3-beta.11";
const REQUESTS: [&str; 4] = [
    "GET /firmware HTTP/1.1\r\nHost: pump\r\nAccept-Version: >=1.2, <2\r\n\r\n",
    "GET /firmware HTTP/1.0\r\naccept-version: ~0.9.x\r\n\r\n",
    "GET /firmware HTTP/1.1\r\nAccept-Version: 1.02\r\n\r\n",
    "GET /firm ware HTTP/1.1\r\n\r\n",
];

fn answer(text: &str, releases: &[Version]) {
    let mut headers = [httparse::EMPTY_HEADER; 8];
    let mut request = httparse::Request::new(&mut headers);
    if let Err(error) = request.parse(text.as_bytes()) {
        return say!("400 {error}");
    }
    log!("headers read", request.headers.len());
    let wanted = request.headers.iter().find(|one| one.name.eq_ignore_ascii_case("accept-version"));
    let range = wanted.and_then(|one| core::str::from_utf8(one.value).ok()).unwrap_or("*");
    match VersionReq::parse(range) {
        Ok(range) => say!("200 {range}: {:?}", releases.iter().rfind(|one| range.matches(one))),
        Err(error) => say!("406 {error}"),
    }
}

#[no_mangle]
extern "C" fn main() {
    let mut releases: Vec<Version> =
        black_box(RELEASES).split(' ').filter_map(|text| text.parse().ok()).collect();
    releases.sort();
    log!("releases known", releases.len());
    for text in black_box(REQUESTS) {
        answer(text, &releases);
    }
}
