//! How large a cluster is, and its configuration.

use super::Part;

/// The queue with no limit, which takes all that is submitted while the clock runs.
pub const OPEN: &str = "open";
const LEAVES_PER_BRANCH: usize = 10;

#[derive(Clone, Copy)]
pub struct Shape {
    pub nodes: usize,
    pub apps: usize,
    pub users: usize,
    /// The leaves that have applications, and all of them.
    pub busy_leaves: usize,
    leaves: usize,
    /// How many parents are between each leaf and the root.
    depth: usize,
    /// Of each leaf.
    pub max_running: usize,
    rules: usize,
}

impl Shape {
    pub fn of(part: Part, scale: usize) -> Self {
        let usual = Self {
            nodes: 1000 * scale,
            apps: 1000 * scale,
            users: 30 * scale,
            busy_leaves: 100 * scale,
            leaves: 100 * scale,
            depth: 1,
            max_running: 3,
            rules: 0,
        };
        let one_leaf = Self { busy_leaves: 1, leaves: 1, ..usual };
        match part {
            Part::OneUser => Self { users: 1, max_running: 300 * scale, ..one_leaf },
            Part::ManyUsers => Self { users: 500 * scale, max_running: 30 * scale, ..one_leaf },
            Part::ManyQueues => Self { leaves: 1000 * scale, ..usual },
            Part::DeepTree => Self { depth: 30, ..usual },
            Part::ManyRules => Self { rules: 1000 * scale, ..usual },
            _ => usual,
        }
    }

    /// With the root and the parents.
    pub fn queues(&self) -> usize {
        2 + self.leaves + self.leaves.div_ceil(LEAVES_PER_BRANCH) * self.depth
    }

    /// Every leaf but the open one has this weight. Nothing expires, since nothing is started and
    /// no node reports.
    pub fn config(&self, weight: u32) -> String {
        let Self { apps, max_running, .. } = self;
        let mut text = format!(
            "[manager]\nmax_finished_apps = {apps}\nmaster_expiry = '1h'\ncontainer_expiry = '1h'\n\
             node_expiry = '1h'\n[queues.{OPEN}]\n"
        );
        for leaf in 0..self.leaves {
            let (branch, nest) = (leaf / LEAVES_PER_BRANCH, ".n".repeat(self.depth - 1));
            text += &format!(
                "[queues.b{branch}{nest}.q{leaf}]\nweight = {weight}\nmax_running = {max_running}\n"
            );
        }
        for rule in 0..self.rules {
            let leaf = rule % self.leaves;
            text += &format!("[[placement]]\nusers = ['guest{rule}']\nqueue = 'q{leaf}'\n");
        }
        text
    }
}
