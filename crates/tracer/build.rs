//! Compiles the library that every run preloads. The program carries it as bytes.

use std::path::PathBuf;

fn main() {
    println!("cargo::rerun-if-changed=preload");
    println!("cargo::rerun-if-changed=../freeze/preload/replace.h");
    let out = PathBuf::from(std::env::var_os("OUT_DIR").expect("set by cargo"));
    let mut build = cc::Build::new();
    // On ARM, atomics would otherwise call into a library that is not linked.
    build.opt_level(2).debug(false).flag_if_supported("-mno-outline-atomics");
    let mut command = build.get_compiler().to_command();
    command.args(["-std=gnu11", "-shared", "-fvisibility=hidden", "-s", "-I../freeze/preload"]);
    command.args(["-U_FORTIFY_SOURCE", "-U_FILE_OFFSET_BITS", "-fno-stack-protector"]);
    // Not linked to the C library, whose versions of symbols a run's container may not have.
    command.args(["-nostdlib", "-Wl,--no-as-needed", "-l:libdl.so.2", "-Wl,-z,noseparate-code"]);
    command.args(std::env::var_os("CI").map(|_| "-Werror"));
    command.args(["preload/tracer.c", "-o"]).arg(out.join("tracer.so"));
    let status = command.status().expect("a C compiler is installed");
    assert!(status.success(), "the C compiler ended with {status}");
}
