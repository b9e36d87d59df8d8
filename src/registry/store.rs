//! What the PostgreSQL and Redis registries share: the type of a connection, and their errors.

use std::error::Error;

use crate::id::lease::registry::{LeaseError, Registry};

/// An open connection to either kind of registry.
pub type StoreConnection = Box<dyn Registry + Send>;

/// The advice for a URL in which it is unclear where the login ends.
pub const ENCODE_LOGIN: &str = "write @ / ? # in a user name or password as %40 %2F %3F %23";

/// The error for a URL that cannot work.
pub fn invalid_url(reason: &str) -> LeaseError {
    LeaseError::Refused(format!("the registry's address is not a valid URL: {reason}"))
}

/// The error for a failed request.
pub fn unavailable(error: &(dyn Error + 'static)) -> LeaseError {
    LeaseError::Unavailable(causes(error))
}

/// An error's message, followed by the messages of the errors that caused it.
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
