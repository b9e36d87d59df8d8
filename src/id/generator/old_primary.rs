//! What a standby that has taken over knows of its old primary, and when to ask that again.

use std::time::Duration;

/// How long the old primary has to answer.
pub const ANSWER_TIME: Duration = Duration::from_millis(900);

/// The old primary is asked at most this often.
const QUESTION_INTERVAL: Duration = Duration::from_secs(1);

/// The latest question and answer.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct OldPrimary {
    /// When the latest question was put, on the monotonic clock.
    asked_at: Option<Duration>,
    has_answered: bool,
    /// Its worker ID, if it was still a primary.
    worker: Option<i32>,
}

impl OldPrimary {
    /// Whether a question has ended, with an answer or for lack of one.
    pub(super) fn has_answered(&self) -> bool {
        self.has_answered
    }

    /// Whether it is known not to run with this worker ID. Once it is, nobody asks again.
    pub(super) fn has_given_up(&self, worker: i32) -> bool {
        self.has_answered && self.worker != Some(worker)
    }

    /// Whether the caller is the one to ask now. If so, it must call [`Self::set_answer`].
    pub(super) fn claim_question(&mut self, now: Duration) -> bool {
        let is_due = self.asked_at.is_none_or(|at| now >= at + QUESTION_INTERVAL);
        if is_due {
            self.asked_at = Some(now);
        }
        is_due
    }

    /// Records its worker ID, or that it is no longer a primary.
    pub(super) fn set_answer(&mut self, worker: Option<i32>) {
        (self.has_answered, self.worker) = (true, worker);
    }
}
