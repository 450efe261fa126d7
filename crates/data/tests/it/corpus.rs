//! Files to a file of tokens.

use std::fs;

use proptest::prelude::*;
use proptest::strategy::ValueTree;
use serde_json::json;
use stoker_data::corpus::Corpus;
use stoker_data::text::END_OF_TEXT;

use crate::tokens::{expected, texts};

fn tokenize(
    files: &[(&str, &[u8])],
    field: Option<&str>,
    threads: usize,
) -> Result<Vec<u16>, String> {
    let folder = tempfile::tempdir().unwrap();
    let output = folder.path().join("out.bin");
    fs::write(&output, "old").unwrap();
    let write = |(name, bytes): &(&str, &[u8])| {
        fs::write(folder.path().join(name), bytes).unwrap();
        folder.path().join(name)
    };
    let paths: Vec<_> = files.iter().map(write).collect();
    let result = Corpus { files: &paths, field, threads }.tokenize(&output, |_| ());
    assert_eq!(fs::read_dir(&folder).unwrap().count(), files.len() + 1, "no draft is left");
    let written = fs::read(output).unwrap();
    match result {
        Ok(totals) => {
            assert_eq!(totals.tokens * 2, written.len() as u64);
            Ok(written.as_chunks().0.iter().map(|&pair| u16::from_le_bytes(pair)).collect())
        }
        Err(error) => {
            assert_eq!(written, b"old");
            let told = format!("{error} | {}", error.hint());
            Err(told.replace(&format!("{}/", folder.path().display()), ""))
        }
    }
}

fn documents(texts: &[&str]) -> Vec<u16> {
    texts.iter().flat_map(|text| expected(text).into_iter().chain([END_OF_TEXT])).collect()
}

#[test]
fn blocks_change_no_token_and_keep_the_order() {
    let mut runner = proptest::test_runner::TestRunner::deterministic();
    let mut draw = || texts(200).new_tree(&mut runner).unwrap().current().replace('\r', "");
    let records: Vec<String> = (0..1500).map(|_| draw()).collect();
    let lines: String = records.iter().map(|text| format!("{}\n", json!({"text": text}))).collect();
    let book = records.concat();
    let unspaced = records.concat().replace(' ', "");
    let files =
        [("a.txt", book.as_bytes()), ("b.jsonl", lines.as_bytes()), ("c", unspaced.as_bytes())];
    let all: Vec<&str> =
        [&book].into_iter().chain(&records).chain([&unspaced]).map(|text| &text[..]).collect();
    let wanted = documents(&all);
    // The more threads, the smaller the blocks.
    for threads in [1, 500] {
        assert!(tokenize(&files, None, threads).unwrap() == wanted);
    }
}

#[test]
fn files_as_people_save_them() {
    let wide = |text: &str| text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
    for (name, text, wanted) in [
        ("a.txt", "one\ntwo é\n", documents(&["one\ntwo é\n"])),
        (
            "a.JSONL",
            "{\"text\": \"one\"}\n\n{\"n\": [1], \"text\": \"é\\n\"}",
            documents(&["one", "é\n"]),
        ),
    ] {
        let marked = format!("\u{feff}{text}");
        let windows = text.replace('\n', "\r\n");
        for bytes in [text.into(), wide(&marked), marked.into(), windows.into()] {
            assert_eq!(tokenize(&[(name, &bytes)], None, 2).unwrap(), wanted);
        }
        let error = tokenize(&[(name, &wide(&text.replace('é', "e")))], None, 2).unwrap_err();
        assert!(error.starts_with(&format!("{name}:1: this is not UTF-8 text")), "{error}");
    }
    assert_eq!(tokenize(&[("empty.txt", b""), ("b.jsonl", b"")], None, 2).unwrap(), [END_OF_TEXT]);
}

#[test]
fn what_python_writes_beyond_json() {
    let line = br#"{"x": NaN, "y": -Infinity, "body": "NaN \\ud800 \ud800 \ud83d\ude00 \"\udc00"}"#;
    let wanted = documents(&["NaN \\ud800 \u{fffd} 😀 \"\u{fffd}"]);
    assert_eq!(tokenize(&[("data", line)], Some("body"), 1).unwrap(), wanted);
}

#[test]
fn the_first_bad_record_is_named_and_the_old_output_stays() {
    let good = "{\"text\": \"fine\"}\n".repeat(100_000);
    for (bad, told) in [
        (
            &b"{\"body\": \"x\", \"n\": 1}"[..],
            "this record has no `text` | choose with --field from: body",
        ),
        (b"{\"text\": null}", "`text` is not a string"),
        (b"{\"text\": \"cut", "this is not a JSON object: EOF while parsing a string at column 13"),
        (b"{\"text\": \"a\"} {\"text\": \"b\"}", "this is not a JSON object: trailing characters"),
        (b"[{\"text\": \"a\"}]", "this is a JSON array"),
        (b"{\"text\": \"caf\xe9\"}", "this is not UTF-8 text"),
    ] {
        let bytes = [good.as_bytes(), bad, b"\n", good.as_bytes(), b"oops"].concat();
        let error = tokenize(&[("a.txt", b"fine"), ("b.jsonl", &bytes)], None, 4).unwrap_err();
        assert!(error.starts_with(&format!("b.jsonl:100001: {told}")), "{error}");
    }
}

#[test]
fn what_is_no_text_is_named() {
    let error = tokenize(&[("a.jsonl.gz", b"\x1f\x8b\x08\0")], None, 1).unwrap_err();
    assert!(error.contains("a gzip file, not text"), "{error}");
    let error = tokenize(&[("a.txt", &vec![b'a'; 9 << 20])], None, 1).unwrap_err();
    assert!(error.contains("limit of 4 MiB"), "{error}");
}
