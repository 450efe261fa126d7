//! W&B reads its file with PyYAML, which follows YAML 1.1: `no` is false and `010` is 8.

use std::sync::LazyLock;

use regex::Regex;

use crate::yaml::Node;

/// Whole or not: base 2, 16 and 8, base 60 as in `1:30`, and decimals with `_` in them.
static NUMBER: LazyLock<Regex> = LazyLock::new(|| {
    let forms = [
        "0b(?<binary>[01_]+)",
        "0x(?<hex>[0-9a-fA-F_]+)",
        "0(?<octal>[0-7_]+)",
        "(?<sixties>[1-9][0-9_]*(:[0-5]?[0-9])*)",
        r"(?<real>([0-9][0-9_]*\.[0-9_]*|\.[0-9][0-9_]*)([eE][-+][0-9]+)?)",
    ];
    Regex::new(&format!("^(?<sign>[-+]?)({})$", forms.join("|"))).expect("a valid pattern")
});

/// The same tree, with its values spelt so that they mean here what they do to PyYAML.
pub fn as_pyyaml_reads<'s>(node: &Node<'s>) -> Node<'s> {
    node.respelt(&|text| match text {
        "yes" | "Yes" | "YES" | "on" | "On" | "ON" => Some("true".into()),
        "no" | "No" | "NO" | "off" | "Off" | "OFF" => Some("false".into()),
        ".inf" | ".Inf" | ".INF" | "-.inf" | "-.Inf" | "-.INF" | ".nan" | ".NaN" | ".NAN" => {
            Some(text.to_lowercase().replace('.', ""))
        }
        _ => number(text),
    })
}

fn number(text: &str) -> Option<String> {
    let parts = NUMBER.captures(text)?;
    let part = |name| Some(parts.name(name)?.as_str().replace('_', ""));
    if let Some(real) = part("real") {
        let whole = real.trim_start_matches('0');
        let zero = if whole.starts_with('.') && real.starts_with('0') { "0" } else { "" };
        return Some(format!("{}{zero}{whole}", &parts["sign"]));
    }
    let in_base = |name, radix| u128::from_str_radix(&part(name)?, radix).ok();
    let sixties = || {
        let next = |sum: u128, digit: &str| sum.checked_mul(60)?.checked_add(digit.parse().ok()?);
        part("sixties")?.split(':').try_fold(0, next)
    };
    let size =
        in_base("binary", 2).or(in_base("hex", 16)).or(in_base("octal", 8)).or_else(sixties)?;
    Some(format!("{}{size}", &parts["sign"]))
}
