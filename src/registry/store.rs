//! What both kinds of store share: the connection's type, and failures as [`LeaseError`].

use std::error::Error;

use crate::id::lease::registry::{LeaseError, Registry};

/// An open connection to either kind of registry.
pub type StoreConnection = Box<dyn Registry + Send>;

/// The advice for a URL in which the end of the login is in doubt.
pub const ENCODE_LOGIN: &str = "write @ / ? # in a user name or password as %40 %2F %3F %23";

/// The trouble of a URL that cannot work.
pub fn invalid_url(reason: &str) -> LeaseError {
    LeaseError::Refused(format!("the registry's address is not a valid URL: {reason}"))
}

/// The trouble of a failed request.
pub fn unavailable(error: &(dyn Error + 'static)) -> LeaseError {
    LeaseError::Unavailable(causes(error))
}

/// An error followed by what caused it.
pub fn causes(error: &(dyn Error + 'static)) -> String {
    let mut text = error.to_string();
    for cause in std::iter::successors(error.source(), |&cause| cause.source()) {
        let cause = cause.to_string();
        if !text.contains(&cause) {
            text = format!("{text}: {cause}");
        }
    }
    text
}
