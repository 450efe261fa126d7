//! What placeholders need to know of an attempt.

/// What is only known once an attempt is about to start.
#[derive(Clone, Copy, Debug)]
pub struct Setting<'a> {
    /// The folder that holds every run's folder.
    pub runs_dir: &'a str,
    pub gpus: u32,
    pub rank: u32,
    pub local_rank: u32,
    /// If there is no port yet, `{port}` stays as it is.
    pub port: Option<u16>,
    /// Whether this attempt follows another, and so gets the `resume` parameters.
    pub resuming: bool,
    /// The rank's `STOKER_PARAMS` file.
    pub params_file: &'a str,
    /// The result will be stored or shown, so the values of inherited variables must stay out of it.
    pub for_record: bool,
}

impl<'a> Setting<'a> {
    /// The first rank of the first attempt.
    pub fn preview(runs_dir: &'a str, gpus: u32) -> Self {
        Self {
            runs_dir,
            gpus,
            rank: 0,
            local_rank: 0,
            port: None,
            resuming: false,
            params_file: "$STOKER_PARAMS",
            for_record: false,
        }
    }
}
