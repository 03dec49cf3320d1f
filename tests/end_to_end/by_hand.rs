//! A client and a master that are written from `docs/protocol.md` alone, with none of Creel's types.
//! The page's own example bytes are sent too, so they cannot go stale.

use crate::cluster::Cluster;
use crate::guards::{Stream, connect, receive};
use ciborium::{Value, cbor};

on_one_shard_and_four! {
    a_job_runs_on_frames_built_from_the_page,
    the_pages_example_bytes_are_what_travels,
}

const PAGE: &str = include_str!("../../docs/protocol.md");

/// A kind's number, as the page's table gives it.
fn kind(name: &str) -> u8 {
    let row = PAGE.lines().find(|line| line.contains(&format!(" | `{name}` | "))).expect(name);
    row.split('|').nth(1).unwrap().trim().parse().unwrap()
}

fn send(stream: &mut dyn Stream, name: &str, parts: &[&[u8]]) {
    let body = parts.concat();
    let header = [&(body.len() as u32).to_le_bytes()[..], &[1, kind(name)], b"cr"].concat();
    stream.write_all(&[header, body].concat()).unwrap();
}

fn expect(stream: &mut dyn Stream, name: &str) -> Vec<u8> {
    let (found, body) = receive(stream);
    assert_eq!(found, kind(name), "{}", String::from_utf8_lossy(&body));
    body
}

fn decode(bytes: &[u8]) -> Value {
    ciborium::from_reader(bytes).unwrap()
}

fn get<'a>(value: &'a Value, path: &str) -> &'a Value {
    path.split('.').fold(value, |value, key| match key.parse::<usize>() {
        Ok(index) => &value.as_array().unwrap()[index],
        Err(_) => {
            let entry =
                value.as_map().unwrap().iter().find(|(name, _)| name.as_text() == Some(key));
            &entry.unwrap_or_else(|| panic!("no {key} in {value:?}")).1
        }
    })
}

fn try_call(stream: &mut dyn Stream, name: &str, request: Value) -> Value {
    let mut bytes = Vec::new();
    ciborium::into_writer(&request, &mut bytes).unwrap();
    send(stream, name, &[&77u64.to_le_bytes(), &bytes]);
    let reply = expect(stream, "Reply");
    assert_eq!(u64_at(&reply, 0), 77);
    decode(&reply[8..])
}

fn call(
    stream: &mut dyn Stream,
    name: &str,
    request: Result<Value, ciborium::value::Error>,
) -> Value {
    get(&try_call(stream, name, request.unwrap()), "Ok").clone()
}

fn dial(cluster: &Cluster, address: &Value) -> Box<dyn Stream> {
    let ip: Vec<u8> = get(address, "V4.0").deserialized().unwrap();
    let port = get(address, "V4.1").deserialized().unwrap();
    connect(cluster, Some((<[u8; 4]>::try_from(ip).unwrap(), port).into()))
}

fn u32_at(bytes: &[u8], at: usize) -> u32 {
    u32::from_le_bytes(*bytes[at..].first_chunk().unwrap())
}

fn u64_at(bytes: &[u8], at: usize) -> u64 {
    u64::from_le_bytes(*bytes[at..].first_chunk().unwrap())
}

fn words(words: &[u32]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}

fn stamp(session: u32, sequence: u64, acknowledged: u64) -> Vec<u8> {
    [&session.to_le_bytes()[..], &sequence.to_le_bytes(), &acknowledged.to_le_bytes()].concat()
}

/// An update's number, and its grants, changes and completions.
fn update(stream: &mut dyn Stream) -> (u64, [Vec<u8>; 3]) {
    let body = expect(stream, "Update");
    let mut rest = &body[36 + 8 * u32_at(&body, 20) as usize..];
    let records = [(24, 76), (28, 16), (32, 16)].map(|(count_at, size)| {
        rest.split_off(..size * u32_at(&body, count_at) as usize).unwrap().to_vec()
    });
    (u64_at(&body, 4), records)
}

fn a_job_runs_on_frames_built_from_the_page(shards: u16) {
    let cluster = Cluster::new(shards, 2);
    let client = &mut connect(&cluster, None);
    call(client, "Hello", cbor!("client"));
    let refused = try_call(client, "ClientCall", cbor!({"get_app" => {"app" => "9"}}).unwrap());
    assert_eq!(get(&refused, "Err.code").as_text(), Some("not_found"));
    let submitted =
        call(client, "ClientCall", cbor!({"submit" => {"name" => "by hand", "new" => 1}}));
    let (token, number) = (get(&submitted, "credentials.token"), get(&submitted, "app.number"));
    let session = number.deserialized().unwrap();

    let master = &mut dial(&cluster, get(&submitted, "credentials.managers.addresses.0"));
    call(master, "Hello", cbor!({"master" => token}));
    let registered = call(master, "MasterCall", cbor!({"register" => {"token" => token}}));
    let resolve = cbor!({"resolve" => {"session" => number, "nodes" => ["n-2"], "racks" => []}});
    let node: u32 = get(&call(master, "MasterCall", resolve), "nodes.0").deserialized().unwrap();
    // Five containers of two cores, strictly on a node that has room for one.
    let ask = [
        &42u64.to_le_bytes()[..],
        &words(&[0, 5, 64, 2000, 0, 0, 0, 0, 0, 0]),
        &[1, 0, 1, 0],
        &[0; 6],
    ];
    let head = words(&[0.25f32.to_bits(), 0, 1, 1, 0]);
    let first: [&[u8]; 4] = [&stamp(session, 1, 0), &head, &ask.concat(), &node.to_le_bytes()];
    send(master, "Allocate", &first);
    let (1, [grant, ..]) = update(master) else { panic!("updates count from 1") };
    assert_eq!(
        (grant.len(), u64_at(&grant, 0), u32_at(&grant, 16), u32_at(&grant, 28)),
        (76, 42, node, 2000)
    );

    // On a new connection the unacknowledged update comes again, and the repeated ask does nothing.
    let master = &mut dial(&cluster, get(&submitted, "credentials.managers.addresses.0"));
    call(master, "Hello", cbor!({"master" => token}));
    send(master, "Allocate", &first);
    assert_eq!(decode(&expect(master, "MasterNotice")[20..]).as_text(), Some("resync"));
    call(master, "MasterCall", cbor!({"register" => {"token" => token}}));
    assert_eq!(update(master), (1, [grant.clone(), vec![], vec![]]));
    send(master, "Allocate", &first);
    let cancel = [42u64.to_le_bytes(), i64::MIN.to_le_bytes()].concat();
    send(master, "Allocate", &[&stamp(session, 2, 1), &words(&[0, 0, 0, 0, 1]), &cancel]);
    let cancelled = [42u64.to_le_bytes(), (-4i64).to_le_bytes()].concat();
    assert_eq!(update(master), (2, [vec![], cancelled, vec![]]));

    let found =
        call(master, "MasterCall", cbor!({"locate" => {"session" => number, "nodes" => [node]}}));
    let agent = &mut dial(&cluster, get(&found, "0.address"));
    call(agent, "Hello", cbor!({"node" => get(&registered, "node_token")}));
    let command = ["/bin/sh", "-c", "echo $WORD; exit 3"].map(|text| Value::Bytes(text.into()));
    let env = [["WORD", "woven"].map(|text| Value::Bytes(text.into()))];
    let task = cbor!({"index" => 6, "run" => 0}).unwrap();
    let start =
        cbor!({"grant" => Value::Bytes(grant.clone()), "task" => task, "env" => env}).unwrap();
    let start = cbor!({"start_containers" => {"launch" => {"command" => command}, "containers" => [start]}});
    assert_eq!(get(&call(agent, "NodeCall", start), "0.Ok"), &Value::Null);
    let (3, [.., completion]) = update(master) else { panic!("updates are numbered in turn") };
    assert_eq!(
        (u64_at(&completion, 0), u32_at(&completion, 8), completion[14]),
        (u64_at(&grant, 8), 3, 0)
    );

    call(agent, "NodeCall", cbor!({"read_logs" => {}}));
    let listed = decode(&expect(agent, "NodeNotice"));
    let (name, held) = (get(&listed, "logs.0.name"), get(&listed, "logs.0.held.0"));
    assert_eq!(get(name, "role.task"), &Value::from(6));
    assert_eq!(get(&decode(&expect(agent, "NodeNotice")), "listed.last"), &Value::Bool(true));
    call(agent, "NodeCall", cbor!({"fetch_logs" => {"ranges" => [[name, held]]}}));
    assert_eq!(expect(agent, "Output"), b"woven\n");

    call(master, "MasterCall", cbor!({"unregister" => {"session" => number, "exit_code" => 0}}));
    let mut report = call(client, "ClientCall", cbor!({"watch" => {"app" => "last"}}));
    while get(&report, "state").as_text() != Some("succeeded") {
        report = decode(&expect(client, "AppNotice"));
    }
    let audit = call(client, "AdminCall", cbor!({"audit" => {}}));
    assert_eq!(get(&audit, "faults"), &Value::Array(Vec::new()));
}

fn the_pages_example_bytes_are_what_travels(shards: u16) {
    let example = PAGE.split("```hex\n").nth(1).unwrap().split("```").next().unwrap();
    let bytes = |direction| -> Vec<u8> {
        let lines = example.lines().filter_map(|line| line.strip_prefix(direction));
        let hex = lines.flat_map(|line: &str| line.split('#').next().unwrap().split_whitespace());
        hex.map(|byte| u8::from_str_radix(byte, 16).unwrap()).collect()
    };
    let cluster = Cluster::new(shards, 1);
    let mut stream = connect(&cluster, None);
    stream.write_all(&bytes('>')).unwrap();
    expect(&mut stream, "Reply");
    let mut answer = vec![0; bytes('<').len()];
    stream.read_exact(&mut answer).unwrap();
    assert_eq!((answer.len(), &answer), (21, &bytes('<')));
}
