//! Moves work from every run to the build: joining and hashing the Lua, and linking.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

fn main() {
    let folder = PathBuf::from(env::var("OUT_DIR").expect("cargo sets OUT_DIR"));
    join_lua(&folder);

    println!("cargo::rustc-check-cfg=cfg(static_glibc)");
    let var = |name| env::var(name).unwrap_or_default();
    let is_wanted = var("PROFILE") == "release" && var("CARGO_FEATURE_DYNAMIC").is_empty();
    if is_wanted && var("TARGET") == var("HOST") && has_built_in_resolver() {
        link_statically(&folder);
    }
}

fn join_lua(folder: &Path) {
    println!("cargo::rerun-if-changed=src/lock/lua");
    let script = expand("main");
    println!("cargo::rustc-env=LOCK_SCRIPT_SHA1={}", sha1_smol::Sha1::from(&script).digest());
    fs::write(folder.join("lock.lua"), script).expect("OUT_DIR is writable");
}

/// A Lua file without its comments, and with other files in place of its `include` lines.
fn expand(name: &str) -> String {
    let text = fs::read_to_string(format!("src/lock/lua/{name}.lua")).expect("it is checked in");
    let code =
        text.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with("--"));
    code.map(|line| match line.strip_prefix("include ") {
        Some(name) => expand(name.trim_matches('\'')),
        None => format!("{line}\n"),
    })
    .collect()
}

/// Before 2.34, glibc can't read /etc/hosts or ask DNS without loading a shared library.
fn has_built_in_resolver() -> bool {
    let version = output("getconf", "GNU_LIBC_VERSION");
    let minor = version.strip_prefix("glibc 2.").and_then(|minor| minor.parse().ok());
    minor.is_some_and(|minor: u32| minor >= 34)
}

/// Loading shared libraries, and forking with them mapped, costs as much as both round trips to
/// Redis. A package has no way to ask for `+crt-static`, but rustc asks for each library by name,
/// so put archives where the linker looks first.
fn link_statically(folder: &Path) {
    let archives = ["libc.a", "libgcc.a", "libgcc_eh.a", "libm.a"]
        .map(|name| output("cc", &format!("-print-file-name={name}")));
    if !archives.iter().all(|path| path.starts_with('/')) {
        return;
    }
    let script = format!("GROUP(\"{}\")", archives.join("\" \""));
    for library in ["libc.a", "libgcc_s.a", "libm.a"] {
        fs::write(folder.join(library), &script).expect("OUT_DIR is writable");
    }
    for argument in [&format!("-L{}", folder.display()), "-static", "-no-pie"] {
        println!("cargo::rustc-link-arg-bins={argument}");
    }
    println!("cargo::rustc-cfg=static_glibc");
}

fn output(program: &str, argument: &str) -> String {
    let stdout = Command::new(program).arg(argument).output().map(|output| output.stdout);
    String::from_utf8_lossy(&stdout.unwrap_or_default()).trim().to_owned()
}
