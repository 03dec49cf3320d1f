//! The futures that run on the loop.

use hashbrown::HashMap;
use std::cell::{Cell, RefCell};
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Wake, Waker};

type Task = Pin<Box<dyn Future<Output = ()>>>;
type Woken = Arc<Mutex<Vec<u64>>>;

#[derive(Default)]
pub struct Tasks {
    asleep: RefCell<HashMap<u64, (Task, Waker)>>,
    woken: Woken,
    last: Cell<u64>,
}

struct Alarm(u64, Woken);

impl Wake for Alarm {
    fn wake(self: Arc<Self>) {
        self.1.lock().expect("no holder panics").push(self.0);
    }
}

impl Tasks {
    pub fn spawn(&self, task: Task) {
        let id = self.last.get() + 1;
        self.last.set(id);
        let waker = Waker::from(Arc::new(Alarm(id, self.woken.clone())));
        waker.wake_by_ref();
        self.asleep.borrow_mut().insert(id, (task, waker));
    }

    /// Runs them until each waits for the loop.
    pub fn run(&self) {
        loop {
            let woken = std::mem::take(&mut *self.woken.lock().expect("no holder panics"));
            if woken.is_empty() {
                return;
            }
            for id in woken {
                let Some((mut task, waker)) = self.asleep.borrow_mut().remove(&id) else {
                    continue;
                };
                if task.as_mut().poll(&mut Context::from_waker(&waker)).is_pending() {
                    self.asleep.borrow_mut().insert(id, (task, waker));
                }
            }
        }
    }

    /// Drops them all, and with them their hold on the loop.
    pub fn clear(&self) {
        while !self.asleep.take().is_empty() {}
    }
}
