//! How containers end, and what they have used.

use super::*;
use creel_wire::allocate::{Completion, Grant};
use creel_wire::client::NodeState;
use creel_wire::report::{Ended, Report, Started, Used};
use creel_wire::{Outcome, Usage};

impl World {
    /// Reports a container's whole life, and what its application has used on its node.
    fn run_to_end(&mut self, app: u32, grant: &Grant, (cause, code): (Cause, i32), used: u64) {
        let (app, container) = (app.into(), grant.container);
        let completion =
            Completion { container, code: code.into(), note_bytes: 0.into(), cause, reserved: 0 };
        let report = Report {
            started: &[Started { app, container }],
            used: &[Used { app, peak_bytes: used.into(), cpu_micros: used.into() }],
            ended: &[Ended { app, completion }],
            notes: &[],
        };
        self.central.on_report(grant.node_id(), &report);
        self.settle();
    }
}

#[test]
fn each_ending_and_each_microsecond_counts_once_however_often_it_is_reported() {
    on_clusters(config(), |world| {
        let app = world.submit(ANN, Submit { time_limit_ms: Some(60_000), ..to("default") });
        world.ask(app, tasks(16));
        world.start_all(app);
        let mut held = world.master(app).held.clone();
        held.sort_by_key(Grant::node_id);
        for _ in 0..2 {
            world.run_to_end(app, &held[0], (Cause::Exited, 0), 10);
            world.run_to_end(app, &held[1], (Cause::Exited, 3), 30);
            world.run_to_end(app, &held[4], (Cause::OutOfMemory, 137), 20);
        }
        assert_eq!(world.master(app).ended, [Cause::Exited, Cause::Exited, Cause::OutOfMemory]);
        world.central.remove_node(NodeId(1), NodeState::Lost);
        world.drain("n2", Some(0));
        world.pass(60 * SECOND);
        let report = world.report(app);
        assert_eq!(
            (report.state, report.usage),
            (AppState::TimedOut, Usage { peak_bytes: 30, cpu_micros: 50 })
        );
        use Outcome::*;
        let counts = [
            (Succeeded, 1),
            (Failed, 1),
            (OutOfMemory, 1),
            (Drained, 4),
            (NodeLost, 3),
            (TimedOut, 6),
        ];
        assert_eq!(report.outcomes, counts.into());
    });
}

#[test]
fn a_kill_cancels_the_master_and_the_tasks_that_had_started() {
    on_clusters(config(), |world| {
        let app = world.submit(ANN, with_master(TASK, to("default")));
        world.ask(app, tasks(2));
        world.start_all(app);
        world.ask(app, tasks(3));
        world.kill(app);
        let report = world.report(app);
        assert_eq!(
            (report.state, report.attempts[0].cause),
            (AppState::Killed, Some(Cause::Cancelled))
        );
        assert_eq!(report.outcomes, [(Outcome::Cancelled, 2)].into());
    });
}

#[test]
fn an_application_is_not_over_while_the_report_of_a_start_may_be_on_its_way() {
    on_clusters(config(), |world| {
        let app = world.submit(ANN, Submit::default());
        world.ask(app, tasks(1));
        let grant = world.master(app).held[0];
        world.outside.agents.get_mut(&grant.node_id()).unwrap().is_away = true;
        world.launch(app, &grant);
        world.kill(app);
        assert_eq!((world.report(app).state, world.outside.killed.len()), (AppState::Finishing, 1));

        world.outside.agents.get_mut(&grant.node_id()).unwrap().is_away = false;
        world.exit(app, &grant, 143);
        world.settle();
        assert_eq!(world.report(app).state, AppState::Killed);
    });
}
