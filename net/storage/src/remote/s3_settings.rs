//! An S3 client's endpoint and credentials, from the usual variables.

use super::{invalid, root_cause, web};
use crate::Variables;
use object_store::aws::{AmazonS3, AmazonS3Builder, AmazonS3ConfigKey};
use object_store::client::{HttpClient, HttpConnector};
use object_store::{ClientOptions, RetryConfig};
use std::io::Result;
use std::time::Duration;
use url::Url;

/// Each of these asks for credentials, if all its variables are set.
const SOURCES: [&[&str]; 5] = [
    &["AWS_ACCESS_KEY_ID"],
    &["AWS_SECRET_ACCESS_KEY"],
    &["AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_ROLE_ARN"],
    &["AWS_CONTAINER_CREDENTIALS_RELATIVE_URI"],
    &["AWS_CONTAINER_CREDENTIALS_FULL_URI", "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE"],
];
const ENDPOINTS: [&str; 3] = ["AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL", "AWS_ENDPOINT"];
const OTHERS: [&str; 8] = [
    "AWS_SESSION_TOKEN",
    "AWS_DEFAULT_REGION",
    "AWS_REGION",
    "AWS_ROLE_SESSION_NAME",
    "AWS_ENDPOINT_URL_STS",
    "AWS_REQUEST_PAYER",
    "AWS_SERVER_SIDE_ENCRYPTION",
    "AWS_SSE_KMS_KEY_ID",
];

pub fn connect(bucket: &str, variables: &Variables) -> Result<AmazonS3> {
    let client = web::client(variables, variables.get("AWS_CA_BUNDLE"), false)?;
    let builder = address(settings(variables)?, bucket, variables)?;
    builder.with_http_connector(Given(client)).build().map_err(|error| invalid(root_cause(&error)))
}

fn settings(variables: &Variables) -> Result<AmazonS3Builder> {
    let retry = RetryConfig {
        max_retries: 5,
        retry_timeout: Duration::from_secs(20),
        ..Default::default()
    };
    let mut builder = AmazonS3Builder::new().with_retry(retry);
    builder = builder.with_config(AmazonS3ConfigKey::DisableBulkDelete, "true");
    for name in SOURCES.into_iter().flatten().chain(&OTHERS) {
        let Some(value) = variables.get(name).map(str::trim) else { continue };
        let is_plain = |c: char| c.is_ascii_alphanumeric() || c == '-';
        if value.contains(char::is_control)
            || name.ends_with("REGION") && !value.chars().all(is_plain)
        {
            return Err(invalid(format!("{name} has a character that cannot be in it")));
        }
        builder = builder.with_config(name.to_lowercase().parse().expect("it is known"), value);
    }
    // The library would otherwise call the instance-metadata address, which nobody asked for.
    let is_asked =
        SOURCES.iter().any(|names| names.iter().all(|name| variables.get(name).is_some()))
            || variables
                .get("AWS_EC2_METADATA_DISABLED")
                .is_some_and(|text| text.eq_ignore_ascii_case("false"));
    Ok(match is_asked {
        true => builder,
        false => {
            builder.with_skip_signature(true).with_access_key_id("").with_secret_access_key("")
        }
    })
}

/// Says where the bucket is: beneath its server's address, or on request in front of its name.
fn address(
    builder: AmazonS3Builder,
    bucket: &str,
    variables: &Variables,
) -> Result<AmazonS3Builder> {
    let builder = builder.with_bucket_name(bucket);
    let style = variables.get("AWS_VIRTUAL_HOSTED_STYLE_REQUEST").unwrap_or_default();
    let is_in_host = style.eq_ignore_ascii_case("true");
    let Some((name, text)) = ENDPOINTS.iter().find_map(|name| Some((name, variables.get(name)?)))
    else {
        return Ok(builder.with_virtual_hosted_style_request(is_in_host));
    };
    let is_bare = |url: &Url| {
        let extras = url.username() != "" || url.password().or(url.query()).is_some();
        matches!(url.scheme(), "http" | "https") && !extras
    };
    let url = Url::parse(text).ok().filter(is_bare);
    let mut url = url.ok_or_else(|| invalid(format!("{name} is not like https://HOST:PORT")))?;
    // The library expects the bucket in such an endpoint already, where Amazon's tools add it.
    let host = url.domain().filter(|_| is_in_host).map(|server| format!("{bucket}.{server}"));
    if let Some(host) = &host {
        url.set_host(Some(host)).map_err(|_| invalid(format!("{host} is not a host's name")))?;
    }
    let builder = builder.with_virtual_hosted_style_request(host.is_some());
    Ok(builder.with_endpoint(url.as_str().trim_end_matches('/')))
}

#[derive(Debug)]
struct Given(reqwest::Client);

impl HttpConnector for Given {
    fn connect(&self, _: &ClientOptions) -> object_store::Result<HttpClient> {
        Ok(HttpClient::new(self.0.clone()))
    }
}
