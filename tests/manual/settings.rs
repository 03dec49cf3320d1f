//! Every configuration in the manual and the package passes `creel check`.

use crate::page::{Page, assert_none, root};
use crate::site::Site;
use std::fs;

/// The files that the pages tell their reader to put beside a configuration.
const BESIDE: [&str; 2] = ["hosts.include", "hosts.exclude"];

fn fault(site: &Site, text: &str) -> Option<String> {
    fs::write(site.path("creel.toml"), text).unwrap();
    Some(site.creel("check")).filter(|ran| ran.code != Some(0)).map(|ran| ran.err)
}

#[test]
fn every_configuration_is_valid() {
    let site = Site::new();
    BESIDE.iter().for_each(|name| fs::write(site.path(name), "").unwrap());
    let (mut faults, mut count) = (Vec::new(), 0);
    for page in Page::all() {
        let blocks = page.blocks.iter().filter(|block| block.kind == "toml");
        // That one is Cargo's.
        for block in blocks.filter(|block| !block.text.starts_with("[dependencies]")) {
            count += 1;
            faults.extend(fault(&site, &block.text).map(|why| format!("{:?}: {why}", page.path)));
        }
    }
    assert_none(faults);
    assert!(count > 10, "only {count} configurations were found");
}

#[test]
fn the_packaged_configuration_is_valid_with_and_without_its_examples() {
    let (site, text) = (Site::new(), fs::read_to_string(root().join("packaging/creel.toml")));
    let text = text.unwrap();
    assert_eq!(fault(&site, &text), None);
    // A remark has a space after its sign, and an example has none.
    let lines = text.lines().filter(|line| !line.starts_with("# "));
    let examples = Vec::from_iter(lines.map(|line| line.trim_start_matches('#'))).join("\n");
    assert_eq!(fault(&site, &examples), None);
    assert!(site.creel("check").ok().contains("root.production"));
}
