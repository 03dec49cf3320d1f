//! One workload, with the manager killed after each of its steps in turn.

use super::*;
use creel_wire::allocate::Grant;
use std::collections::BTreeMap;

const TASKS: usize = 7;
/// The limited queue's maximum, in tasks.
const LIMIT: usize = 2;

/// A master that runs its tasks once each, and asks again for any container that came to nothing.
#[derive(Default)]
struct Job {
    /// The attempt that `asked` counts for.
    attempt: u16,
    asked: usize,
    /// Every grant, with its age in steps if it was started.
    seen: BTreeMap<ContainerNumber, (Grant, Option<u32>)>,
    has_unregistered: bool,
}

impl Job {
    fn step(&mut self, app: u32, world: &mut World) {
        let Some(master) = world.masters.get_mut(&app) else { return };
        if std::mem::replace(&mut self.attempt, master.session.token().attempt) != self.attempt {
            assert_eq!(self.asked, 0, "a master that ran was replaced");
        }
        let done = master.ended.iter().filter(|&&cause| cause == Cause::Exited).count();
        let lacking = TASKS + (master.ended.len() - done) - self.asked;
        if lacking > 0 {
            master.session.ask(tasks(lacking as u32));
            self.asked += lacking;
        }
        if done == TASKS && !std::mem::replace(&mut self.has_unregistered, true) {
            master.session.unregister(0, "done".into());
        }
        for grant in master.held.clone() {
            let (known, age) = self.seen.entry(grant.container_number()).or_insert((grant, None));
            assert_eq!(known.proof, grant.proof, "a container's number came twice");

            match age {
                None if world.is_startable(app, &grant) => world.launch(app, &grant),
                None => continue,
                Some(3) => world.exit(app, &grant, 0),
                Some(_) => {}
            }
            *age = Some(age.unwrap_or(0) + 1);
        }
        if matches!(world.master(app).notices.pop(), Some(SessionEvent::Ended(Ok(())))) {
            let own = world
                .outside
                .containers
                .iter()
                .find(|(id, (_, held))| id.app.number == app && held.exit.is_none());
            if let Some((&id, &(node, _))) = own {
                let exit = creel_wire::Exit { cause: Cause::Exited, code: 0, note: String::new() };
                world.report_end(node, id, exit);
            }
        }
    }
}

fn assert_within_limits(world: &World) {
    let live = || world.outside.containers.values().filter(|(_, held)| held.exit.is_none());
    let tasks = || live().filter(|(_, held)| held.size == TASK);
    for node in world.outside.agents.keys() {
        assert!(tasks().filter(|(on, _)| on == node).count() <= 4, "{node:?} is overbooked");
    }
    let is_limited =
        |number| world.central.apps.table.get(&number).is_some_and(|app| app.nonce == 3);
    assert!(tasks().filter(|(_, held)| is_limited(held.container.app.number)).count() <= LIMIT);
}

/// Returns whether the crash came before the end. Each node and the masters return after a delay.
fn run(world: &mut World, crash_at: usize, delays: [usize; 3]) -> bool {
    (0..2).for_each(|number| world.join(node(&format!("n{number}"))));
    let small = Size::new(32, 0);
    let submits = [with_master(small, to("free")), to("free"), with_master(small, to("limited"))];
    let (mut jobs, mut unanswered) = (BTreeMap::<u32, Job>::new(), BTreeMap::new());
    let mut unsent = Vec::from_iter((1..).zip(submits).map(|(nonce, s)| Submit { nonce, ..s }));
    for step in 0..500 {
        if let Some(submit) = unsent.pop() {
            let submitted = world.central.submit(&user(ANN), submit.clone(), world.now).unwrap();
            unanswered.insert(submitted.app.number, (submit, submitted));
        }
        let is_stored =
            |app: &u32, _: &mut _| world.central.is_durable(world.central.app_round(*app));
        for (app, (_, submitted)) in Vec::from_iter(unanswered.extract_if(.., is_stored)) {
            assert!(jobs.insert(app, Job::default()).is_none(), "a number came twice");
            submitted.credentials.into_iter().for_each(|credentials| world.connect(credentials));
        }
        jobs.iter_mut().for_each(|(&app, job)| job.step(app, world));
        world.turn();
        world.now.uptime += Duration::from_millis(1);
        assert_within_limits(world);

        if step == crash_at {
            world.crash();
            unsent.extend(std::mem::take(&mut unanswered).into_values().map(|(submit, _)| submit));
        }
        for node in (0..2).filter(|&node| step == crash_at + delays[node]) {
            world.return_node(NodeId(node as u32));
        }
        if step == crash_at + delays[2] {
            world.return_masters();
        }
        let is_back = step < crash_at || step > crash_at + 10;
        if is_back && jobs.len() == 3 && !world.central.has_unfinished_apps() {
            assert_eq!((world.central.apps.table.len(), &world.outside.killed[..]), (3, &[][..]));
            for (app, job) in jobs {
                assert_eq!(job.seen.values().filter(|(_, age)| age.is_some()).count(), TASKS);
                let AppReport { state, diagnostics, .. } = world.report(app);
                assert_eq!((state, &*diagnostics), (AppState::Succeeded, "done"));
            }
            return step > crash_at;
        }
    }
    panic!("the jobs never ended");
}

#[test]
fn every_task_runs_once_and_nothing_is_killed_wherever_the_manager_dies() {
    let mut maximum = [None; Size::RESOURCES];
    maximum[1] = Some(1000 * LIMIT as u64);
    let limited = QueueConfig { maximum: Some(Quota::Amounts(maximum)), ..queue("limited") };
    let config = with_queues([queue("free"), limited]);
    for delays in [[0, 0, 0], [0, 1, 9], [9, 5, 0], [0, 9, 3]] {
        let crashed = std::cell::Cell::new(true);
        let mut crash_at = 0;
        while crashed.replace(false) {
            eprintln!("a crash after step {crash_at}, and delays of {delays:?}");
            on_empty_clusters(config.clone(), |world| {
                crashed.set(run(world, crash_at, delays) | crashed.get())
            });
            crash_at += 1;
        }
        assert!(crash_at > 20, "the workload has only {crash_at} steps");
    }
}
