//! The answer that a table gives: whether its best point is really better, in data and in words.

use stoker_model::{CODE, Goal, Params, RunKey, WORKING, count};

use crate::caveat::assignments;
use crate::figures::Scale;

#[derive(Clone, Debug)]
pub struct Verdict {
    pub finding: Finding,
    pub best: Params,
    /// The rival that comes closest to it.
    pub rival: Option<Rival>,
    pub rivals: usize,
    pub(crate) own_setting: Option<OwnSetting>,
    /// A point that is no rival, since it has lost a seed.
    pub(crate) lost: Option<Params>,
    /// What the best point can be expected to give on new seeds.
    pub fair_value: Option<f64>,
    /// How the code of the two differs, where versions are compared. Only a store can tell.
    pub changes: Option<String>,
    /// The verdict on each data set, if there are several.
    pub(crate) parts: Vec<(String, Verdict)>,
    pub(crate) goal: Goal,
    pub(crate) mean: f64,
}

#[derive(Clone, Debug)]
pub struct Rival {
    pub params: Params,
    /// A finished run of the best point, and one of the rival.
    pub runs: [RunKey; 2],
    /// How much better the best point is, with the interval that has decided.
    pub lead: f64,
    pub interval: Option<[f64; 2]>,
}

/// How the best point of a search compares with what the trainer would do by itself.
#[derive(Clone, Debug)]
pub(crate) struct OwnSetting {
    pub lead: f64,
    pub is_clear: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Finding {
    Better,
    /// The rest are the reasons why it is unclear.
    WithinNoise,
    FewSeeds,
    EqualSeeds,
    NotDone(usize),
    RerunFailed,
    SharedGpu,
    OtherFolds,
    NoRival,
    /// No point wins on every data set.
    NotOnAllData,
}

impl Verdict {
    /// `better` or `unclear`, which programs rely on.
    pub fn word(&self) -> &'static str {
        if self.finding == Finding::Better { "better" } else { "unclear" }
    }

    /// The whole answer in one line. Of the user's changes it may also say `worse`.
    pub fn line(&self) -> String {
        let is_worse = self.finding == Finding::Better && self.sign_of_changes() == Some(-1.0);
        format!("{}: {}", if is_worse { "worse" } else { self.word() }, self.reason())
    }

    /// What the runs show, or why they show nothing.
    pub fn reason(&self) -> String {
        if !self.parts.is_empty() {
            let parts = self.parts.iter().map(|(name, own)| format!("on {name}, {}", own.reason()));
            return Vec::from_iter(parts).join("; ");
        }
        let (best, metric) = (assignments(&self.best), &self.goal.metric);
        let changes = self.changes.as_ref().map(|own| format!(" ({own})")).unwrap_or_default();
        let Some(Rival { params, lead, interval, .. }) = &self.rival else {
            return match (self.finding, &self.lost) {
                (Finding::NotDone(runs), _) => not_done(runs),
                (_, Some(lost)) => format!(
                    "a run of {} has failed, or has no number for {metric}",
                    assignments(lost)
                ),
                _ => format!("{best} has no rival with a rank").trim_start().into(),
            };
        };
        let (rival, size) = (assignments(params), self.spell(lead.abs()));
        let leads = format!("{best} leads {rival} by {size} in {metric}");
        match (self.finding, interval, self.sign_of_changes()) {
            (Finding::Better, _, Some(sign)) => {
                let verb = if self.goal.orient(sign) > 0.0 { "lower" } else { "raise" };
                format!("your changes {verb} {metric} by {size}{changes}")
            }
            (Finding::Better, ..) if self.rivals > 1 => format!(
                "{best} beats {} rivals, and the closest, {rival}, by {size} in {metric}",
                if self.rivals == 2 { "both".into() } else { format!("all {}", self.rivals) }
            ),
            (Finding::Better, ..) => format!("{best} beats {rival} by {size} in {metric}{changes}"),
            (Finding::WithinNoise, _, Some(_)) | (Finding::EqualSeeds, _, Some(_))
                if *lead == 0.0 =>
            {
                format!("your changes leave {metric} as it is{changes}")
            }
            (Finding::WithinNoise, Some([low, high]), sign) => {
                let [gain, loss] = if sign == Some(-1.0) { [-low, *high] } else { [*high, -low] };
                let subject = match sign {
                    Some(_) => format!("with your changes{changes}, {metric} may be"),
                    None => format!("against {rival}, the {metric} of {best} may be"),
                };
                let [gain, loss] = [gain, loss].map(|own| self.spell(own.max(0.0)));
                format!("{subject} up to {gain} better, or up to {loss} worse")
            }
            (Finding::NotDone(runs), ..) => not_done(runs),
            (Finding::RerunFailed, ..) => {
                "a rerun has failed, so some numbers are from before it".into()
            }
            (Finding::SharedGpu, ..) => {
                format!("{leads}, but runs have slowed each other on a GPU")
            }
            (Finding::OtherFolds, ..) => {
                format!("{leads}, but not all settings have the same folds")
            }
            (Finding::EqualSeeds, ..) => {
                format!("{leads}, but all seeds give the same number, so the noise is unknown")
            }
            _ => format!(
                "{leads}, but the seeds are too few to rule out luck; `--seeds auto` adds more"
            ),
        }
    }

    pub fn against_own_setting(&self) -> Option<String> {
        let OwnSetting { lead, is_clear } = self.own_setting.as_ref()?;
        let has_few_seeds = self.finding == Finding::FewSeeds;
        let advice = if has_few_seeds { "; `--seeds auto` finds out" } else { "" };
        let (size, metric) = (self.spell(*lead), &self.goal.metric);
        Some(match (*lead > 0.0, is_clear) {
            (false, _) => "the search has found nothing better than your own setting".into(),
            (true, true) => format!("the best point beats your own setting by {size} in {metric}"),
            (true, false) => format!(
                "the best point leads your own setting by {size} in {metric}, which may be luck{advice}"
            ),
        })
    }

    /// The fair value, if it reads worse than the best point's mean.
    pub fn fair_figure(&self) -> Option<String> {
        let is_worse = |fair: &f64| self.goal.orient(*fair) > self.goal.orient(self.mean);
        Some(self.spell(self.fair_value.filter(is_worse)?))
            .filter(|fair| *fair != self.spell(self.mean))
    }

    /// Among two points the luck is small, and the interval of their difference allows for it.
    pub fn expectation(&self) -> Option<String> {
        let fair = self.fair_figure().filter(|_| self.rivals > 1)?;
        let (best, metric) = (assignments(&self.best), &self.goal.metric);
        Some(format!(
            "on new seeds, expect {metric} {fair} of {best}; its mean has the luck that chose it"
        ))
    }

    /// 1 if the best point is the working tree and its one rival is another version, and -1 if they
    /// are the other way round.
    fn sign_of_changes(&self) -> Option<f64> {
        let is_working =
            |params: &Params| params.get(CODE).is_some_and(|own| own.text() == WORKING);
        let rival =
            &self.rival.as_ref().filter(|_| self.rivals == 1 && self.best.len() == 1)?.params;
        [(&self.best, 1.0), (rival, -1.0)]
            .into_iter()
            .find(|(own, _)| is_working(own))
            .map(|own| own.1)
    }

    fn spell(&self, value: f64) -> String {
        Scale::of([self.mean].into_iter(), None).spell(value)
    }
}

fn not_done(runs: usize) -> String {
    format!("it waits for {}", count(runs, "run"))
}
