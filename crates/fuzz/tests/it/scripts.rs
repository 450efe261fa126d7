use stoker_command::marking_failures;
use stoker_fuzz::fuzz;
use stoker_secrets::Masker;
use stoker_version::without_comments;

#[test]
fn shell_steps() {
    let samples = [
        "A=$(a | b) t 2>&1 'x;' | tee log && u &> o # é",
        "for i in 1 2; do (t &) || { u; }; done | cat\nif ! [[ a && b ]]; then t; fi; wait",
    ];
    fuzz(&samples, |bytes| marking_failures(&String::from_utf8_lossy(bytes), "mark").is_some());
}

#[test]
fn secrets() {
    let samples = [
        "é api_key: str = r\"madeup\"",
        "https://a:madeup@b/",
        "hf_madeupmadeupmadeupmadeup",
        "--password madeup",
    ];
    fuzz(&samples, |bytes| {
        let text = String::from_utf8_lossy(bytes);
        let in_code =
            stoker_secrets::find(&text, stoker_secrets::Syntax::Code, stoker_secrets::Kind::Other);
        stoker_secrets::mask(&text, &in_code) != text || Masker::default().text(&text) != text
    });
}

#[test]
fn comments() {
    let samples =
        ["a = '#' # é\nb = \"\"\"\n# c\n\"\"\" \\\n", "# a\nb: |\n  # c\ncat <<E # d\n${#e}\nE\n"];
    fuzz(&samples, |bytes| {
        let text = String::from_utf8_lossy(bytes);
        let stripped =
            ["a.py", "a.sh", "a.yaml", "a.toml"].map(|name| without_comments(name, &text).unwrap());
        // Whatever it takes for a comment, it may not lose the code before the first.
        let code = text.split('#').next().unwrap().split_whitespace().collect::<String>();
        assert!(
            stripped
                .iter()
                .all(|own| own.split_whitespace().collect::<String>().starts_with(&code))
        );
        stripped[0].matches('#').count() < text.matches('#').count()
    });
}
