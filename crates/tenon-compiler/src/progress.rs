//! Telling a user how far a long step is.

use std::fmt;
use std::sync::Arc;

type Listener = dyn Fn(&str, usize, usize) + Send + Sync;

/// Hears of long steps, such as calibration. The default ignores them.
#[derive(Clone, Default)]
pub struct Progress(Option<Arc<Listener>>);

impl Progress {
    /// `listener` gets a step's name, which is for people and may change, how much of it is done, and how much there is.
    pub fn new(listener: impl Fn(&str, usize, usize) + Send + Sync + 'static) -> Self {
        Self(Some(Arc::new(listener)))
    }

    pub(crate) fn tell(&self, step: &str, done: usize, total: usize) {
        self.0.iter().for_each(|listener| listener(step, done, total));
    }
}

impl fmt::Debug for Progress {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Progress").finish_non_exhaustive()
    }
}
