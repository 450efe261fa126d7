//! A project that has changed since it was frozen.

use crate::project::Project;

/// Runs `setup` in a new project, freezes that, and runs `change`. Returns what `script` then
/// prints as a frozen run, and what `after` prints as any other process.
fn frozen(setup: &str, change: &str, script: &str, after: &str) -> (String, String) {
    let project = Project::new("my project", setup).frozen();
    project.shell(change);
    (project.run('a', script), project.shell(after))
}

#[test]
fn every_way_to_a_source_gives_its_copy() {
    let (seen, now) = frozen(
        "mkdir lib; echo old > lib/a; ln -s lib/a link; ln -s lib alias",
        "echo new > lib/a; ln -s \"$PWD\" ../door; rm alias; ln -sf /etc/passwd link",
        "cat lib/a link alias/a ./lib/../lib//a \"$PWD/lib/a\" ../door/lib/a; cd lib; cat < a; sed -n p a; tar c a | tar xO",
        "cat lib/a",
    );
    assert_eq!((seen, now), ("old\n".repeat(9), "new\n".into()));
}

#[test]
fn deleted_folders_are_listed_walked_and_entered() {
    let (seen, now) = frozen(
        "mkdir -p a/b; echo 1 > a/b/x; echo 2 > y",
        "rm -r a y; touch data",
        "echo *; find a | sort; cp -a a copy; realpath a/b/x; cd a/b; cat x ../../y; echo out > o; ls",
        "cat copy/b/x a/b/o; ls a/b",
    );
    assert_eq!(seen, "a data y\na\na/b\na/b/x\nPROJECT/a/b/x\n1\n2\no\nx\n");
    assert_eq!(now, "1\nout\no\n");
}

#[test]
fn a_run_reads_back_what_it_has_written_and_never_changes_a_copy() {
    let (seen, now) = frozen(
        "for name in a b c d; do echo old > $name; done",
        "",
        "echo 1 > a; echo 2 > t; mv t b; rm c; echo 3 >> d; cat a b d; ls; echo 4 > made.py; cat made.py",
        "cat a .store/tree/files/*",
    );
    assert_eq!(seen, "1\n2\nold\n3\na\nb\nd\n4\n");
    assert_eq!(now, "1\nold\nold\nold\nold\n");
}

#[test]
fn a_deleted_script_starts_under_its_own_name_and_children_stay_frozen() {
    let (seen, _) = frozen(
        "printf '#!/bin/sh -e\\necho $0 $1; cat a\\n' > go; chmod +x go; echo old > a",
        "rm go; echo new > a",
        "./go 1; env -i ./go 2; LD_PRELOAD=libm.so.6 cat a; echo ./go | xargs env
         python3 -c 'import os; os.environ[\"LD_PRELOAD\"] = \"libm.so.6\"; os.system(\"cat a\")'",
        "",
    );
    assert_eq!(seen, "./go 1\nold\n./go 2\nold\nold\n./go\nold\nold\n");
}

#[test]
fn python_finds_neither_newer_modules_nor_their_bytecode() {
    let python = "env -u PYTHONDONTWRITEBYTECODE -u PYTHONPYCACHEPREFIX python3";
    let (seen, now) = frozen(
        "echo 'X = 1' | tee net.py > util.py; touch -d 2020-01-01 net.py",
        &format!(
            "echo 'X = 2' > net.py; touch -d 2020-01-01 net.py; {python} -c 'import net'
             mkdir util; echo 'X = 2' > util/__init__.py; touch plugin.py"
        ),
        &format!(
            "{python} -c 'import glob, net, util; print(net.X, util.X, sorted(glob.glob(\"*.py\")), net.__file__)'"
        ),
        &format!("{python} -c 'import net; print(net.X)'"),
    );
    assert_eq!((&*seen, &*now), ("1 1 ['net.py', 'util.py'] PROJECT/net.py\n", "2\n"));
}

#[test]
fn bytecode_in_a_tree_of_its_own_is_not_shared_between_versions() {
    for prefix in ["$PWD/../bytecode", "$PWD/.bytecode", "bytecode"] {
        let import = format!(
            "env -u PYTHONDONTWRITEBYTECODE PYTHONPYCACHEPREFIX=\"{prefix}\" python3 -c 'import net; print(net.X)'"
        );
        let (seen, now) = frozen(
            "echo 'X = 1' > net.py; touch -d 2020-01-01 net.py",
            &format!("echo 'X = 2' > net.py; touch -d 2020-01-01 net.py; {import}"),
            &import,
            &import,
        );
        assert_eq!((&*seen, &*now), ("1\n", "2\n"), "{prefix}");
    }
}

#[test]
fn renaming_deleting_and_making_executable_work_as_without_it() {
    let (seen, _) = frozen(
        "mkdir -p results out/plots; echo old > results/best; touch out/plots/keep; echo 'echo step' > step",
        "rm -r out/plots; echo 'echo edited' > step",
        "mkdir new; echo new > new/best; mv results old; mv -T new results; cat results/best
         rm -r out; chmod +x step; ./step",
        "",
    );
    assert_eq!(seen, "new\nstep\n");
}

#[test]
fn a_working_folder_that_is_deleted_and_a_small_stack_do_no_harm() {
    let thread = "import os, ctypes; c = ctypes.CDLL(None); a = ctypes.create_string_buffer(128); t = ctypes.c_ulong()
c.pthread_attr_init(a); assert c.pthread_attr_setstacksize(a, ctypes.c_size_t(16384)) == 0; p = ctypes.c_char_p(b\"../exp/a\")
c.pthread_create(ctypes.byref(t), a, c.opendir, p); c.pthread_join(t, None)";
    let (seen, _) = frozen(
        "mkdir exp; echo old > exp/a",
        "rm exp/a",
        &format!("python3 -c '{thread}'; cd exp; STOKER_JOURNAL= rmdir ../exp; cat a"),
        "",
    );
    assert_eq!(seen, "old\n");
}
