//! High availability.

use crate::{import, properties, site};

#[test]
fn managers_and_zookeeper_are_carried_over_from_either_file() {
    let ha = "resourcemanager.ha.enabled=true
        resourcemanager.cluster-id=east
        resourcemanager.ha.rm-ids=rm1, rm2
        resourcemanager.hostname.rm1=alder
        resourcemanager.address.rm2=birch:8032";
    let zookeeper = "address=zk1:2181, zk2:2181/hadoop\ntimeout-ms=20000";
    let old =
        format!("{ha}\nresourcemanager.zk-{}", zookeeper.replace('\n', "\nresourcemanager.zk-"));
    let core = ("core-site.xml", properties("hadoop.zk.", zookeeper));
    for files in [&[site(&old)][..], &[site(ha), core]] {
        let table: toml::Table = import(files).text.parse().unwrap();
        let expected = toml::toml! {
            servers = ["zk1:2181", "zk2:2181"]
            root = "/hadoop/creel-east"
            credential_file = "zookeeper.credential"
            session_timeout = "20s"
            managers = ["alder:7400", "birch:7400"]
        };
        assert_eq!(table["manager"]["zookeeper"], expected.into());
    }
    let encrypted = site(&format!("{old}\nresourcemanager.zk-client-ssl.enabled=true"));
    import(&[encrypted]).says("ssl.enabled", "not supported", "set authority");
    assert!(!import(&[site(&old.replace("=true", "=false"))]).text.contains("zookeeper"));
}
