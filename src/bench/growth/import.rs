//! Importing both of YARN's schedulers' files, with placement rules.

use super::at_both_scales;
use super::table::{Table, Work, has};
use crate::bench::program::Program;
use anyhow::Result;

const LEAVES_PER_PARENT: usize = 10;

pub fn measure(program: &Program, table: &mut Table) -> Result<()> {
    for (scheduler, write) in [("capacity", capacity as fn(usize) -> String), ("fair", fair)] {
        for usual in [100, 1000] {
            let mut files = at_both_scales(|scale| {
                let folder = program.folder()?;
                folder.write("queues.xml", &write(usual * scale / LEAVES_PER_PARENT))?;
                Ok((folder, usual * scale))
            })?;
            table.time(
                (&format!("{scheduler}, {usual} queues"), "CLI", Work::Tenfold),
                &mut files,
                |(folder, _)| folder.run("import queues.xml"),
                |(_, leaves), toml| has(&toml, "\nmax_running = 50\n", *leaves),
            )?;
        }
    }
    Ok(())
}

fn leaves_of(parent: usize) -> impl Iterator<Item = String> {
    (0..LEAVES_PER_PARENT).map(move |leaf| format!("team{parent}x{leaf}"))
}

fn capacity(parents: usize) -> String {
    let mut text = String::new();
    let mut set = |key: &str, value: &str| {
        text += &format!(
            "<property><name>yarn.scheduler.capacity.{key}</name><value>{value}</value></property>\n"
        );
    };
    set("root.queues", &Vec::from_iter((0..parents).map(|n| format!("org{n}"))).join(","));
    for parent in 0..parents {
        set(&format!("root.org{parent}.capacity"), "1w");
        set(&format!("root.org{parent}.queues"), &Vec::from_iter(leaves_of(parent)).join(","));
        for leaf in leaves_of(parent) {
            let path = format!("root.org{parent}.{leaf}");
            set(&format!("{path}.capacity"), "1w");
            set(&format!("{path}.maximum-capacity"), "50");
            set(&format!("{path}.max-parallel-apps"), "50");
            set(&format!("{path}.acl_submit_applications"), &format!(" {leaf}"));
        }
    }
    let mappings = (0..parents).flat_map(leaves_of).map(|leaf| format!("g:{leaf}:{leaf}"));
    set("queue-mappings", &Vec::from_iter(mappings).join(","));
    format!("<configuration>\n{text}</configuration>\n")
}

fn fair(parents: usize) -> String {
    let mut text = String::new();
    for parent in 0..parents {
        text += &format!("<queue name='org{parent}'>\n");
        text.extend(leaves_of(parent).map(|leaf| {
            format!(
                "<queue name='{leaf}'><weight>2</weight><maxRunningApps>50</maxRunningApps>\
                 <maxResources>50%</maxResources><aclSubmitApps> {leaf}</aclSubmitApps></queue>\n"
            )
        }));
        text += "</queue>\n";
    }
    let nested = "<rule name='secondaryGroupExistingQueue' create='false'/>";
    format!(
        "<allocations>\n{text}<queuePlacementPolicy><rule name='specified' create='false'/>\
         <rule name='nestedUserQueue'>{nested}</rule><rule name='reject'/>\
         </queuePlacementPolicy></allocations>\n"
    )
}
