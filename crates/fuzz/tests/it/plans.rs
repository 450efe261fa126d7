use stoker_command::{Render, Setting};
use stoker_fuzz::fuzz;
use stoker_model::{Plan, Problem, StorePaths};
use stoker_plan::{
    Overrides, Request, Seeds, Sweep, parse_assignment, parse_axis, parse_searched, units,
};

/// Plans a file of this name, and renders what comes of it.
fn plans(name: &str, command: &[&str], samples: &[&str]) {
    let folder = tempfile::tempdir().unwrap();
    let here = folder.path().canonicalize().unwrap();
    let files = [here.join(name)];
    let store = here.join(".stoker");
    let overrides = Overrides {
        command: command.iter().map(|&word| word.into()).collect(),
        ..Overrides::default()
    };
    fuzz(samples, |bytes| {
        std::fs::write(&files[0], bytes).unwrap();
        match plan(&Request { files: &files, overrides: &overrides, here: &here, store: &store }) {
            Ok(plan) => plan
                .runs
                .iter()
                .take(20)
                .all(|run| run.render(&Setting::preview("/runs", 1)).is_ok()),
            Err(problem) => {
                assert!(!problem.message.is_empty() && !problem.hint.is_empty());
                false
            }
        }
    });
}

#[test]
fn block_files() {
    let samples = [
        "[2]\nlabel = a\nlr = 5e-5 # note\nseed = -1\nsizes = [1, 2]\nfinal = true\n\nlabel = b\nx = None",
        "label = c\nworld_size = 2\ndevice_id = 3\ncpu = false\nout = {run_dir}/m\nseed = 47\n\n[0]\nk = a=b",
    ];
    plans("train.conf", &["train"], &samples);
}

#[test]
fn command_lists() {
    let samples = [
        "# all\npython a.py --x 'a b' \"$HOME\" # why\ncd b && A=1 python b.py \\\n  --y $(date) | tee log\n",
        "#!/bin/bash\n(echo `a`; b) > c 2>&1\nfor i in 1 2; do echo ${i}; done\n",
    ];
    plans("list.txt", &[], &samples);
}

#[test]
fn experiment_files() {
    let samples = [
        "command: t --o {run_dir}\nparams: &p {a: 1, b: [x, {c: ~}]}\ngrid: {lr: {from: 0, to: 1, step: 0.5}}\n\
         seeds: 2\nstyle: hydra\ncases: [*p]\nmemory: 6G\ntimeout: 1h\nmetrics: {m: 'v (\\S+)'}\ngoal: max m",
        "command: t\nranks: 2\nnodes: 2\nslurm: {time: '1-2:03', mem: 1G, options: [--qos=a], setup: b}\nexperiments:\n\
         - {name: a, random: {x: {log_uniform: [1e-3, 1]}, y: {int: [1, 9]}}, count: 2}\n- {name: b, after: a}",
        "program: t.py\nmethod: random\nrun_cap: 2\ncommand: ['${env}', python, '${program}', '${args_json}']\n\
         parameters:\n  a: {values: [1, b]}\n  c: {distribution: q_uniform, min: 1, max: 9, q: 2}\n  \
         d: {parameters: {e: {distribution: normal, mu: 0, sigma: 1}}}",
    ];
    plans("sweep.yaml", &[], &samples);
}

#[test]
fn searches() {
    let samples = [
        "command: t\ngoal: min l\ncount: 9\nbudget: 2h\nseeds: 2\ngrid: {m: [a, b]}\nstop_early: {from_step: 5}\n\
         stop_if: [l is nan, l > 9 from step 2, l not improved for 3 steps, silent for 1m]\nsearch:\n  \
         o: {choice: [x, y]}\n  p: {uniform: [0, 1], step: 0.25, when: {o: x}}\n  q: {log_uniform: [1, 64], step: 1}",
        "method: bayes\nrun_cap: 2\nmetric: {name: l}\nearly_terminate: {type: hyperband, max_iter: 27, s: 2, eta: 3}\n\
         parameters:\n  a: {distribution: beta, a: 2, b: 0.5}\n  b: {distribution: q_log_normal, mu: 1, sigma: 2, q: 2}",
        "optimized_metric: l\nhydra:\n  sweeper:\n    _target_: optuna\n    n_trials: 3\n    params:\n      \
         a: tag(log, int(interval(1, 9)))\n      b: choice(x, 'y,z')\n      c: range(0, 1, 0.5)\n      d: 1,2\n      e: 5",
    ];
    plans("search.yaml", &["train"], &samples);
}

#[test]
fn conditions_comparisons_and_ablations() {
    let samples = [
        "command: t\ngrid: {a: [1, 2], b-c: [x, y]}\nonly_if: ['a ** 2 % 3 < 2 <= -a // 0.5 + 9', \"not b_c in ['z'] or a\"]",
        "command: t\ngoal: min l\nseeds: auto\nbudget: 9 runs\ncompare: [main, last]\nparams: {a: 1}\ncases: [{}, {a: 2}, {b: [c]}]",
    ];
    plans("sweep.yaml", &[], &samples);
}

#[test]
fn placeholders() {
    let folder = tempfile::tempdir().unwrap();
    let here = folder.path();
    let store = &folder.path().join(".stoker");
    let samples = [
        "echo {a} \"{b}\" '{c}' ${HOME} {{a}} {seed}",
        "cat <<E\n{c}\nE\nx=$({a}) `{b}` # {c}",
        "{\"k\": {a}}",
    ];
    fuzz(&samples, |bytes| {
        let text = String::from_utf8_lossy(bytes);
        let set =
            ["a=1", "b={a}{a}", "c=it's {b} $x"].map(|own| parse_assignment(own).unwrap()).into();
        let command = ["sh", "-c", &text, "-", &text].map(Into::into).into();
        let style = "none".parse().ok();
        let overrides =
            Overrides { command, set, style, seeds: "1".parse().ok(), ..Overrides::default() };
        plan(&Request { files: &[], overrides: &overrides, here, store }).is_ok()
    });
}

#[test]
fn sizes_times_and_flags() {
    fuzz(
        &[
            "6GiB",
            "1.5 G",
            "6000",
            "1d12h",
            "90s",
            "1,2,3",
            "[42]",
            "lr=1e-4,[1,2],'a,b'",
            "n=int:2,12,2",
        ],
        |bytes| {
            let text = &String::from_utf8_lossy(bytes);
            let accepted = [
                units::parse_mib(text)
                    .is_ok_and(|mib| (1..=1 << 30).contains(&mib) || panic!("{mib} MiB")),
                units::parse_duration(text).is_ok(),
                parse_searched(text).is_ok(),
                text.parse::<Seeds>().is_ok(),
                parse_axis(text).is_ok() & parse_assignment(text).is_ok(),
            ];
            accepted.contains(&true)
        },
    );
}

/// By way of the stored form, which must give the same runs.
fn plan(request: &Request) -> Result<Plan, Problem> {
    let store = StorePaths::new(request.store)?;
    let sweep = Sweep::read(request)?;
    let plan = sweep.plan(&store)?;
    let stored: Sweep = serde_json::from_str(&serde_json::to_string(&sweep).unwrap()).unwrap();
    assert!(stored.plan(&store).unwrap().runs == plan.runs);
    Ok(plan)
}
