//! Putting values into a shell script so that they stay text.
//!
//! A value with any special character is assigned to a variable before the script, which then only
//! names that variable. Unlike quoting in place, this cannot run the value even where the script's
//! own quoting is misjudged, as in a here-document.

use stoker_model::Problem;
use stoker_model::placeholder::{self, Piece};

use crate::scope::Scope;
use crate::shell::{self, Quoting, Scanner};
use crate::style;

pub fn fill(template: &str, appended: &[String], scope: &mut Scope) -> Result<String, Problem> {
    let mut script = Script::default();
    for piece in placeholder::pieces(template) {
        match piece {
            Piece::Text(text) => script.push_code(text),
            Piece::Name(name) => {
                for (index, word) in style::words(&scope.lookup(name)?).iter().enumerate() {
                    script.push_code(if index == 0 { "" } else { " " });
                    script.push_value(word);
                }
            }
        }
    }
    for word in appended {
        script.push_code(" ");
        script.push_value(word);
    }
    Ok(script.assignments + &script.body)
}

#[derive(Default)]
struct Script {
    assignments: String,
    variables: usize,
    body: String,
    scanner: Scanner,
}

impl Script {
    fn push_code(&mut self, code: &str) {
        code.chars().for_each(|c| _ = self.scanner.step(c));
        self.body.push_str(code);
    }

    fn push_value(&mut self, value: &str) {
        if shell::is_plain(value) {
            return self.push_code(value);
        }
        self.variables += 1;
        let name = format!("stoker_{}", self.variables);
        self.assignments += &format!("{name}={}; ", crate::shell::single_quoted(value));
        self.push_code(&match self.scanner.quoting() {
            Quoting::Bare | Quoting::Comment => format!("\"${{{name}}}\""),
            Quoting::Double => format!("${{{name}}}"),
            Quoting::Single => format!("'\"${{{name}}}\"'"),
        });
    }
}
