//! Hadoop's file format: encodings, variables, includes, and their limits.

use crate::{import, properties, refused, site};

const CORES: &str = "nodemanager.resource.cpu-vcores";

#[track_caller]
fn assert_cores(files: &[(&str, impl AsRef<[u8]>)], cores: u32) {
    let text = import(files).text;
    assert!(text.contains(&format!("cpus = {cores}\n")), "{text}");
}

fn including(include: &str) -> (&'static str, String) {
    let namespace = r#"xmlns:xi="http://www.w3.org/2001/XInclude""#;
    ("yarn-site.xml", format!("<configuration {namespace}>\n{include}\n</configuration>"))
}

#[test]
fn files_are_read_as_people_save_them() {
    let text = format!(
        "\u{feff}\n<?xml version=\"1.0\"?>\n<!DOCTYPE configuration>\n<configuration><property>\n\
         # a note\n<name>\n yarn.{CORES}\n</name><value> <![CDATA[1]]><!-- c -->&#54;\n</value>\n\
         </property></configuration>"
    );
    let utf16: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [text.replace('\n', "\r\n").into_bytes(), utf16] {
        assert_cores(&[("yarn-site.xml", bytes)], 16);
    }
}

#[test]
fn a_file_is_read_in_the_encoding_that_it_declares() {
    let admin = site("acl.enable=true\nadmin.acl=josé").1;
    let declaring = |name| format!("<?xml version='1.0' encoding='{name}'?>{admin}");
    let latin = Vec::from_iter(declaring("ISO-8859-1").chars().map(|letter| letter as u8));
    for bytes in [latin, declaring("UTF-8").into(), declaring("UTF-16").into()] {
        assert!(import(&[("yarn-site.xml", bytes)]).text.contains("\"josé\""));
    }
}

#[test]
fn the_last_of_a_key_wins_unless_an_earlier_one_is_final() {
    let twice = site(&format!("{CORES}=2\n{CORES}=3\n{CORES}="));
    assert_cores(std::slice::from_ref(&twice), 3);
    assert_cores(&[(twice.0, twice.1.replacen("</value>", "</value><final>true</final>", 1))], 2);
}

#[test]
fn variables_come_from_other_keys_the_core_file_and_the_environment() {
    let nested = site(&format!("{CORES}=${{cores.${{yarn.kind}}}}0\nkind=big"));
    assert_cores(&[nested, ("core-site.xml", properties("cores.", "big=4"))], 40);
    assert_cores(&[site(&format!("{CORES}=${{env.NODE_CORES:-1}}"))], 12);
    assert_cores(&[site(&format!("{CORES}=${{env.NO_SUCH_CORES:-7}}"))], 7);
}

#[test]
fn a_variable_without_a_value_fails_only_a_key_that_matters() {
    import(&[site("application.classpath=${HOME_OF_HADOOP}")]).says("classpath", "not needed", "");
    refused(&[site(&format!("{CORES}=${{cores}}"))], &["site.xml:2: ", "${cores} has no value"]);
    refused(&[site(&format!("{CORES}=${{yarn.{CORES}}}1"))], &["site.xml:2: ", "refer to itself"]);
}

#[test]
fn local_files_are_included() {
    let node = ("node.xml", site(&format!("{CORES}=5")).1);
    assert_cores(&[including(r#"<xi:include href="node.xml"/>"#), node.clone()], 5);
    let fallback = r#"<xi:include href="gone.xml">
        <xi:fallback><xi:include href="node.xml"/></xi:fallback></xi:include>"#;
    assert_cores(&[including(fallback), node], 5);
    let bad = ("node.xml", site(&format!("{CORES}=many")).1);
    refused(&[including(r#"<xi:include href="node.xml"/>"#), bad], &["node.xml:2: "]);
}

#[test]
fn includes_are_local_and_bounded() {
    for (href, cause) in [
        ("gone.xml", "there is no file"),
        ("hdfs:///site.xml", "only local files"),
        ("yarn-site.xml", "does a file include itself?"),
    ] {
        refused(&[including(&format!(r#"<xi:include href="{href}"/>"#))], &["site.xml:2: ", cause]);
    }
    let many = including(&r#"<xi:include href="empty.xml"/>"#.repeat(300));
    refused(&[many, ("empty.xml", "<configuration/>".into())], &["limit of 256 files"]);
}

#[test]
fn broken_xml_is_named_by_line() {
    for (text, place, cause) in [
        ("<configuration>\n<property>\n</configuration>", ":3: ", "property"),
        ("<configuration>\n<property>", ":2: ", "<property> is never closed"),
        ("<configuration/>\n<property/>", ":2: ", "after the outermost element"),
        ("<configuration>\n&nbsp;</configuration>", ":2: ", "&nbsp; is not"),
        ("<allocations/>", ":1: ", "not <configuration>"),
        ("a=b", ":1: ", "no XML element"),
        (&"<configuration>".repeat(100_000), ":1: ", "over 64 deep"),
    ] {
        refused(&[("yarn-site.xml", text)], &[&format!("yarn-site.xml{place}"), cause]);
    }
    refused(&[("notes.txt", "")], &["has no yarn-site.xml"]);
}
