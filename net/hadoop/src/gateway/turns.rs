//! The limit on how many of one user's calls are answered at once, since a few bytes may ask for a
//! list of megabytes.

use super::Signal;
use hashbrown::HashMap;
use std::cell::{Cell, RefCell};
use std::rc::{Rc, Weak};

const MAX_TURNS: usize = 16;

/// The line of each user who is connected.
#[derive(Default)]
pub struct Lines(RefCell<HashMap<String, Weak<Line>>>);

#[derive(Default)]
pub struct Line {
    taken: Cell<usize>,
    freed: Signal,
}

/// It lasts until it is dropped.
pub struct Turn(Rc<Line>);

impl Lines {
    pub fn of(&self, user: &str) -> Rc<Line> {
        let mut lines = self.0.borrow_mut();
        lines.get(user).and_then(Weak::upgrade).unwrap_or_else(|| {
            let line = Rc::default();
            lines.retain(|_, line| line.strong_count() > 0);
            lines.insert(user.into(), Rc::downgrade(&line));
            line
        })
    }
}

impl Line {
    pub async fn turn(self: &Rc<Self>) -> Turn {
        self.freed.until(|| (self.taken.get() < MAX_TURNS).then_some(())).await;
        self.taken.update(|taken| taken + 1);
        Turn(self.clone())
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        self.0.taken.update(|taken| taken - 1);
        self.0.freed.notify();
    }
}
