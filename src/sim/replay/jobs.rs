//! A job's life: submitted, held by running limits, asking for its tasks, and ended.

use super::{Event, Replay, micros};
use crate::sim::meter::{MemberId, Outcome};
use crate::sim::trace::Micros;
use creel_engine::{AppId, Ask, Why};
use creel_manager::Groups;
use creel_manager::bounds::Limits;
use creel_manager::queues::{Person, Placed, Request, Seat};
use std::time::Duration;

pub(super) struct Live {
    pub seat: Seat,
    pub member: MemberId,
    priority: i16,
    /// Until its first container starts the count.
    pub time_limit: Option<Duration>,
    /// Once no running limit holds it.
    pub app: Option<AppId>,
    pub has_started: bool,
    pub tasks: Vec<LiveTask>,
    /// Containers yet to finish: of other tasks, and of reduces.
    pub left: [u64; 2],
}

pub(super) struct LiveTask {
    pub ask: Ask,
    /// Its containers' waits count from here.
    pub ready: Micros,
    /// The containers that the engine has yet to grant.
    pub waiting: u32,
    /// Those that have never been granted.
    pub fresh: u32,
}

impl Replay<'_> {
    pub(super) fn is_live(&self, job: u32) -> bool {
        self.jobs[job as usize].is_some()
    }

    pub(super) fn live(&mut self, job: u32) -> &mut Live {
        self.jobs[job as usize].as_mut().expect("the job has not ended")
    }

    /// The shard that takes all of a job's asks and releases.
    pub(super) fn home(&self, job: u32) -> usize {
        job as usize % self.site.shards.len()
    }

    pub(super) fn submit(&mut self, job: u32) {
        let trace = self.site.trace;
        let user = &trace.words[trace.jobs[job as usize].user];
        let placed = match self.place(job, user) {
            Ok(placed) => placed,
            Err(reason) => return self.note_never_ran(job, reason),
        };
        let tasks = self.check_tasks(job, &placed, user);
        let seat = self.queues.enter(&placed, user, &mut self.site.cluster);
        let member = self.meter.submit(seat, &self.queues, self.site.cluster.capacity());
        let tasks = match tasks {
            Ok(tasks) => tasks,
            Err(reason) => {
                self.queues.leave(seat);
                self.meter.end(member, Outcome::NeverRan);
                return self.note_never_ran(job, reason);
            }
        };
        let mut left = [0; 2];
        for task in &trace.tasks[self.task_ranges[job as usize].clone()] {
            left[usize::from(task.is_reduce)] += u64::from(task.count);
        }
        let Placed { priority, time_limit, .. } = placed;
        let (app, has_started) = (None, false);
        let live = Live { seat, member, priority, time_limit, app, has_started, tasks, left };
        self.jobs[job as usize] = Some(Box::new(live));
        self.unfinished += 1;
        match self.queues.hold(seat) {
            Some(hold) => self.gate.wait(seat, priority, job, hold, &self.queues),
            None => self.begin(job),
        }
    }

    fn place(&self, job: u32, user: &str) -> Result<Placed, String> {
        let (words, job) = (&self.site.trace.words, &self.site.trace.jobs[job as usize]);
        let mut person = Person::new(user);
        person.groups.extend(job.group.map(|group| words[group].to_owned()));
        // This machine's own accounts have nothing to do with a trace's users.
        if let Groups::Table(table) = &self.site.config.groups {
            person.groups.extend(table.get(user).into_iter().flatten().cloned());
        }
        let request = Request {
            queue: job.queue.map(|queue| self.queue_names[queue as usize].as_str()),
            name: job.name.map_or("", |name| &words[name]),
            priority: job.priority,
            ..Request::default()
        };
        self.queues.place(&person, &request).map_err(|error| error.message)
    }

    /// A job is refused whole if any of its tasks could never be granted.
    fn check_tasks(
        &mut self,
        job: u32,
        placed: &Placed,
        user: &str,
    ) -> Result<Vec<LiveTask>, String> {
        let (trace, site) = (self.site.trace, &mut self.site);
        let limits = Limits::new(&placed.terms, user);
        let check = |number: usize| {
            let task = &trace.tasks[number];
            let label = placed.terms.label(task.label.map(|label| &trace.labels[label]));
            let ask = site.ask(task, label.map_err(|error| error.message)?.as_deref())?;
            site.check(&ask, &limits)?;
            let ask = Ask { tag: number as u64, ..ask };
            Ok(LiveTask { ask, ready: task.submit, waiting: 0, fresh: task.count })
        };
        self.task_ranges[job as usize].clone().map(check).collect()
    }

    fn begin(&mut self, job: u32) {
        let live = self.jobs[job as usize].as_mut().expect("the job has not ended");
        self.queues.start(&mut live.seat);
        self.gate.count(live.seat, 1);
        let cluster = &mut self.site.cluster;
        let app = cluster.add_app(self.queues[live.seat.queue].engine, live.seat.user);
        let app = *live.app.insert(app.expect("a seat is in a leaf"));
        if live.priority != 0 {
            cluster.set_priority(app, live.priority).expect("the application is there");
        }
        self.job_of_app.resize(self.job_of_app.len().max(app.index() + 1), 0);
        self.job_of_app[app.index()] = job;
        let has_only_reduces = live.left[0] == 0;
        self.open_stage(job, has_only_reduces);
    }

    /// Asks for a job's reduces, or for its other tasks, each when its time comes.
    pub(super) fn open_stage(&mut self, job: u32, reduces: bool) {
        let tasks = &self.site.trace.tasks;
        let range = self.task_ranges[job as usize].clone();
        for task in range.filter(|&task| tasks[task].is_reduce == reduces) {
            match tasks[task].submit.saturating_sub(self.now) {
                0 => self.ask_first(task as u32),
                delay => self.after(delay, Event::Ask { task: task as u32 }),
            }
        }
    }

    /// A task's job, and its place among that job's tasks.
    pub(super) fn locate(&self, task: u32) -> (u32, usize) {
        let job = self.site.trace.tasks[task as usize].job;
        (job, task as usize - self.task_ranges[job as usize].start)
    }

    pub(super) fn ask_first(&mut self, number: u32) {
        let (task, (job, place)) = (&self.site.trace.tasks[number as usize], self.locate(number));
        let Some(live) = &mut self.jobs[job as usize] else { return };
        // The time that a reduce spends behind its maps is not the scheduler's doing.
        if task.is_reduce && live.has_started {
            live.tasks[place].ready = self.now;
        }
        self.ask(number, task.count);
    }

    pub(super) fn ask(&mut self, task: u32, count: u32) {
        let ((job, place), now) = (self.locate(task), Duration::from_micros(self.now));
        let (home, live) = (self.home(job), self.live(job));
        live.tasks[place].waiting += count;
        let ask = Ask { count, ..live.tasks[place].ask.clone() };
        let (app, member) = (live.app.expect("the job has begun"), live.member);
        self.meter.wait(member, &ask.size, count.into());
        self.site.shards[home].ask(app, ask, now).expect("the task has been checked");
    }

    pub(super) fn time_up(&mut self, job: u32) {
        if self.is_live(job) {
            self.end(job, Outcome::TimedOut);
        }
    }

    pub(super) fn start_time_limit(&mut self, job: u32) {
        if let Some(limit) = self.live(job).time_limit.take() {
            self.after(micros(limit), Event::TimeUp { job });
        }
    }

    /// Gives up on a job that waits although nothing else runs.
    pub(super) fn abandon(&mut self, job: u32) {
        let reason = match self.live(job).app {
            None => "a limit on running applications is 0".into(),
            Some(app) => {
                let why = Why::merge(self.site.shards.iter_mut().filter_map(|s| s.explain(app)));
                let cause = why.map_or(String::new(), |why| format!(": {:?}", why.reason));
                format!("the engine left it waiting on an idle cluster{cause}")
            }
        };
        self.note_never_ran(job, reason);
        self.end(job, Outcome::NeverRan);
    }

    pub(super) fn end(&mut self, job: u32, outcome: Outcome) {
        self.stop_all(job);
        let live = self.jobs[job as usize].take().expect("the job has not ended");
        for task in live.tasks.iter().filter(|task| task.waiting > 0) {
            self.meter.wait(live.member, &task.ask.size, -i64::from(task.waiting));
        }
        self.meter.end(live.member, outcome);
        match live.app {
            Some(app) => {
                self.site.cluster.remove_app(app).expect("the application is there");
                self.gate.count(live.seat, -1);
            }
            None => self.gate.withdraw(live.seat, job),
        }
        self.queues.leave(live.seat);
        self.unfinished -= 1;
        self.bar.inc((outcome != Outcome::NeverRan).into());
        while let Some(next) = self.gate.next(live.seat, &self.queues) {
            self.begin(next);
        }
    }

    fn note_never_ran(&mut self, job: u32, reason: String) {
        let line = self.site.trace.jobs[job as usize].line;
        let (jobs, first) = self.never_ran.entry(reason).or_insert((0, line));
        (*jobs, *first) = (*jobs + 1, line.min(*first));
        self.bar.inc(1);
    }
}
