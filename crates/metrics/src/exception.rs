//! Finding the Python exception that ended a run in its output.

use std::sync::LazyLock;

use regex::Regex;

const TRACEBACK: &str = "Traceback (most recent call last):";
/// Room for the rest of its message, and for what libraries print on the way out. An exception that
/// is further back was survived.
const MOST_LINES_AFTER: usize = 20;
/// torchrun's own, which says only that a rank has failed.
const CHILD_FAILED: &str = "torch.distributed.elastic.multiprocessing.errors.ChildFailedError";

static RANK_PREFIX: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^\[rank[0-9]+\]: ?").expect("a valid pattern"));
static EXCEPTION: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?-u)^(\w+\.)*_?[A-Z]\w*(:|$)").expect("a valid pattern"));

/// The exception's first line, such as `KeyError: 'lr'`.
pub(crate) fn fatal(tail: &str) -> Option<&str> {
    let mut lines: Vec<&str> = tail.lines().map(|line| without_rank(line).trim_end()).collect();
    lines.retain(|line| !line.is_empty());
    let raised_at = |header: usize| {
        (header + 1..lines.len())
            .find(|&at| !lines[at].starts_with(' '))
            .filter(|&at| EXCEPTION.is_match(lines[at]))
    };
    let headers = (0..lines.len()).rev().filter(|&at| lines[at].ends_with(TRACEBACK));
    let mut raised = headers.filter_map(raised_at);
    let last = raised.next()?;
    let at = if lines[last].starts_with(CHILD_FAILED) {
        raised.next().unwrap_or(last)
    } else {
        Some(last).filter(|last| lines.len() - 1 - last <= MOST_LINES_AFTER)?
    };
    Some(lines[at])
}

fn without_rank(line: &str) -> &str {
    &line[RANK_PREFIX.find(line).map_or(0, |prefix| prefix.end())..]
}

#[cfg(test)]
mod tests {
    use super::*;

    fn traceback(exception: &str) -> String {
        format!("{TRACEBACK}\n  File \"t.py\", line 1, in <module>\n    main()\n{exception}\n")
    }

    #[test]
    fn the_first_line_of_the_last_exception_is_found_under_what_follows_it() {
        let cuda = traceback("RuntimeError: CUDA error: an assert\nFor debugging, set a variable.");
        assert_eq!(fatal(&cuda), Some("RuntimeError: CUDA error: an assert"));
        assert_eq!(fatal(&cuda.replace('\n', "  \n")), fatal(&cuda));
        let ranked: String = cuda.lines().map(|line| format!("[rank1]: {line}\n")).collect();
        let ranked = ranked + "[rank1]:[W] Warning: the process group was not destroyed";
        assert_eq!(fatal(&ranked), Some("RuntimeError: CUDA error: an assert"));
        let chained = traceback("KeyError: 1") + "\nDuring handling:\n\n" + &traceback("a.b.Stop");
        assert_eq!(fatal(&chained), Some("a.b.Stop"));
    }

    #[test]
    fn torchruns_report_gives_way_to_the_ranks_own_exception() {
        let report = traceback(&format!("{CHILD_FAILED}: \n{}", "====\n".repeat(40)));
        assert_eq!(fatal(&(traceback("KeyError: 1") + &report)), Some("KeyError: 1"));
        assert!(fatal(&report).is_some_and(|line| line.starts_with(CHILD_FAILED)));
    }

    #[test]
    fn a_survived_or_torn_traceback_is_no_cause() {
        assert_eq!(fatal(&(traceback("KeyError: 1") + &"step\n".repeat(21))), None);
        assert_eq!(fatal(&traceback("step 3 loss 0.5")), None);
        assert_eq!(fatal(&traceback("")), None);
        assert_eq!(fatal("Error: no data"), None);
    }
}
