//! Packs readings with DEFLATE at each level, and unpacks them.
#![no_std]
#![no_main]

extern crate alloc;

use alloc::vec::Vec;
use board::{log, say};
use core::hint::black_box;
use miniz_oxide::{deflate::compress_to_vec_zlib, inflate::decompress_to_vec_zlib};

#[no_mangle]
extern "C" fn main() {
    let readings: Vec<u8> = (0..black_box(3000u32)).map(|i| (i * i / 977 % 23) as u8).collect();
    for level in black_box([1, 9]) {
        let mut packed = compress_to_vec_zlib(&readings, level);
        log!("bytes packed", packed.len());
        log!("round trip holds", decompress_to_vec_zlib(&packed).is_ok_and(|all| all == readings));
        packed[40] ^= 0x55;
        say!("{:?}", decompress_to_vec_zlib(&packed).map(|all| all.len()).map_err(|e| e.status));
    }
}
