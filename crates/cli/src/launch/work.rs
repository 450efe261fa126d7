//! One launch's share of a launcher's work.

use stoker_backend::AnyBackend;
use stoker_model::StoredRun;
use stoker_store::Launch;

pub struct Work {
    pub launch: Launch,
    pub backend: AnyBackend,
    pub runs: Vec<StoredRun>,
}
