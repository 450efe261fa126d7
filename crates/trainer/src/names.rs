//! Comparing names as people vary them.

use heck::ToSnakeCase;
use stoker_model::is_among;

/// Whether two names differ only as `learning_rate`, `learning-rate` and `LearningRate` do.
pub fn is_alike(one: &str, other: &str) -> bool {
    let letters = |byte: &u8| !matches!(byte, b'_' | b'-');
    let [one, other] =
        [one, other].map(|name| name.bytes().filter(letters).map(|byte| byte.to_ascii_lowercase()));
    one.eq(other)
}

/// Whether one of the words of which a name is made is in such a list.
pub fn has_word(name: &str, list: &str) -> bool {
    name.to_snake_case().split('_').any(|word| is_among(word, list))
}
