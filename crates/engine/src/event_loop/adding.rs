//! Adding runs to a launch that is under way.

use std::collections::HashSet;
use std::time::Instant;

use indexmap::IndexSet;
use stoker_backend::Result;
use stoker_launcher::{Event, Reply, Report, Update};
use stoker_model::{Hold, LaunchKey, Plan, Run, RunEvent, RunKey, StoredRun, Unmade, count};
use stoker_store::Transaction;
use stoker_version::{Outdated, reuse_results};

use super::{EventLoop, batch};
use crate::later_code::LaterCode;
use crate::making::{Answer, Turn};
use crate::overtaken::Overtaken;

impl EventLoop<'_> {
    /// Acts on the turns that the makers have done, and starts those that are due.
    pub(super) fn follow_makers(&mut self) -> Result<()> {
        for done in self.making_thread.finished() {
            let (launch, began) = (done.launch, Instant::now());
            let Turn { losing, revived, put_off, answers, .. } =
                self.schedule(launch).finish(done)?;
            self.events.extend(losing.into_iter().map(Event::Losing));
            if !revived.is_empty() {
                self.revive(launch, &revived, put_off)?;
            }
            for (asked, answer) in answers {
                self.add_answer(launch, asked, answer)?;
                self.schedule(launch).rest_after_adding(began.elapsed());
            }
        }
        for turn in
            self.makers.iter_mut().filter_map(|(&launch, schedule)| schedule.take_due(launch))
        {
            self.making_thread.start(turn);
        }
        Ok(())
    }

    /// `put_off` are follow-ups that had become due, and now wait for these runs again.
    fn revive(
        &mut self,
        launch: LaunchKey,
        keys: &[RunKey],
        mut put_off: Vec<Unmade>,
    ) -> Result<()> {
        let revived = self.store.write(|store| -> Result<_> {
            let revived = store.revive(keys, launch)?;
            add_to_request(store, launch, &revived, &mut Plan::default())?;
            Ok(store.runs_with_keys(&revived)?)
        })?;
        let runs =
            count(revived.iter().filter(|own| keys.contains(&own.key)).count(), "stopped run");
        (self.report)(Report::Note(format!(
            "going on with {runs}, since the reason to stop no longer holds"
        )));
        let follows = |own: &Unmade| revived.iter().any(|parent| own.parent == Some(parent.run.id));
        put_off.extend(self.store.unmade_by(launch)?.into_iter().filter(follows));
        self.admit_added(launch, revived.iter().map(|own| own.key).collect(), put_off)
    }

    /// All in one commit, so that a killed launcher leaves either the unmade runs or the made ones,
    /// and two launchers never both add a search's last point.
    fn add_answer(&mut self, launch: LaunchKey, asked: Unmade, answer: Answer) -> Result<()> {
        let Answer { mut plans, mut reply, warnings, search } = answer;
        warnings.into_iter().for_each(|warning| (self.report)(Report::Warning(warning)));
        let mut unmade = Vec::new();
        let keys = self.store.write(|store| -> Result<_> {
            if let Some(search) = &search
                && !store.runs_of(&asked.experiment, search.newest)?.is_empty()
            {
                (reply, plans) = (Reply::AskAgain, vec![(asked.clone(), Plan::default())]);
            }
            let mut all = Plan::default();
            for (source, plan) in plans {
                // `cancel` may have closed it meanwhile.
                if store.close_unmade(launch, &source)? {
                    all.runs.extend(plan.runs);
                    all.shared.extend(plan.shared);
                    all.optional.extend(plan.optional);
                    all.unmade.extend(plan.unmade);
                } else if source.is_search() {
                    reply = Reply::Done;
                }
            }
            if asked.is_search() && reply != Reply::Done {
                store.add_unmade(launch, &asked)?;
            }
            let adopted = search.as_ref().map_or(&[][..], |search| &search.adopted);
            let keys = add_to_request(store, launch, adopted, &mut all)?;
            unmade = all.unmade;
            Ok(keys)
        })?;
        self.admit_added(launch, keys, unmade)?;
        if let Some(search) = search {
            let is_done = reply == Reply::Done;
            if let Some(note) = search.note.filter(|_| is_done) {
                (self.report)(Report::Note(note));
            }
            let left = search.points_left.saturating_sub(usize::from(reply == Reply::AskAgain));
            self.handle_events()?;
            (self.report)(Report::PointsLeft(asked.experiment.clone(), (!is_done).then_some(left)));
        }
        self.events.push_back(Event::Answered(launch, asked.source(), reply));
        Ok(())
    }

    fn admit_added(
        &mut self,
        launch: LaunchKey,
        keys: Vec<RunKey>,
        unmade: Vec<Unmade>,
    ) -> Result<()> {
        let runs = self.store.runs_with_keys(&keys)?;
        let unended = runs.iter().filter(|own| !own.status.state().has_ended());
        let updates =
            match self.backend(launch).admit(&Vec::from_iter(unended.map(|own| &*own.run))) {
                Ok(notes) => notes.into_iter().map(Update::Note).collect(),
                Err(error) => vec![Update::Refused(error.into(), keys)],
            };
        self.events.push_back(Event::Added(launch, batch(self.store, runs, unmade)?));
        self.events.extend(updates.into_iter().map(|update| Event::Backend(launch, update)));
        Ok(())
    }
}

/// Asks for stored runs as they stand, and for a plan's runs. Returns those that the launcher must hear of.
fn add_to_request(
    store: &Transaction,
    launch: LaunchKey,
    stored: &[RunKey],
    plan: &mut Plan,
) -> Result<Vec<RunKey>> {
    let mut request = IndexSet::<RunKey>::from_iter(store.request(launch)?);
    let known = request.len();
    request.extend(stored);
    let later = LaterCode::since(store, launch)?.among(store, &plan.runs)?;
    request.extend(later.iter().map(|own| own.key));
    let mut asked_before = Vec::new();
    for run in &plan.runs {
        let found = store.find(run.id)?.filter(|(key, _)| request.contains(key));
        asked_before.extend(found.map(|(key, status)| StoredRun {
            key,
            run: run.clone().into(),
            status,
        }));
    }
    // To ask for a run a second time would queue it again, if it has failed since the first. That is
    // right only for one that the launch has adopted, and that has other code.
    let is_own = |own: &&StoredRun| later.iter().all(|other| other.key != own.key);
    let again = Overtaken::among(store, asked_before.iter().filter(is_own))?.keys();
    let asked_before = asked_before.iter().filter(|own| !again.contains(&own.key));
    let asked_before = HashSet::<_>::from_iter(asked_before.map(|own| own.run.id));
    let old = plan.runs.extract_if(.., |run| asked_before.contains(&run.id));
    plan.shared.extend(old.map(|run| (run.id, run.experiment)));
    let presets = store.presets(launch)?;
    let preset = |run: &Run| presets.get(&run.experiment).copied().unwrap_or_default();
    for run in plan.runs.iter_mut().filter(|run| !preset(run).amendment.is_empty()) {
        run.recipe = preset(run).amendment.applied_to(&run.recipe).into();
    }
    match store.launch(launch)?.options.keep_results {
        true => Outdated::among(store, &plan.runs)?.keep(store)?,
        false => plan.outdated = Outdated::of_plan(store, plan)?.ids,
    }
    let keys = store.add(plan, launch, false)?;
    reuse_results(store, launch, plan)?;
    for (_, &key) in plan.runs.iter().zip(&keys).filter(|(run, _)| preset(run).is_paused) {
        store.apply(key, RunEvent::Held(Hold::Paused))?;
    }
    request.extend(keys);
    let request = Vec::from_iter(request);
    store.set_request(launch, &request)?;
    Ok([&request[known..], &again].concat())
}
