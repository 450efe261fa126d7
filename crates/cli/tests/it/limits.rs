//! Input past a stated limit is refused, under a cap on memory and on processor time.

use crate::support::Sandbox;

#[test]
fn each_limit_refuses_before_it_costs_much() {
    let sandbox = Sandbox::new();
    let aliases: String =
        (1..40).map(|n| format!("  a{n}: &a{n} [*a{0}, *a{0}]\n", n - 1)).collect();
    let doubling: String =
        (1..40).map(|n| format!("  a{n}: '{{a{0}}}{{a{0}}}'\n", n - 1)).collect();
    for (name, text) in [
        ("grid.yaml", "command: t\ngrid: {a: {from: 1, to: 1e9}, b: {from: 1, to: 1e9}}".into()),
        ("seeds.yaml", "command: t\nseeds: 4000000000".into()),
        ("draws.yaml", "command: t\nrandom: {a: {uniform: [0, 1]}}\ncount: 4000000000".into()),
        ("deep.yaml", format!("command: t\nparams: {{a: {}}}", "[".repeat(1 << 20))),
        ("aliases.yaml", format!("command: t\nparams:\n  a0: &a0 xxxxxxxx\n{aliases}")),
        ("doubling.yaml", format!("command: t\nparams:\n  a0: xxxxxxxx\n{doubling}")),
        ("ranks.yaml", "command: t\nranks: 4000000000".into()),
        ("repeats.conf", "[4000000000]\nlabel = a\nseed = -1".into()),
        ("header.safetensors", "\x7f\x7f\x7f\x7f\0\0\0\0{".into()),
    ] {
        sandbox.write(name, text);
    }
    sandbox.shell("truncate -s 100G huge.yaml huge.txt");
    for (line, limit) in [
        ("plan grid.yaml", "1,000,000"),
        ("plan seeds.yaml", "1,000,000"),
        ("plan draws.yaml", "1,000,000"),
        ("plan repeats.conf -- t", "1,000,000"),
        ("plan deep.yaml", "64"),
        ("plan aliases.yaml", "aliases"),
        ("plan doubling.yaml", "128 KiB"),
        ("plan ranks.yaml", "4096"),
        ("plan huge.yaml", "16 MiB"),
        ("plan - < /dev/zero", "16 MiB"),
        ("tokenize huge.txt -o out", "4 MiB"),
        ("checkpoint ls header.safetensors", "its header claims"),
    ] {
        let said = sandbox
            .shell(&format!("ulimit -d 200000; ulimit -t 20; $STOKER {line} 2>&1; echo code $?"));
        assert!(said.contains(limit) && said.ends_with("code 2\n"), "{line}: {said:.500}");
    }
}
