//! One launch's share of a launcher's work.

use stoker_engine::Backend;
use stoker_model::StoredRun;
use stoker_store::Launch;

pub struct Work {
    pub launch: Launch,
    pub backend: Box<dyn Backend>,
    pub runs: Vec<StoredRun>,
}
