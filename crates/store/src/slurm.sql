-- One call of sbatch, from before it is made until Slurm has none of its runs.
CREATE TABLE submissions (
    key   INTEGER PRIMARY KEY,
    token TEXT NOT NULL UNIQUE,
    body  TEXT NOT NULL -- Submission
);
