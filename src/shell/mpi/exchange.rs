//! The process manager's side of PMI-1, by which an MPI program's ranks find each other: a table
//! of keys and values, and a barrier. A message is one line of `name=value` words.

use creel_wire::NodeId;
use std::collections::{BTreeSet, HashMap};

const MAX_KEY_BYTES: usize = 256;
const MAX_VALUE_BYTES: usize = 1024;
/// What the table may hold. The master's container has room for it.
pub const TABLE_BYTES_PER_RANK: usize = 16 << 10;
const ENTRY_BYTES: usize = 128;

/// Not PMI's: a rank's wrapper says that its program has succeeded.
pub const GONE: &str = "cmd=creel_gone";
/// Nor this: the wrapper is to end its program, for the reason that follows.
pub const STOP: &str = "cmd=creel_stop ";

/// One round of a job.
#[derive(Debug, Default)]
pub struct Exchange {
    ranks: usize,
    name: String,
    table: HashMap<String, String>,
    bytes: usize,
    at_barrier: BTreeSet<usize>,
    /// The first rank that will come to no more barriers.
    gone: Option<usize>,
}

/// The value of a word of a message.
pub fn field<'a>(line: &'a str, name: &str) -> Option<&'a str> {
    line.split_ascii_whitespace().find_map(|word| word.strip_prefix(name)?.strip_prefix('='))
}

/// Which ranks share a node, as blocks of first node, nodes, and ranks on each.
fn mapping(nodes: &[NodeId]) -> String {
    let mut blocks: Vec<(usize, usize, usize)> = Vec::new();
    for (node, ranks) in nodes.chunk_by(|a, b| a == b).map(<[_]>::len).enumerate() {
        match blocks.last_mut() {
            Some((_, count, each)) if *each == ranks => *count += 1,
            _ => blocks.push((node, 1, ranks)),
        }
    }
    let blocks = blocks.iter().map(|(first, count, each)| format!(",({first},{count},{each})"));
    format!("(vector{})", String::from_iter(blocks))
}

impl Exchange {
    /// `nodes` has each rank's, with those of one node together. `name` is no other round's.
    pub fn new(name: String, nodes: &[NodeId]) -> Self {
        // Without it, ranks compare their hosts' names.
        let mapping = Some(mapping(nodes)).filter(|text| text.len() < MAX_VALUE_BYTES);
        let table = HashMap::from_iter(mapping.map(|text| ("PMI_process_mapping".into(), text)));
        Self { ranks: nodes.len(), name, table, ..Self::default() }
    }

    pub fn ranks(&self) -> usize {
        self.ranks
    }

    /// Takes a rank's message, and gives those to send, each with its rank.
    pub fn handle(&mut self, rank: usize, line: &str) -> Vec<(usize, String)> {
        let word = |name| field(line, name).unwrap_or_default();
        let reply = match word("cmd") {
            "init" if word("pmi_version") == "1" => {
                "cmd=response_to_init pmi_version=1 pmi_subversion=1 rc=0".into()
            }
            "init" => format!("{STOP}its MPI library does not speak version 1 of PMI"),
            "get_maxes" => format!(
                "cmd=maxes kvsname_max=256 keylen_max={MAX_KEY_BYTES} vallen_max={MAX_VALUE_BYTES}"
            ),
            "get_appnum" => "cmd=appnum appnum=0".into(),
            "get_universe_size" => format!("cmd=universe_size size={}", self.ranks),
            "get_my_kvsname" => format!("cmd=my_kvsname kvsname={}", self.name),
            "put" => self.put(word("key"), word("value")),
            "get" => match self.table.get(word("key")) {
                Some(value) => format!("cmd=get_result rc=0 msg=success value={value}"),
                None => "cmd=get_result rc=-1 msg=key_not_found value=unknown".into(),
            },
            "finalize" => "cmd=finalize_ack".into(),
            "barrier_in" => {
                self.at_barrier.insert(rank);
                return self.open_barrier();
            }
            _ if line == GONE => {
                self.gone.get_or_insert(rank);
                return self.open_barrier();
            }
            _ => format!("{STOP}Creel does not spawn processes or publish names for MPI"),
        };
        vec![(rank, reply)]
    }

    fn put(&mut self, key: &str, value: &str) -> String {
        self.bytes += ENTRY_BYTES + key.len() + value.len();
        if self.bytes > self.ranks * TABLE_BYTES_PER_RANK {
            return format!(
                "{STOP}the ranks' addresses are over {TABLE_BYTES_PER_RANK} bytes each"
            );
        }
        self.table.insert(key.into(), value.into());
        "cmd=put_result rc=0 msg=success".into()
    }

    fn open_barrier(&mut self) -> Vec<(usize, String)> {
        let reply = match self.gone {
            Some(rank) => format!("{STOP}it waits for rank {rank}, which has already exited"),
            None if self.at_barrier.len() == self.ranks => "cmd=barrier_out".into(),
            None => return Vec::new(),
        };
        std::mem::take(&mut self.at_barrier).into_iter().map(|rank| (rank, reply.clone())).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranks_learn_who_shares_their_node_and_what_others_have_put() {
        let mut exchange = Exchange::new("job".into(), &[7, 7, 3, 3, 5].map(NodeId));
        let mut ask = |rank, line| exchange.handle(rank, line);
        let mapping = &ask(0, "cmd=get kvsname=job key=PMI_process_mapping")[0].1;
        assert_eq!(field(mapping, "value"), Some("(vector,(0,2,2),(2,1,1))"));
        ask(1, "cmd=put kvsname=job key=card value=a=b");
        assert!((0..4).all(|rank| ask(rank, "cmd=barrier_in").is_empty()));
        assert_eq!(ask(4, "cmd=barrier_in").len(), 5);
        assert_eq!(field(&ask(4, "cmd=get kvsname=job key=card")[0].1, "value"), Some("a=b"));
    }

    #[test]
    fn nobody_waits_for_a_rank_that_has_exited() {
        let mut exchange = Exchange::new("job".into(), &[NodeId(0); 3]);
        exchange.handle(0, "cmd=barrier_in");
        let why = format!("{STOP}it waits for rank 1, which has already exited");
        assert_eq!(exchange.handle(1, GONE), [(0, why.clone())]);
        assert_eq!(exchange.handle(2, "cmd=barrier_in"), [(2, why)]);
    }
}
