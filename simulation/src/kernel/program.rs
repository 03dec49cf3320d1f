//! Code that blocks, such as a master's or a client's, run as a coroutine.

use super::{ThreadId, enter, now, with};
use corosensei::stack::DefaultStack;
use corosensei::{Coroutine, Yielder};
use std::cell::{Cell, RefCell};
use std::ptr::NonNull;
use std::time::Duration;

const STACK_BYTES: usize = 1 << 20;

thread_local! {
    /// That of the program which is running, if one is.
    static YIELDER: Cell<Option<NonNull<Yielder<(), ()>>>> = const { Cell::new(None) };
    /// Mapping a new one would cost more than most programs do.
    static STACKS: RefCell<Vec<DefaultStack>> = const { RefCell::new(Vec::new()) };
}

/// Dropping one kills it where it waits, and closes its sockets.
pub struct Program<T: 'static> {
    pub thread: ThreadId,
    coroutine: Option<Coroutine<(), (), T>>,
}

impl<T> Program<T> {
    pub fn new(thread: ThreadId, main: impl FnOnce() -> T + 'static) -> Self {
        let stack = STACKS.with_borrow_mut(Vec::pop);
        let stack = stack.unwrap_or_else(|| DefaultStack::new(STACK_BYTES).expect("a stack"));
        let coroutine = Coroutine::with_stack(stack, |yielder, ()| {
            YIELDER.set(Some(yielder.into()));
            let _running = Running;
            main()
        });
        Self { thread, coroutine: Some(coroutine) }
    }

    /// Runs it until it waits, or gives what it has returned.
    pub fn resume(&mut self) -> Option<T> {
        let coroutine = self.coroutine.as_mut()?;
        enter(self.thread, || coroutine.resume(()).as_return())
    }
}

impl<T> Drop for Program<T> {
    fn drop(&mut self) {
        if let Some(mut coroutine) = self.coroutine.take() {
            coroutine.force_unwind();
            STACKS.with_borrow_mut(|stacks| stacks.push(coroutine.into_stack()));
        }
    }
}

/// Withdraws a program's yielder, however the program ends.
struct Running;

impl Drop for Running {
    fn drop(&mut self) {
        YIELDER.set(None);
    }
}

/// Ends the running program's turn. Other threads' waits return at once, and their turns end by themselves.
pub(super) fn block(timeout: Option<Duration>) {
    with(|kernel| kernel.threads[kernel.current].timeout = timeout);
    if let Some(yielder) = YIELDER.take() {
        // SAFETY: it is set only while its own coroutine runs, so this is that coroutine's stack.
        unsafe { yielder.as_ref() }.suspend(());
        YIELDER.set(Some(yielder));
    }
}

/// For programs.
pub fn sleep(time: Duration) {
    let until = now() + time;
    while let Some(left) = until.checked_sub(now()) {
        block(Some(left));
    }
}
