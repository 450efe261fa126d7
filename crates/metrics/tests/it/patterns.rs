//! Numbers that a pattern finds in the output.

use serde_json::json;
use stoker_model::Reduce;

use crate::support::{printed, told};

#[test]
fn patterns_see_through_bars_and_colours_and_take_whole_numbers() {
    let log =
        "10%|# | loss 0.5\r20%|##| loss \x1b[1;32m2e-3\x1b[0m\rloss 0.25.\nloss info\nloss nan\n";
    let series = printed("loss ([0-9.]+)", Reduce::Last, log).series;
    assert_eq!(
        json!(series["m"].points),
        json!([[0.0, 0.5], [1.0, 0.002], [2.0, 0.25], [3.0, "nan"]])
    );
    assert_eq!(
        told(&printed("loss ([0-9.]+)", Reduce::Min, log)),
        (json!({"m": 0.002}), String::new())
    );
    let stepped =
        printed(r"^it (?<step>\d+) .*acc=(\S+)$", Reduce::Last, "it 10 acc=-inf\nit 20 acc=85%\n")
            .series;
    assert_eq!(json!(stepped["m"].points), json!([[10.0, "-inf"], [20.0, 85.0]]));
}

#[test]
fn a_pattern_that_finds_no_number_is_reported() {
    assert_eq!(
        told(&printed("acc (\\d+)", Reduce::Last, "loss 1")),
        (json!({}), "the pattern of `m` never matched".into())
    );
    assert!(
        told(&printed("acc (\\S+)", Reduce::Last, "acc 1\nacc high")).1.contains("took `high`")
    );
}

#[test]
fn a_simple_pattern_also_takes_a_sign_and_thousands() {
    for (pattern, log, value) in [
        ("r ([0-9.]+)", "r 1\nr -0.7", -0.7),
        ("r ([0-9.]+)", "r 1,234.5", 1234.5),
        ("r.*?([0-9.]+)", "r-7", 7.0),
        ("r.*?([0-9.]+)", "r: -3.2", -3.2),
        (r"r\D+(\d+\.\d+)", "r=\u{2212}3.2", -3.2),
        (r"r\W+([0-9.]+)", "r(-3.2)", -3.2),
        ("r[^0-9]*([0-9.]+)", "r --3", 3.0),
        ("r.*?([0-9.]+)", "r - 3", 3.0),
    ] {
        assert_eq!(told(&printed(pattern, Reduce::Last, log)).0, json!({"m": value}));
    }
}
