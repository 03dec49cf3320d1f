//! The Hadoop and the Java that the caller has, and the script that points them at the folder.

use super::plain;
use anyhow::Result;
use std::path::{Path, PathBuf};

/// Each folder of jars in a release, after the variable that names its root on a node.
const RELEASE: [(&str, &str); 4] =
    [("COMMON", "common"), ("HDFS", "hdfs"), ("YARN", "yarn"), ("MAPRED", "mapreduce")];

pub struct Installation {
    pub hadoop: Option<PathBuf>,
    java: Option<PathBuf>,
    /// The folder of settings that the caller's variables name.
    pub conf: Option<PathBuf>,
}

impl Installation {
    /// `known` is the Hadoop that an earlier run found.
    pub fn find(known: Option<PathBuf>) -> Result<Self> {
        let has_jars = |home: &PathBuf| is_release(home) || has_flat_jars(home);
        let hadoop = variable("HADOOP_HOME")
            .or_else(|| home_of("hadoop").filter(has_jars))
            .or(known.filter(has_jars));
        hadoop.as_deref().map(plain).transpose()?;
        let java = variable("JAVA_HOME").or_else(|| home_of("java"));
        Ok(Self {
            hadoop,
            java,
            conf: variable("HADOOP_CONF_DIR").or_else(|| variable("YARN_CONF_DIR")),
        })
    }

    /// Where Hadoop's scripts look if no variable tells them.
    pub fn default_conf(&self) -> Option<PathBuf> {
        Some(self.hadoop.as_ref()?.join("etc/hadoop"))
            .filter(|it| self.conf.is_none() && it.is_dir())
    }

    /// Hadoop's jars, for a container: the caller's, and then those of a release on its node.
    pub fn class_path(&self) -> Result<Vec<String>> {
        let jars =
            |root: &str, part| ["*", "lib/*"].map(|it| format!("{root}/share/hadoop/{part}/{it}"));
        let mut entries = Vec::new();
        match &self.hadoop {
            Some(home) if is_release(home) => {
                let home = for_launch(home)?;
                entries.extend(RELEASE.iter().flat_map(|(_, part)| jars(&home, *part)));
            }
            Some(home) => entries.push(format!("{}/lib/*", for_launch(home)?)),
            None => {}
        }
        entries.extend(
            RELEASE.iter().flat_map(|(name, part)| jars(&format!("$HADOOP_{name}_HOME"), *part)),
        );
        Ok(entries)
    }

    /// For any POSIX shell to source, as often as it likes.
    pub fn script(&self, conf: &str, token: &str) -> Result<String> {
        let mut script = format!(
            "# Written by `creel hadoop-conf`. Source it, and Hadoop's and Spark's tools use Creel.\n\
             export HADOOP_CONF_DIR={}\nexport HADOOP_TOKEN_FILE_LOCATION={}\nunset YARN_CONF_DIR\n",
            quoted(conf),
            quoted(token)
        );
        if let Some(home) = &self.hadoop {
            script += &format!("export HADOOP_HOME={}\n", quoted(plain(home)?));
            script += "case :$PATH: in *:\"$HADOOP_HOME/bin\":*) ;; \
                *) export PATH=\"$HADOOP_HOME/bin:$PATH\" ;; esac\n";
        }
        if let Some(java) = self.java.as_ref().and_then(|home| home.to_str()) {
            script +=
                &format!("[ -n \"${{JAVA_HOME:-}}\" ] || export JAVA_HOME={}\n", quoted(java));
        }
        Ok(script)
    }
}

fn variable(name: &str) -> Option<PathBuf> {
    // An empty one is no path.
    std::path::absolute(std::env::var_os(name)?).ok()
}

/// The folder in whose `bin` a program on `PATH` really is.
fn home_of(program: &str) -> Option<PathBuf> {
    let path = std::env::var_os("PATH")?;
    let file =
        std::env::split_paths(&path).find_map(|bin| bin.join(program).canonicalize().ok())?;
    Some(file.parent()?.parent()?.into())
}

fn is_release(home: &Path) -> bool {
    home.join("share/hadoop/common").is_dir()
}

fn has_flat_jars(home: &Path) -> bool {
    let mut entries = home.join("lib").read_dir().into_iter().flatten().flatten();
    entries.any(|entry| entry.file_name().as_encoded_bytes().starts_with(b"hadoop-common"))
}

/// A path for a container's variable, which its launch script has in double quotes.
pub fn for_launch(path: &Path) -> Result<String> {
    let escape = |text: String, mark| text.replace(mark, &format!("\\{mark}"));
    Ok(['\\', '$', '"', '`'].into_iter().fold(plain(path)?.to_owned(), escape))
}

/// One word for a shell.
pub fn quoted(text: &str) -> String {
    let is_safe = |byte: u8| byte.is_ascii_alphanumeric() || b"/._-".contains(&byte);
    if text.bytes().all(is_safe) {
        text.into()
    } else {
        format!("'{}'", text.replace('\'', r"'\''"))
    }
}
