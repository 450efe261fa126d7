//! One launch's sweep, with all that it needs to answer from the results so far.

use std::time::Duration;

use stoker_backend::Result;
use stoker_launcher::Reply;
use stoker_model::{LaunchKey, Plan, RunKey, Unmade};
use stoker_plan::{Digests, Sweep};
use stoker_query::{StudyReader, stored_sweep};
use stoker_store::{Layout, Store};

use super::answer::{Answer, SearchState};
use super::follow_up::follow_up;
use super::judge::Judge;
use super::search::SearchDriver;
use super::seeds::SeedDriver;
use crate::later_code::LaterCode;

pub struct RunMaker {
    /// A connection serves one thread at a time, so this is not the loop's.
    store: Store,
    launch: LaunchKey,
    sweep: Sweep,
    digests: Digests,
    studies: Vec<(StudyReader, SearchDriver, SeedDriver)>,
    judge: Judge,
}

/// What one look at the results has found.
#[derive(Default)]
pub struct Turn {
    /// The runs whose folders now have the request to stop.
    pub losing: Vec<RunKey>,
    /// The stopped runs that should go on, and the follow-ups that must wait for those.
    pub revived: Vec<RunKey>,
    pub put_off: Vec<Unmade>,
    /// Each answer comes with one of the unmade runs that it is about.
    pub answers: Vec<(Unmade, Answer)>,
    /// The age of the youngest running run that may be stopped.
    pub youngest: Option<Duration>,
}

impl RunMaker {
    pub fn new(layout: &Layout, launch: LaunchKey) -> Result<Self> {
        let store = Store::reopen(layout)?;
        let sweep = stored_sweep(&store, launch)?;
        let follow = |study| {
            Ok((
                StudyReader::new(&store, &sweep, study)?,
                SearchDriver::default(),
                SeedDriver::default(),
            ))
        };
        let studies = store.studies(launch)?.into_iter().map(follow).collect::<Result<_>>()?;
        Ok(Self {
            store,
            launch,
            sweep,
            digests: Digests::default(),
            studies,
            judge: Judge::default(),
        })
    }

    pub fn studies(&self) -> impl Iterator<Item = &StudyReader> {
        self.studies.iter().map(|(reader, ..)| reader)
    }

    /// Judges all running runs, and answers the questions, each of which is about one experiment.
    pub fn turn(&mut self, questions: Vec<Vec<Unmade>>) -> Result<Turn> {
        let Self { store, launch, sweep, digests, studies, judge } = self;
        // Before the runs are read, since a follow-up leaves the store as its runs enter.
        let unmade = if questions.is_empty() { Vec::new() } else { store.unmade_by(*launch)? };
        let mut turn = Turn::default();
        for (reader, driver, _) in
            studies.iter_mut().filter(|(own, ..)| own.design.recipe().is_studied)
        {
            if reader.refresh(store, driver.take_proposed(store)?)? {
                turn.revived.extend(judge.revivals(store, reader)?);
            }
        }
        (turn.losing, turn.youngest) =
            judge.judge_all(store, studies.iter().map(|(reader, ..)| reader))?;
        for asked in questions {
            let example = asked[0].clone();
            let leads_here = |other: &Unmade| {
                other.source() != example.source()
                    && other.experiments().any(|name| *name == *example.experiment)
            };
            let study =
                studies.iter_mut().find(|(reader, ..)| reader.study.position == example.position);
            let answer = match study.filter(|_| example.is_search()) {
                // The runs that go on may change every answer.
                Some(_) if !turn.revived.is_empty() => Answer::empty(Reply::AskAgain),
                None if !turn.revived.is_empty() => {
                    turn.put_off.extend(asked);
                    Answer::empty(Reply::Wait)
                }
                Some((reader, search, seeds)) => {
                    let searched = (reader.design.search.is_some())
                        .then(|| search.answer(&example, reader, sweep, store, digests));
                    let answer = match searched {
                        Some(answer) if answer.reply != Reply::Done => answer,
                        // It may yet get points, or runs to start from.
                        answer if unmade.iter().any(leads_here) => Answer {
                            reply: Reply::Wait,
                            ..answer.unwrap_or(Answer::empty(Reply::Wait))
                        },
                        Some(answer) if reader.design.auto_seeds.is_none() => answer,
                        _ => seeds.answer(store, (*launch, &example), reader, sweep, digests)?,
                    };
                    unless_replaced(store, (*launch, &example), reader, answer)?
                }
                None => follow_up(store, sweep, asked, digests)?,
            };
            turn.answers.push((example, answer));
        }
        Ok(turn)
    }
}

/// Ends a search, or `seeds: auto`, whose results those of newer code have begun to replace.
fn unless_replaced(
    store: &Store,
    (launch, asked): (LaunchKey, &Unmade),
    reader: &StudyReader,
    answer: Answer,
) -> Result<Answer> {
    let proposed = answer.plans.first().map_or(&[][..], |(_, plan)| &plan.runs);
    if answer.reply == Reply::Done
        || !LaterCode::since(store, launch)?.has_replaced(store, reader, proposed)?
    {
        return Ok(answer);
    }
    let note = format!("`{}` makes no further runs, since some have newer code", asked.experiment);
    let search = answer.search.map(|own| SearchState { note: Some(note), ..own });
    let plans = vec![(asked.clone(), Plan::default())];
    Ok(Answer { plans, search, ..Answer::empty(Reply::Done) })
}
