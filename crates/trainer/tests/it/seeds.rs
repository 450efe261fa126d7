use crate::project::{Project, argparse};

/// The edited lines of a program that imports torch.
#[track_caller]
fn seeded(source: &str) -> Vec<String> {
    let lines = Project::of(&format!("import torch\n{source}")).lines("", "seed=7");
    lines.iter().map(|line| line.replace("train.py: ", "")).collect()
}

fn shifted(own: &str) -> String {
    let shift = "lambda own, by: own + str(by) if isinstance(own, str) else (own or 0) + by";
    format!("({shift})(({own}), 1000 * (7 % 1000000))")
}

#[test]
fn a_fixed_seed_becomes_the_runs() {
    let helper = "def fix(seed=1):\n    torch.manual_seed(seed)\n";
    for (source, expected) in [
        ("torch.manual_seed(1337)".to_owned(), "torch.manual_seed(7)"),
        ("SEED = 1\ntorch.manual_seed(SEED + rank)".into(), "SEED = 7"),
        ("torch.manual_seed(int(time.time()))".into(), "torch.manual_seed(int(7))"),
        (format!("{helper}fix(42)"), "fix(7)"),
        (format!("{helper}fix()"), "def fix(seed=7):"),
        ("from lightning import seed_everything\nseed_everything(0)".into(), "seed_everything(7)"),
        (
            "for run in range(3): torch.manual_seed(run)".into(),
            &format!("for run in range(3): torch.manual_seed({})", shifted("run")),
        ),
        (
            "torch.manual_seed(load('a.yaml')['seed'])\n--- a.yaml\nseed: 1\ndata: {seed: 2}"
                .into(),
            "a.yaml: seed: 7",
        ),
        ("ini.read('a.ini')\ntorch.manual_seed(int(ini.get('fit', 'rng')))\n--- a.ini\n[fit]\nrng=1".into(), "a.ini: rng=7"),
        (
            "Trainer(TrainingArguments('out', seed=1))".into(),
            "Trainer(TrainingArguments('out', seed=7))",
        ),
    ] {
        assert_eq!(seeded(&source), [expected], "{source}");
    }
    assert_eq!(
        seeded("Trainer(TrainingArguments('out'))").last().unwrap(),
        "Trainer(TrainingArguments('out', seed=7))"
    );
}

#[test]
fn an_option_that_seeds_is_used_whatever_it_is_called_and_one_that_does_not_is_not_trusted() {
    let seeding = |name: &str| format!("import torch\ntorch.manual_seed(args.{name})");
    assert_eq!(
        argparse(&["'--seed', default=1"], &seeding("seed")).arguments("", "seed=7"),
        "--seed 7"
    );
    assert_eq!(argparse(&["'-s'"], &seeding("s")).arguments("", "seed=7"), "-s 7");
    assert_eq!(
        argparse(&["'--manualSeed'"], &seeding("manualSeed")).arguments("", "seed=7"),
        "--manualSeed 7"
    );
    let decoy =
        argparse(&["'--seed'"], "import torch\nfix_seed = 2021\ntorch.manual_seed(fix_seed)")
            .run("", "seed=7");
    assert_eq!((&*decoy.arguments, &*decoy.lines[0]), ("--seed 7", "train.py: fix_seed = 7"));
}

#[test]
fn what_a_program_leaves_unseeded_is_seeded_first_on_a_line_that_it_has() {
    let source = "'Doc.'\nfrom __future__ import annotations\nimport os\nimport random, numpy as np, torch\nnp.random.rand()\ndef unused(): torch.manual_seed(1)";
    let [line] = &Project::of(source).lines("", "seed=7")[..] else { panic!() };
    assert!(line.starts_with("train.py: import os; __name__ == \"__main__\" and"), "{line}");
    for part in [
        "(\"random\").seed(seed)",
        "(\"numpy\").random.seed(seed)",
        "(\"torch\").manual_seed(seed)",
        "((7 + ",
    ] {
        assert!(line.contains(part), "{line}");
    }
    let partly = seeded("import random\ntorch.manual_seed(1)");
    assert!(partly[0].contains("(\"random\")") && !partly[0].contains("(\"torch\")"), "{partly:?}");
}

#[test]
fn a_seed_that_only_fixes_the_data_stays() {
    for data in [
        "a, b = train_test_split(x, random_state=0)",
        "a, b = random_split(x, [8, 2], generator=torch.Generator().manual_seed(0))",
        "rng = default_rng(0)\nx = rng.normal()",
        "def evaluate(): torch.manual_seed(0)\nevaluate()",
        "SPLIT_SEED = 0\nforest(random_state=SPLIT_SEED)",
    ] {
        assert_eq!(
            seeded(&format!("torch.manual_seed(1)\n{data}")),
            ["torch.manual_seed(7)"],
            "{data}"
        );
    }
}

#[test]
fn the_runs_seed_takes_over_once_a_shared_generator_has_chosen_the_data() {
    let split = seeded("torch.manual_seed(0)\norder = torch.randperm(9)\nmodel = Net()");
    assert_eq!(split[1..], ["order = torch.randperm(9); torch.manual_seed(7)"]);
    let loaded = seeded(
        "def load_data():\n    torch.manual_seed(0)\n    return torch.randn(9)\nload_data()",
    );
    assert_eq!(loaded[1..], ["return ((torch.randn(9)), torch.manual_seed(7))[0]"]);
}

#[test]
fn a_generator_that_also_makes_the_model_follows_the_run() {
    let source = "rng = default_rng(0)\norder = rng.permutation(9)\nweights = rng.normal()";
    assert_eq!(Project::of(source).lines("", "seed=7"), ["train.py: rng = default_rng(7)"]);
}

#[test]
fn an_environment_that_nothing_seeds_gets_a_seed() {
    let source = "import gym\nenv = gym.make('a')";
    let lines = Project::of(source).lines("", "seed=7");
    assert!(
        lines[0].contains("(\"random\").seed(seed)") && lines[1].contains("env.reset(seed=seed)"),
        "{lines:?}"
    );
    let lines = Project::of(&format!("{source}\nenv.reset(seed=1)")).lines("", "seed=7");
    assert_eq!(lines[1..], ["train.py: env.reset(seed=7)"]);
}

#[test]
fn beside_an_option_only_a_seed_that_would_undo_it_is_edited() {
    let rest = "import torch\ntorch.manual_seed(0)\ntorch.manual_seed(args.seed)\nKMeans(random_state=1)\ndef make(): torch.manual_seed(2)\nmake()";
    assert_eq!(
        argparse(&["'--seed'"], rest).run("", "seed=7").lines,
        ["train.py: def make(): torch.manual_seed(7)"]
    );
}

#[test]
fn a_program_that_reads_its_words_by_hand_and_seeds_nothing_gets_no_option() {
    let run = |source: &str| {
        Project::of(&format!("import sys, random\n{source}")).run("", "seed=7").arguments
    };
    assert_eq!([run("print(sys.argv[1:])"), run("sys.argv.index('--seed')")], ["", "--seed 7"]);
}

#[test]
fn seeds_that_differed_still_differ() {
    let source = "def make(seed):\n    torch.manual_seed(seed)\nmake(0)\nmake(1)\nmake(0) ";
    assert_eq!(seeded(source), ["make(7)", "make(((7 + 1000003) % 2**32))", "make(7)"]);
}

#[test]
fn a_constant_that_seeds_both_changes_only_for_the_training() {
    let source = "SEED = 42\ntrain_test_split(rows, random_state=SEED)\ntorch.manual_seed(SEED)";
    assert_eq!(seeded(source), ["SEED = 7", "train_test_split(rows, random_state=(42))"]);
}

#[test]
fn chance_gives_way_to_the_runs_seed_and_never_to_one_seed_for_every_batch() {
    let seeding = "import torch\nargs.seed = randint(1, 9)\ntorch.manual_seed(args.seed)";
    assert_eq!(
        argparse(&["'--seed'"], seeding).run("", "seed=7").lines,
        ["train.py: args.seed = 7"]
    );
    let lines = seeded("for batch in batches:\n    torch.manual_seed(int(time.time()))");
    assert!(lines[1].contains("getrandbits"), "{lines:?}");
}

#[test]
fn a_setting_that_also_seeds_keeps_its_value() {
    let source = "import torch\ntorch.manual_seed(args.batch_size)";
    assert_eq!(
        argparse(&["'--batch_size', type=int, default=8"], source).lines("", "seed=7"),
        [format!("train.py: torch.manual_seed({})", shifted("args.batch_size"))]
    );
    let size = argparse(&["'-s', '--size'"], "import torch\ntorch.manual_seed(args.size)");
    assert_eq!(size.run("", "seed=7").arguments, "");
    for value in ["64", "0.3", "'small'"] {
        assert_eq!(
            seeded(&format!("WIDTH = {value}\ntorch.manual_seed(WIDTH)")),
            [format!("torch.manual_seed({})", shifted("WIDTH"))]
        );
    }
    let train = "def run_seed(fold):\n    torch.manual_seed(fold)\n    fit(fold)\nFOLD = 1";
    let lines = seeded(&format!("{train}\nSEED = 2\nrun_seed(SEED)\nrun_seed(FOLD)"));
    assert_eq!(lines, ["SEED = 7"]);
}

#[test]
fn each_caller_of_a_function_that_seeds_gets_what_suits_it() {
    let helper =
        "def fix(seed):\n    torch.manual_seed(seed)\n    torch.cuda.manual_seed(seed)\nRUN = 1";
    let run = format!("fix({})", shifted("RUN"));
    assert_eq!(seeded(&format!("{helper}\nfix(42)\nfix(RUN)")), ["fix(7)", &run]);
    let split = "def split_data():\n    fix(0)\n    return torch.randperm(9)\nsplit_data()";
    assert_eq!(
        seeded(&format!("{helper}\n{split}\nfix(RUN)")),
        ["return ((torch.randperm(9)), fix(7))[0]", &run]
    );
}

#[test]
fn installed_packages_on_the_path_are_not_edited() {
    let edited = |folder: &str, more: &str| {
        let library = format!("--- {folder}/fit.py\nimport torch\ntorch.manual_seed(3)");
        let mut project =
            Project::of(&format!("import torch, fit\ntorch.manual_seed(1)\n{library}{more}"));
        project.python_path = vec![folder.into()];
        Vec::from_iter(project.run("", "seed=7").copies.into_keys())
    };
    assert_eq!(edited("lib", ""), ["lib/fit.py", "train.py"]);
    assert_eq!(edited("lib", "\n--- lib/fit-1.0.dist-info/RECORD\nfit.py,,"), ["train.py"]);
    assert_eq!(edited("opt/site-packages", ""), ["train.py"]);
}
