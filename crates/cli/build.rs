//! Takes plotly.js, with its licence notice, out of the crate that ships it.

use std::path::PathBuf;
use std::{env, fs};

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    let scripts = plotly::Plot::offline_js_sources();
    let mut bodies =
        scripts.split("</script>").filter_map(|script| Some(script.split_once('>')?.1));
    let library = bodies.find(|body| body.contains("* plotly.js v")).expect("the crate ships it");
    let folder = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets it"));
    fs::write(folder.join("plotly.js"), library).expect("the build folder is writable");
}
