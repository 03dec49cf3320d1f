//! Masters' own pages by port, so that the proxy finds who else names one without a scan.

use super::Central;
use creel_wire::client::AppReport;

const HTTP_PORT: u16 = 80;

/// Every port that a URL might be read as having. It need not name HTTP's own.
fn ports(url: &str) -> impl Iterator<Item = u16> {
    let named = url.split(':').skip(1).filter_map(|rest| {
        // A URL's parser passes over tabs and line ends.
        let digits = rest.chars().filter(|c| !c.is_control()).take_while(char::is_ascii_digit);
        String::from_iter(digits).parse().ok()
    });
    named.chain([HTTP_PORT])
}

impl Central {
    /// Lists an application under the ports of its tracking URL, or takes it out.
    pub(super) fn list_page(&mut self, number: u32, is_listed: bool) {
        for port in self.apps.table[&number].tracking_url.iter().flat_map(|url| ports(url)) {
            match is_listed {
                true => self.apps.pages.insert((port, number)),
                false => self.apps.pages.remove(&(port, number)),
            };
        }
    }

    pub fn pages(&self, port: u16) -> Vec<AppReport> {
        let listed = self.apps.pages.range((port, 0)..=(port, u32::MAX));
        let undecided = listed.filter(|(_, app)| !self.apps.table[app].is_decided());
        let summary = |&(_, app): &_| self.app_summary_with_master(app, &Default::default());
        undecided.filter_map(summary).collect()
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_port_is_found_however_it_is_written() {
        for url in ["http://a:4040/x", "a:4040", " http://u:1@[::1]:04040?q", "http://a:40\t40"] {
            assert!(super::ports(url).any(|port| port == 4040), "{url}");
        }
        assert_eq!(Vec::from_iter(super::ports("http://node4040/4040")), [80]);
    }
}
