//! What the name of a file or a folder says about it.

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Code,
    Config,
    /// JSON and plain text, which people write and runs do too.
    Text,
    Other,
    /// Kept only where git tracks it.
    Data,
    Weights,
    Secret,
}

/// Whether a word of the list is `name`. A `*` stands for any start or any end.
fn matches_any(name: &str, list: &str) -> bool {
    list.split_ascii_whitespace().any(|word| match word.split_once('*') {
        Some((start, end)) => name.starts_with(start) && name.ends_with(end),
        None => word == name,
    })
}

const OUTPUT_STEMS: &str = "result results metrics scores predictions preds output out log logs \
    *_log *_results *_metrics *_predictions";

/// `path` is relative to the project's top.
pub fn kind(path: &str) -> Kind {
    let (folder, name) = path.rsplit_once('/').unwrap_or(("", path));
    let name = name.to_ascii_lowercase().replace('-', "_");
    let stem = name.trim_start_matches('.').split('.').next().unwrap_or_default();
    match by_extension(&name) {
        kind if is_secret(folder, &name, stem, kind) => Kind::Secret,
        Kind::Text if is_config_folder(folder) => Kind::Config,
        Kind::Text if matches_any(stem, OUTPUT_STEMS) => Kind::Data,
        Kind::Other if name.contains("tfevents") => Kind::Data,
        kind => kind,
    }
}

/// Quick enough for every file of a data set.
pub fn by_extension(name: &str) -> Kind {
    let extension = name
        .rsplit_once('.')
        .filter(|(stem, _)| !stem.is_empty())
        .map_or("", |(_, extension)| extension);
    match extension {
        "py" | "pyx" | "pxd" | "pyi" | "sh" | "bash" | "zsh" | "sbatch" | "slurm" | "pbs" | "c"
        | "cc" | "cpp" | "cxx" | "cu" | "cuh" | "h" | "hpp" | "rs" | "go" | "java" | "js"
        | "ts" | "jl" | "r" | "R" | "m" | "lua" | "pl" | "rb" | "f90" | "proto" | "cmake"
        | "mk" => Kind::Code,
        "" if name.eq_ignore_ascii_case("makefile") => Kind::Code,
        "yaml" | "yml" | "toml" | "ini" | "cfg" | "conf" | "gin" | "json5" | "jsonnet"
        | "libsonnet" | "jinja" | "jinja2" | "j2" => Kind::Config,
        "json" | "txt" | "xml" => Kind::Text,
        "csv" | "tsv" | "jsonl" | "bin" | "dat" | "npy" | "npz" | "pkl" | "pickle" | "parquet"
        | "arrow" | "tfrecord" | "db" | "sqlite" | "jpg" | "jpeg" | "png" | "gif" | "bmp"
        | "webp" | "tif" | "tiff" | "wav" | "flac" | "mp3" | "mp4" | "pdf" | "zip" | "tar"
        | "gz" | "bz2" | "xz" | "zst" | "log" | "out" | "err" | "so" | "o" => Kind::Data,
        "pt" | "pth" | "ckpt" | "safetensors" | "pdparams" | "pdopt" | "gguf" | "onnx" | "h5"
        | "hdf5" | "keras" | "msgpack" | "pyc" | "swp" => Kind::Weights,
        _ => Kind::Other,
    }
}

/// `name` is in lower case, with `_` for `-`, and `stem` is its part before any extension.
fn is_secret(folder: &str, name: &str, stem: &str, kind: Kind) -> bool {
    const NAMES: &str = ".env* .netrc* .pypirc .npmrc .pgpass .s3cfg .boto .git_credentials id_rsa* id_dsa* id_ecdsa* \
        id_ed25519* kaggle.json service_account*.json";
    const EXTENSIONS: &str = "env pem key p12 pfx jks keystore ppk";
    const STEMS: &str = "secret secrets *_secret *_secrets client_secret* credentials *_credentials password \
        passwords *api_key *api_keys *apikey *private_key";
    // These are also the names of code about tokens and tensors.
    const STEMS_OF_OTHERS: &str = "token *_token key keys *_key";
    if kind == Kind::Code {
        let sounds_like_one =
            ["secret", "credential", "password", "key"].iter().any(|word| stem.contains(word));
        return sounds_like_one && matches_any(stem, STEMS);
    }
    // As in `server.key.bak` and `prod.env~`.
    let mut extensions = name.split('.').skip(1).map(|extension| extension.trim_end_matches('~'));
    matches_any(name, NAMES)
        || extensions.any(|extension| matches_any(extension, EXTENSIONS))
        || matches_any(stem, STEMS)
        || matches_any(stem, STEMS_OF_OTHERS)
            && !(is_config_folder(folder) && (kind == Kind::Config || name.ends_with(".json")))
        || folder
            .split('/')
            .any(|name| matches_any(name, "secret secrets .secrets credentials .ssh .aws"))
}

/// Code or configuration, as opposed to data, results and prose.
pub fn is_code(path: &str) -> bool {
    kind(path) <= Kind::Config
}

/// Whether a trainer may behave differently because the file is there. Notes and pictures are left out.
pub fn may_be_looked_for(path: &str) -> bool {
    !matches_any(
        &path.to_ascii_lowercase(),
        "*.md *.rst *.html *.ipynb *.tex *.pdf *.png *.svg *.log *.out",
    )
}

/// What a person may have written, and so may hold a secret.
pub fn is_text(path: &str) -> bool {
    !matches!(kind(path), Kind::Other | Kind::Data | Kind::Weights)
}

/// In one of these, folders are named after what they configure, such as `data` or `wandb`.
pub fn is_config_folder(folder: &str) -> bool {
    folder
        .split('/')
        .any(|name| matches_any(name, "conf confs config* cfg cfgs *_config *_configs"))
}

fn has_part(folder: &str, list: &str) -> bool {
    folder.split('/').any(|name| matches_any(name, list)) && !is_config_folder(folder)
}

pub fn is_data_folder(folder: &str) -> bool {
    has_part(folder, "data dataset datasets")
}

/// The last kind of untracked file that can be a source in this folder.
pub fn widest_kind_in(folder: &str) -> Kind {
    if is_data_folder(folder) { Kind::Config } else { Kind::Other }
}

pub fn is_output_folder(folder: &str) -> bool {
    has_part(
        folder,
        "out out-* out_* output outputs runs log logs *_logs result results checkpoint checkpoints checkpoint-* ckpt ckpts save saved work_dirs",
    )
}

/// Tools fill these, and nothing in them is a source unless git tracks it.
pub fn is_made_by_tools(folder: &str) -> bool {
    let name = folder.rsplit('/').next().unwrap_or(folder);
    matches_any(name, ".* __pycache__ node_modules site-packages *.egg-info")
}

/// The same, unless the folder has code directly in it.
pub fn is_named_after_tool(folder: &str) -> bool {
    let name = folder.trim_end_matches('/').rsplit('/').next().unwrap_or(folder);
    matches_any(name, "wandb lightning_logs mlruns multirun") && !is_config_folder(folder)
}

/// Whether a file of this name shows that its folder is an environment, a cache or a store.
pub fn marks_foreign_folder(name: &str) -> bool {
    matches!(name, "pyvenv.cfg" | "conda-meta" | "CACHEDIR.TAG" | "stoker.db")
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECRETS: &str = ".env a/.env.local .env~ .env-prod prod.env id_rsa secrets.prod.yaml secrets.py \
        secrets.json.bak secrets/wandb.txt hf-token.txt token.yaml .wandb-key server.key.bak credentials.csv";

    #[test]
    fn secrets_are_told_from_code_that_only_sounds_like_one() {
        for name in SECRETS.split_whitespace() {
            assert_eq!(kind(name), Kind::Secret, "{name}");
        }
        for name in [
            "env.py",
            "token.py",
            "cls_token.py",
            "keys.py",
            "metrics.py",
            "configs/logger/output.json",
        ] {
            assert!(is_code(name), "{name}");
        }
    }
}
