//! A mean is over seeds and nothing else, and every command names the same best point.

use serde_json::{Value, json};

use crate::support::Sandbox;

const CHECKPOINT: &str = "head -c 1100000 /dev/zero > $STOKER_RUN_DIR/model.pt\n";

fn of_rows(sandbox: &Sandbox, line: &str, pointer: &str) -> Value {
    sandbox.json(line).iter().map(|row| row.pointer(pointer).cloned().unwrap_or_default()).collect()
}

/// The values of `key` whose runs still have their checkpoints.
fn with_checkpoints(sandbox: &Sandbox, experiment: &str, key: &str) -> Vec<Value> {
    let has_one =
        |run: &Value| std::path::Path::new(run["dir"].as_str().unwrap()).join("model.pt").exists();
    let runs = sandbox.json(&format!("ls {experiment}")).into_iter().filter(has_one);
    let mut values = Vec::from_iter(runs.map(|run| run["params"][key].clone()));
    values.dedup();
    values
}

#[test]
fn a_point_that_has_lost_seeds_does_not_win_on_its_survivors() {
    let null = r#"printf '{"step": 1, "acc": 0.99}\n{"step": 2, "acc": null}\n' > $STOKER_RUN_DIR/metrics.jsonl; exit"#;
    for loss in
        ["exit 1", "echo acc nan; exit", "echo acc inf; exit", "echo acc -inf; exit", "exit", null]
    {
        let sandbox = Sandbox::new();
        let report = r#"echo "{\"step\": 1, \"acc\": $acc}" > $STOKER_RUN_DIR/metrics.jsonl"#;
        let report = if loss == null { report } else { "echo acc $acc" };
        sandbox.write("t.sh", format!("{CHECKPOINT}case $2$4 in 91) acc=0.95;; 9?) {loss};; *) acc=0.90$4;; esac\n{report}"));
        let files = if loss == null { "metric_files: metrics.jsonl\n" } else { "" };
        let sweep = format!(
            "{files}goal: max acc\nexperiments:\n\
        - {{name: train, command: sh t.sh, grid: {{lr: [1, 9]}}, seeds: [1, 2, 3]}}\n\
        - {{name: test, after: train, top: 1, command: echo acc 1}}"
        );
        sandbox.run(&sweep, "").says("no rank");
        assert_eq!(
            of_rows(&sandbox, "results train", "/no_rank"),
            json!([null, "lost_seeds"]),
            "{loss}"
        );
        assert_eq!(of_rows(&sandbox, "ls test", "/inherited/lr"), json!([1, 1, 1]), "{loss}");
        for selection in ["train", "train --state succeeded", "train --where 'acc>0.5'"] {
            assert_eq!(
                of_rows(&sandbox, &format!("best {selection}"), "/params/lr"),
                json!([1]),
                "{loss}"
            );
        }
        sandbox.stoker("clean train --keep-top 1 --yes").exits(0);
        assert_eq!(with_checkpoints(&sandbox, "train", "lr"), [1], "{loss}");
    }
}

#[test]
fn an_evaluation_does_not_win_on_the_trainings_that_survived() {
    let sandbox = Sandbox::new();
    let sweep = "style: none\nshell: true\nexperiments:\n\
        - {name: train, command: '[ {lr}{seed} != 92 ]', grid: {lr: [1, 9]}, seeds: [1, 2]}\n\
        - {name: test, after: train, command: 'echo acc {lr}.{seed}', goal: max acc}";
    sandbox.run(sweep, "").exits(1).says("1 lost with a parent");
    assert_eq!(of_rows(&sandbox, "best test", "/params/lr"), json!([1]));
}

#[test]
fn points_are_compared_on_the_seeds_that_they_share() {
    let sandbox = Sandbox::new();
    sandbox.write("t.sh", "case $2$4 in a1) v=0.9;; a2) v=0.91;; b1) v=0.95;; b2) v=0.961;; b?) v=0.8$4;; esac; echo acc $v");
    let sweep = "command: sh t.sh\ngoal: max acc\ngrid: {m: [a, b]}";
    sandbox.run(sweep, "--seeds 1,2").exits(0);
    sandbox.run(sweep, "--grid m=b --seeds 3,4,5").exits(0);
    let best = &sandbox.json("best")[0];
    assert_eq!(
        (&best["params"]["m"], &best["caveats"][0]["kind"]),
        (&json!("b"), &json!("ranked_on_shared_seeds"))
    );
}

#[test]
fn an_infinite_loss_is_not_the_lowest() {
    let sandbox = Sandbox::new();
    sandbox.write("t.sh", "[ $2 = 1 ] && echo loss -inf || echo loss 0.3");
    sandbox.stoker("run --grid lr=1,2 --goal 'min loss' -- sh t.sh").exits(0);
    assert_eq!(of_rows(&sandbox, "results", "/rank"), json!([1, null]));
    assert_eq!(of_rows(&sandbox, "best", "/params/lr"), json!([2]));
}

#[test]
fn a_run_that_patience_has_ended_is_ranked_and_kept() {
    let sandbox = Sandbox::new();
    let script = "for step in $(seq 9); do [ $2 = good ] && echo step $step loss 0.1 || echo step $step loss 0.8$((9 - step)); done
        while [ $2 = good ]; do sleep 0.02; done";
    sandbox.write("t.sh", format!("{CHECKPOINT}{script}"));
    let sweep = "command: sh t.sh\ngrid: {m: [good, slow]}\ngoal: min loss\nstop_if: [loss not improved for 3 steps]";
    sandbox.run(sweep, "").exits(0).says("1 stopped");
    assert_eq!(of_rows(&sandbox, "best", "/params/m"), json!(["good"]));
    sandbox.stoker("clean --keep-top 1 --yes").exits(0);
    assert_eq!(with_checkpoints(&sandbox, "sweep", "m"), ["good"]);
}

#[test]
fn checkpoints_are_rows_of_their_own_and_their_trainings_seeds_are_averaged() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "t.sh",
        "for epoch in 1 2; do echo acc $epoch.$2 > $STOKER_RUN_DIR/seed$2-epoch$epoch.pt; done",
    );
    for (folder, acc, seed) in [("small", 2, 1), ("large", 8, 2)] {
        sandbox.write(&format!("models/{folder}/best.pt"), format!("acc {acc}\n"));
        sandbox.write(&format!("models/{folder}/args.json"), json!({"seed": seed}).to_string());
    }
    let sweep = "goal: max acc\nexperiments:\n\
        - {name: train, command: sh t.sh, seeds: [25, 75]}\n\
        - {name: epochs, after: train, command: 'cat {model}', style: none, checkpoints: {find: '{parent_dir}/*.pt', as: model}}\n\
        - {name: models, command: 'cat {model}', style: none, checkpoints: {find: 'models/*/best.pt', as: model}}\n\
        - {name: seeds, command: 'cat {model}', style: none, checkpoints: {find: 'models/*/best.pt', as: model, inherit: args.json}}";
    sandbox.run(sweep, "").exits(0);
    assert_eq!(of_rows(&sandbox, "results epochs", "/metrics/acc/mean"), json!([2.5, 1.5]));
    assert_eq!(
        of_rows(&sandbox, "results models", "/params/model"),
        json!(["large/best.pt", "small/best.pt"])
    );
    assert_eq!(of_rows(&sandbox, "results seeds", "/metrics/acc/mean"), json!([5.0]));
}

#[test]
fn two_versions_of_the_data_are_two_rows() {
    let sandbox = Sandbox::new();
    sandbox.write("t.sh", "echo acc $(cat $2.txt).$4");
    let sweep =
        "command: sh t.sh\ngrid: {data: [a]}\ninputs: ['{data}.txt']\nseeds: [1, 3]\ngoal: max acc";
    for content in ["1", "9"] {
        sandbox.write("a.txt", content);
        sandbox.run(sweep, "").exits(0);
    }
    assert_eq!(of_rows(&sandbox, "results", "/metrics/acc/n"), json!([2, 2]));
    assert_eq!(of_rows(&sandbox, "results", "/params/(data)"), json!([2, 1]));
}

#[test]
fn a_try_without_a_seed_is_no_further_seed() {
    let sandbox = Sandbox::new();
    sandbox.write("t.sh", "s=${4:-3}; [ $2 = a ] && echo acc 0.$s$s || echo acc 0.${s}9");
    let sweep = "command: sh t.sh\ngrid: {m: [a, b]}\ngoal: max acc";
    sandbox.run(sweep, "").exits(0);
    sandbox.run(sweep, "--seeds 1,2,3").exits(0);
    let first = &sandbox.json("results --against m=a")[0];
    assert_eq!(
        (&first["metrics"]["acc"]["n"], &first["differences"]["acc"]["pairs"]),
        (&json!(3), &json!(3))
    );
    assert_eq!(
        of_rows(&sandbox, "results", "/no_rank"),
        json!([null, null, "superseded", "superseded"])
    );
}

#[test]
fn copies_from_an_ignored_seed_count_once_and_never_join_real_seeds() {
    let sandbox = Sandbox::new();
    sandbox.write("t.sh", "[ $1 = --rng ] && echo acc 0.$2 || echo acc 0.9");
    let sweep = "command: sh t.sh\nseeds: [1, 2, 3]\ngoal: max acc";
    sandbox.run(sweep, "").exits(0).says("which count once");
    sandbox.run(sweep, "--seed-as rng").exits(0);
    assert_eq!(of_rows(&sandbox, "results", "/metrics/acc/n"), json!([3, 1]));
    assert_eq!(of_rows(&sandbox, "best", "/params/(seed)"), json!(["rng"]));
}

#[test]
fn the_winner_is_repeated_on_seeds_that_had_no_part_in_choosing_it() {
    let sandbox = Sandbox::new();
    sandbox.write("t.sh", "echo acc 0.$(echo $* | cksum | cut -c2-5)");
    let with = |seeds: &str| {
        format!(
            "command: sh t.sh\ngoal: max acc\nexperiments:\n\
        - {{name: search, search: {{lr: {{uniform: [0, 1]}}}}, count: 4, seeds: 3}}\n\
        - {{name: final, after: search, top: 1, seeds: {seeds}}}"
        )
    };
    sandbox.run(&with("5"), "").exits(0);
    let seeds = |name: &str| {
        Vec::from_iter(sandbox.json(&format!("ls {name}")).iter().map(|run| run["seed"].clone()))
    };
    let (used, new) = (seeds("search"), seeds("final"));
    assert!(new.len() == 5 && new.iter().all(|seed| !used.contains(seed)), "{used:?} {new:?}");
    assert_eq!(
        sandbox.json("results final")[0]["fixed"]["lr"],
        sandbox.json("best search")[0]["params"]["lr"]
    );
    assert_eq!(
        of_rows(&sandbox, "results sweep.yaml --state succeeded --where 'acc>0'", "/experiment")
            .as_array()
            .unwrap()
            .last()
            .unwrap(),
        "final"
    );
    sandbox.run(&with(&format!("[{}]", used[0])), "").exits(2).says(&used[0].to_string());
}

#[test]
fn a_repeat_starts_from_the_winners_own_parent() {
    let sandbox = Sandbox::new();
    sandbox.write("t.sh", "[ $1 = --init ] && stages=$(cat $2); stages=$((stages + 1)); echo $stages > $STOKER_RUN_DIR/model; echo stages $stages");
    let sweep = "command: sh t.sh\ngoal: max stages\nexperiments:\n\
        - {name: pre, params: {first: 1}}\n\
        - {name: tune, after: pre, params: {init: '{parent_dir}/model'}, grid: {lr: [1, 2]}}\n\
        - {name: confirm, after: tune, top: 1, seeds: [1]}";
    sandbox.run(sweep, "").exits(0);
    let repeat = &sandbox.json("ls confirm")[0];
    assert_eq!(
        (&repeat["metrics"]["stages"], &repeat["parent"]),
        (&json!(2.0), &json!(sandbox.id("pre")))
    );
}

#[test]
fn several_names_select_what_each_selects_alone() {
    let sandbox = Sandbox::new();
    for (name, values) in [("old", "1,2"), ("new", "1,2"), ("more", "2,3")] {
        sandbox
            .stoker(&format!("run --name {name} --grid x={values} --goal 'max x' -- echo"))
            .exits(0);
    }
    for names in ["old new", "new old", "more old new"] {
        let mut alone = Vec::from_iter(
            names.split(' ').flat_map(|name| sandbox.json(&format!("results {name}"))),
        );
        let mut together = sandbox.json(&format!("results {names}"));
        [&mut alone, &mut together].into_iter().for_each(|rows| rows.sort_by_key(Value::to_string));
        assert_eq!(together, alone, "{names}");
    }
}

/// Points with few different values, so that they tie, and with seeds that crash, diverge or are missing.
#[test]
fn every_command_that_names_a_best_point_names_the_same() {
    let (mut with_best, mut with_lost_seeds) = (0, 0);
    for seed in 0..24 {
        let mut random = fastrand::Rng::with_seed(seed);
        let sandbox = Sandbox::new();
        let mut cases = String::new();
        for (x, seed) in (1..=3).flat_map(|x| (1..=3).map(move |seed| (x, seed))) {
            let end = ["exit 1", "echo acc nan", "echo acc inf", ":"]
                .get(random.usize(..20))
                .map(|end| end.to_string());
            cases += &format!(
                "{x}{seed}) {};;\n",
                end.unwrap_or_else(|| format!("echo acc {}.{seed}", random.u8(..4)))
            );
        }
        sandbox.write("t.sh", format!("{CHECKPOINT}case $2$4 in\n{cases}esac"));
        let goal = ["min acc", "max acc"][random.usize(..2)];
        sandbox.stoker(&format!(
            "run --name train --grid x={} --seeds 3, --goal '{goal}' -- sh t.sh",
            random.u8(1..=3)
        ));
        let sweep = format!(
            "goal: {goal}\nexperiments:\n\
            - {{name: train, command: sh t.sh, grid: {{x: [1, 2, 3]}}, seeds: [1, 2]}}\n\
            - {{name: test, after: train, top: 1, command: 'true'}}"
        );
        sandbox.run(&sweep, "--keep-going");
        let rows = sandbox.json("results train");
        with_lost_seeds += usize::from(rows.iter().any(|row| row["rank"].is_null()));
        if rows[0]["rank"].is_null() {
            sandbox.stoker("best train").exits(2);
            sandbox.stoker("clean train --keep-top 1 --yes").exits(2);
            assert!(
                sandbox.json("ls").iter().all(|run| run["experiment"] == "train"),
                "seed {seed}"
            );
            continue;
        }
        with_best += 1;
        let best = &rows[0]["params"]["x"];
        sandbox.stoker("report train").exits(0);
        let page = sandbox.read("report.html");
        let report = page.split_once("id=\"data\">").unwrap().1.split_once("</script>").unwrap().0;
        let report: Value = serde_json::from_str(report).unwrap();
        assert_eq!(
            report["experiments"][0]["rows"][0]["cells"][0],
            best.to_string(),
            "seed {seed}"
        );
        for (line, pointer) in [
            ("best train", "/params/x"),
            ("ls train --top 1", "/params/x"),
            ("ls test", "/inherited/x"),
        ] {
            let mut named = of_rows(&sandbox, line, pointer).as_array().unwrap().clone();
            named.dedup();
            assert_eq!(named, std::slice::from_ref(best), "seed {seed}: {line}");
        }
        sandbox.stoker("clean train --keep-top 1 --yes").exits(0);
        assert_eq!(
            with_checkpoints(&sandbox, "train", "x"),
            std::slice::from_ref(best),
            "seed {seed}"
        );
    }
    assert!(with_best >= 15 && with_lost_seeds >= 10, "{with_best} {with_lost_seeds}");
}

#[test]
fn cleaning_a_file_spares_its_own_best_point() {
    let sandbox = Sandbox::new();
    sandbox.write("t.sh", format!("{CHECKPOINT}echo acc 0.$2"));
    for grid in ["[1, 2, 9]", "[1, 2]"] {
        sandbox.write("e.yaml", format!("command: sh t.sh\ngoal: max acc\ngrid: {{lr: {grid}}}"));
        sandbox.stoker("run e.yaml").exits(0);
    }
    assert_eq!(of_rows(&sandbox, "best e.yaml", "/params/lr"), json!([2]));
    sandbox.stoker("clean e.yaml --keep-top 1 --yes").exits(0);
    assert_eq!(with_checkpoints(&sandbox, "e", "lr"), [2, 9]);
}

#[test]
fn a_parent_that_ended_in_nan_is_a_lost_seed_unless_it_left_a_checkpoint() {
    for (saving, best) in [("", 1), ("touch $STOKER_RUN_DIR/best.ck;", 9)] {
        let sandbox = Sandbox::new();
        let usual = "touch $STOKER_RUN_DIR/best.ck; echo acc 0.$2$4";
        sandbox
            .write("t.sh", format!("case $2$4 in 92) {saving} echo acc nan;; *) {usual};; esac"));
        let sweep = "goal: max acc\nexperiments:\n\
            - {name: train, command: sh t.sh, grid: {lr: [1, 9]}, seeds: [1, 2]}\n\
            - {name: test, after: train, command: 'echo acc {lr}.{seed} {m}', style: none, \
               checkpoints: {find: '{parent_dir}/best.ck', as: m}}";
        sandbox.run(sweep, "").exits(0);
        assert_eq!(of_rows(&sandbox, "best test", "/params/lr"), json!([best]));
    }
}

#[test]
fn cancelling_a_diverged_run_does_not_give_its_point_a_rank() {
    let sandbox = Sandbox::new();
    sandbox.write("t.sh", "case $2$4 in 92) echo acc nan; sleep 600;; *) echo acc 0.$2$4;; esac");
    sandbox.write("e.yaml", "command: sh t.sh\ngoal: max acc\ngrid: {lr: [1, 9]}\nseeds: [1, 2]");
    let launcher = sandbox.start(&mut sandbox.command("run e.yaml -j 4"));
    crate::support::wait_until("the last run has diverged", || {
        sandbox.json("ls --state succeeded").len() == 3
            && sandbox.shell("cat .stoker/*/*/*.log").contains("nan")
    });
    sandbox.stoker("cancel e --state running").exits(0);
    launcher.wait();
    assert_eq!(of_rows(&sandbox, "results", "/no_rank"), json!([null, "lost_seeds"]));
}

#[test]
fn a_stored_seed_that_the_file_has_dropped_still_chooses_and_so_cannot_confirm() {
    let sandbox = Sandbox::new();
    sandbox.write("t.sh", "case $2$4 in 13) echo acc 5;; *) echo acc 0.$2$4;; esac");
    let sweep = |seeds| {
        format!(
            "command: sh t.sh\ngoal: max acc\nexperiments:\n- {{name: s, grid: {{lr: [1, 9]}}, seeds: {seeds}}}\n"
        )
    };
    sandbox.run(&sweep("[1, 2, 3]"), "").exits(0);
    let repeat =
        |seeds| sweep("[1, 2]") + &format!("- {{name: c, after: s, top: 1, seeds: {seeds}}}");
    sandbox.run(&repeat("[3, 4]"), "").says("seed 3 help to choose the best points");
    assert_eq!(sandbox.json("ls").len(), 6);
    sandbox
        .run(&repeat("[4, 5]"), "")
        .exits(0)
        .says("also counts the stored runs of `s` with seed 3");
    assert_eq!(of_rows(&sandbox, "ls c", "/params/lr"), json!([1, 1]));
}

#[test]
fn a_printed_value_that_turns_null_has_diverged() {
    for (ending, no_rank) in [
        (r#"echo '{"acc": null}'"#, json!("lost_seeds")),
        ("echo acc None", json!("lost_seeds")),
        ("echo acc None; echo acc 0.9; echo acc None", json!(null)),
        ("echo best acc None; echo acc nonesuch", json!(null)),
    ] {
        let sandbox = Sandbox::new();
        sandbox.write("t.sh", format!("echo acc 0.$2; case $2 in 9) true; {ending};; esac"));
        sandbox.run("command: sh t.sh\ngoal: min acc\ngrid: {lr: [1, 9]}", "").exits(0);
        assert_eq!(of_rows(&sandbox, "results", "/no_rank"), json!([null, no_rank]), "{ending}");
    }
}

#[test]
fn equal_means_of_other_numbers_do_not_blame_the_parameter() {
    let sandbox = Sandbox::new();
    sandbox.write("t.sh", "case $2$4 in 11|92) echo acc 1;; *) echo acc 3;; esac");
    let sweep = "command: sh t.sh\ngoal: max acc\ngrid: {lr: [1, 9]}\nseeds: [1, 2]";
    sandbox.run(sweep, "").exits(0).omits("warning");
}
