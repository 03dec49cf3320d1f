use super::*;
use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, TcpStream};
use std::path::Path;
use tempfile::TempDir;

const APP: AppId = AppId { cluster: 5, number: 1 };
const KEY: &[u8] = b"key";

#[derive(Debug)]
struct Folder(TempDir);

impl AppFiles for Folder {
    fn open(&self, path: &Path) -> io::Result<Option<File>> {
        Ok(File::open(self.0.path().join(path)).ok())
    }
}

struct Rig {
    shuffle: Shuffle,
    folder: Arc<Folder>,
    port: u16,
}

impl Rig {
    fn new() -> Self {
        let (mut shuffle, folder) = (Shuffle::default(), Arc::new(Folder(TempDir::new().unwrap())));
        let port = shuffle.bind((Ipv4Addr::LOCALHOST, 0).into()).unwrap().unwrap();
        assert_eq!(shuffle.metadata(), u32::from(port).to_be_bytes());
        assert!(shuffle.server.is_none());
        let mut token = Vec::new();
        Token { password: KEY.into(), ..Token::default() }.write_writable(&mut token);
        shuffle.start_app(APP, &User::new("a"), &token, folder.clone());
        Self { shuffle, folder, port }
    }

    /// Writes a map's output, in which each part is said to unpack to 7 bytes. Returns its folder.
    fn map(&self, name: &str, parts: &[&[u8]]) -> std::path::PathBuf {
        let (folder, mut index) = (self.folder.0.path().join("output").join(name), Vec::new());
        let mut start = 0;
        for length in parts.iter().map(|part| part.len() as u64) {
            index.extend([start, 7, length].into_iter().flat_map(u64::to_be_bytes));
            start += length;
        }
        index.extend(u64::from(crc32fast::hash(&index)).to_be_bytes());
        fs::create_dir_all(&folder).unwrap();
        fs::write(folder.join("file.out"), parts.concat()).unwrap();
        fs::write(folder.join("file.out.index"), index).unwrap();
        folder
    }

    fn dial(&self) -> BufReader<TcpStream> {
        BufReader::new(TcpStream::connect((Ipv4Addr::LOCALHOST, self.port)).unwrap())
    }

    fn hash(&self, query: &str) -> String {
        sign(KEY, format!("{}/mapOutput?job=job_5_0001&{query}", self.port).as_bytes())
    }

    fn request(&self, query: &str) -> String {
        let headers = format!("name: mapreduce\r\nversion: 1.0.0\r\nUrlHash: {}", self.hash(query));
        format!("GET /mapOutput?job=job_5_0001&{query} HTTP/1.1\r\n{headers}\r\n\r\n")
    }

    /// The status and the text of the reply.
    fn ask(&self, request: &str) -> (u16, String) {
        let mut line = self.dial();
        line.get_mut().write_all(request.as_bytes()).unwrap();
        let (head, body) = reply(&mut line);
        (head[9..12].parse().unwrap(), String::from_utf8(body).unwrap())
    }
}

fn reply(line: &mut BufReader<TcpStream>) -> (String, Vec<u8>) {
    let mut head = String::new();
    while line.read_line(&mut head).unwrap() > 2 {}
    let length = head.lines().find_map(|line| line.strip_prefix("Content-Length: "));
    let mut body = vec![0; length.unwrap().parse().unwrap()];
    line.read_exact(&mut body).unwrap();
    (head, body)
}

#[test]
fn the_hash_is_that_of_rfc_2202() {
    assert_eq!(sign(b"Jefe", b"what do ya want for nothing?"), "7/zfauXrL6LSdBbV8YTfnCWafHk=");
}

#[test]
fn one_connection_carries_several_requests_for_several_maps() {
    let (rig, large) = (Rig::new(), Vec::from_iter((0..9 << 20).map(|at: u32| (at % 251) as u8)));
    rig.map("a", &[b"a0", &large]);
    rig.map("b", &[b"", b"b1"]);
    let (mut line, queries) = (rig.dial(), ["reduce=1&map=a,b&dag=1", "reduce=0&map=a&map=b"]);
    line.get_mut().write_all(queries.map(|it| rig.request(it)).concat().as_bytes()).unwrap();
    let (head, body) = reply(&mut line);
    assert!(
        head.contains(&format!("ReplyHash: {}\r\n", sign(KEY, rig.hash(queries[0]).as_bytes())))
    );
    assert!(body == [b"\x01a\x8d\x90\0\0\x07\x01", &large[..], b"\x01b\x02\x07\x01b1"].concat());
    assert_eq!(reply(&mut line).1, b"\x01a\x02\x07\0a0\x01b\0\x07\0");

    let last = rig.request(queries[1]).replace("name:", "Connection: close\r\nname:");
    line.get_mut().write_all(last.as_bytes()).unwrap();
    assert!(reply(&mut line).0.contains("Connection: close"));
    assert_eq!(line.read(&mut [0]).unwrap(), 0);
}

#[test]
fn a_bad_request_is_refused_with_its_cause() {
    let mut rig = Rig::new();
    rig.map("a", &[b"a0", b"a1"]);
    let good = rig.request("reduce=0&map=a");
    for (request, status, cause) in [
        (good.replace("GET", "PUT"), 405, "only GET"),
        (good.replace("1.0.0", "2.0.0"), 400, "version"),
        (good.replace("reduce=0", "reduce=1"), 401, "UrlHash"),
        (good.replace("UrlHash", "Other"), 401, "UrlHash"),
        (good.replace("job_5_0001", "job_5_0002"), 401, "not on this node"),
        (rig.request("reduce=0&map=..%2Fa"), 400, "`map`"),
        (rig.request("reduce=0"), 400, "`map`"),
        (rig.request("reduce=-1&map=a"), 400, "`reduce`"),
        (rig.request("reduce=0&reduce=1&map=a"), 400, "one `reduce`"),
        (rig.request("reduce=2&map=a"), 500, "no reducer 2"),
        (rig.request("reduce=0&map=a,b"), 500, "b: this node has no file.out.index"),
        (format!("GET /{}", "a".repeat((32 << 10) - 5)), 400, "is over"),
    ] {
        let found = rig.ask(&request);
        assert!(found.0 == status && found.1.contains(cause), "{cause}: {found:?}");
    }
    assert_eq!(rig.ask(&good).0, 200);
    rig.shuffle.stop_app(APP);
    assert_eq!(rig.ask(&good).0, 401);
}

#[test]
fn damaged_output_is_not_sent() {
    let rig = Rig::new();
    for (map, file, content, cause) in [
        ("a", "file.out", &b"a"[..], "shorter"),
        ("b", "file.out.index", &[0; 31], "cannot have 31 bytes"),
        ("c", "file.out.index", &[0; 32], "checksum"),
    ] {
        fs::write(rig.map(map, &[b"a0"]).join(file), content).unwrap();
        let found = rig.ask(&rig.request(&format!("reduce=0&map={map}")));
        assert!(found.0 == 500 && found.1.contains(cause), "{cause}: {found:?}");
    }
}

#[test]
fn silent_and_stalled_callers_keep_nobody_out() {
    let rig = Rig::new();
    rig.map("a", &[b"a0", &vec![0; 16 << 20]]);
    let stall = |_| {
        let mut line = rig.dial();
        line.get_mut().write_all(rig.request("reduce=1&map=a").as_bytes()).unwrap();
        line.fill_buf().unwrap();
        line
    };
    let mut stalled = Vec::from_iter((0..20).map(stall));
    let mut silent = Vec::from_iter((0..server::MAX_CONNECTIONS).map(|_| rig.dial()));
    assert_eq!(rig.ask(&rig.request("reduce=0&map=a")).0, 200);
    assert_eq!(silent[0].read(&mut [0]).unwrap(), 0);
    assert!(reply(&mut stalled[0]).1.len() > 16 << 20);
}
