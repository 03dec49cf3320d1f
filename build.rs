//! Links the program at a fixed address.
//!
//! Every job starts it twice, as `creel run` and as its master. Relocating its tables would take a
//! third of each start, and give every agent a private copy of them. The stack, the heap and the
//! libraries are still placed at random.

use std::env::var;

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    // A static program is linked with flags that this one contradicts.
    let is_static = var("CARGO_CFG_TARGET_FEATURE").is_ok_and(|all| all.contains("crt-static"));
    if var("CARGO_CFG_TARGET_ENV").as_deref() == Ok("gnu") && !is_static {
        println!("cargo::rustc-link-arg-bins=-no-pie");
        // The unwinder, which would else be one more library to load.
        println!("cargo::rustc-link-lib=static:-bundle=gcc_eh");
    }
}
