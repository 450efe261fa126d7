//! Tokens, beside tiktoken-rs.

use proptest::prelude::*;
use stoker_data::text::{self, Encoder};

pub fn expected(text: &str) -> Vec<u16> {
    let tokens = tiktoken_rs::r50k_base_singleton().encode_ordinary(text);
    tokens.into_iter().map(|token| token as u16).collect()
}

/// Mixes any character with those at which words begin and end.
pub fn texts(parts: usize) -> impl Strategy<Value = String> {
    let part = prop_oneof![
        any::<char>().prop_map(String::from),
        "'(s|t|re|ve|m|ll|d|l|S|')?",
        "[ \t\n\r\u{b}\u{1c}\u{85}\u{a0}\u{2003}\u{3000}]{1,3}",
        " ?[a-zA-Z]{1,20}",
        " ?[0-9²٣]{1,5}",
        "[а-я]{1,12}|[一-龥]{1,12}|[-=*#]{1,70}",
        (0..50_256usize).prop_map(|n| String::from_utf8_lossy(text::spelling(n).unwrap()).into()),
    ];
    prop::collection::vec(part, 0..parts).prop_map(|parts| parts.concat())
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(2000))]

    #[test]
    fn any_text_has_tiktokens_tokens_and_comes_back(text in texts(80)) {
        let tokens = text::encode(&text);
        prop_assert_eq!(&tokens, &expected(&text));
        let spelt = tokens.iter().flat_map(|&token| text::spelling(token.into()).unwrap());
        prop_assert!(spelt.eq(text.as_bytes()));

        let mut crowded = Vec::new();
        Encoder::with_cache(0).encode(&text, &mut crowded);
        prop_assert_eq!(crowded, tokens);
    }
}

#[test]
fn every_character_is_of_the_same_class() {
    // Only after a letter, a number or a space is `'s` one token, and only a space is a word alone.
    let all: Vec<char> = ('\0'..=char::MAX).collect();
    for page in all.chunks(4096) {
        let text: String = page.iter().flat_map(|&c| [c, '\'', 's', ' ', c, '1']).collect();
        assert!(text::encode(&text) == expected(&text), "from {:?}", page[0]);
    }
}

#[test]
fn every_token_forms() {
    let spellings = (0..text::END_OF_TEXT.into()).map(|token| text::spelling(token).unwrap());
    let text = spellings.map(String::from_utf8_lossy).collect::<Vec<_>>().join("\n");
    assert!(text::encode(&text) == expected(&text));
    assert_eq!(text::spelling(50_256), Some(&b"<|endoftext|>"[..]));
    assert_eq!(text::spelling(50_257), None);
}

#[test]
fn words_of_100_kb() {
    let mixed: String =
        (0..100_000u64).map(|n| b"etaoinsh"[(n * n % 8191 % 8) as usize] as char).collect();
    for word in ["a", "-", " ", "\n", "7", "字", "ÃÂ"]
        .map(|unit| unit.repeat(100_000))
        .iter()
        .chain([&mixed])
    {
        assert!(text::encode(word) == expected(word), "{word:.8}");
    }
}

#[test]
fn a_batch_keeps_its_order() {
    let texts: Vec<String> = (0..300).map(|n| format!("text {n} ").repeat(n)).collect();
    assert!(text::encode_batch(&texts, 4).into_iter().eq(texts.iter().map(|text| expected(text))));
}
