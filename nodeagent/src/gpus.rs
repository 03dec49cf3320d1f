//! Finds the machine's GPUs, by asking NVIDIA's own tool.

use crate::Config;
use creel_wire::units::{MAX_NODE_GPUS, WHOLE_GPU};
use std::io::{self, ErrorKind};
use std::process::{Command, Stdio};
use std::time::Duration;

const TOOL: &str = "nvidia-smi";
const TIMEOUT: Duration = Duration::from_secs(20);

impl Config {
    /// Offers the GPUs that the machine has, or as many as the agent may see.
    pub fn detect_gpus(&mut self) -> io::Result<()> {
        let mut command = Command::new(TOOL);
        command.args(["--query-gpu=name", "--format=csv,noheader"]).stderr(Stdio::null());
        let failed = |why: String| io::Error::other(format!("{TOOL} failed: {why}"));
        match creel_wire::script::run(&mut command, TIMEOUT) {
            Ok((status, models)) if status.success() => self.offer_gpus(&models),
            Ok((status, said)) => {
                return Err(failed(said.lines().next().map_or(status.to_string(), Into::into)));
            }
            // The search of PATH gives the second if it passed a folder that it may not enter.
            Err(cause)
                if matches!(cause.kind(), ErrorKind::NotFound | ErrorKind::PermissionDenied) => {}
            Err(cause) => return Err(failed(cause.to_string())),
        }
        Ok(())
    }

    fn offer_gpus(&mut self, models: &str) {
        let models = Vec::from_iter(models.lines().map(str::trim).filter(|name| !name.is_empty()));
        let visible = self.gpu_names.as_ref().map_or(usize::MAX, Vec::len);
        let count = models.len().min(visible).min(MAX_NODE_GPUS as usize);
        self.set_gpus(count as u32 * WHOLE_GPU);
        self.gpus_detected = true;
        if count > 0 && models.iter().all(|model| *model == models[0]) {
            let model = models[0].trim_start_matches("NVIDIA ").replace(' ', "-");
            self.gpu_model.get_or_insert(model);
        }
    }
}
