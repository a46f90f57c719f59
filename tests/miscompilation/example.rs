//! Safe code that prints 1 when built without optimisation, and 0 when Rust 1.95 builds it with `-O`.

use std::hint::black_box;

fn eat(byte: u8, count: &mut usize) -> bool {
    let found = byte == b'.';
    *count += usize::from(found);
    found
}

fn main() {
    let mut count = 0;
    if eat(black_box(b'.'), &mut count) {
        println!("{count}");
    }
}
