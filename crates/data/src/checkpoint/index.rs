//! The JSON index of a sharded checkpoint, which says what file holds each tensor.

use std::collections::{BTreeSet, HashSet};
use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::names;
use super::names::Prefixes;
use super::tensor::Tensor;
use crate::error::{Fault, Result};

const LARGEST: u64 = 100_000_000;

pub struct Index {
    pub path: PathBuf,
    json: Json,
    /// The shards' file names, in order.
    shards: BTreeSet<String>,
}

#[derive(Deserialize, Serialize)]
struct Json {
    #[serde(flatten)]
    rest: Map<String, Value>,
    weight_map: Map<String, Value>,
}

impl Index {
    /// None if the file is not JSON.
    pub fn read(path: &Path) -> Result<Option<Self>> {
        Self::parse(path).map_err(|fault| fault.at(path))
    }

    fn parse(path: &Path) -> Result<Option<Self>, Fault> {
        if !path.metadata()?.is_file() {
            return Ok(None);
        }
        let mut file = File::open(path)?.take(LARGEST);
        let mut bytes = Vec::new();
        file.by_ref().take(64).read_to_end(&mut bytes)?;
        let decode = |bytes: &[u8]| encoding_rs::UTF_8.decode(bytes).0.into_owned();
        // The length that starts a safetensors file may spell a brace.
        if !decode(&bytes).trim_start().starts_with('{') || super::safe::is_header(&bytes) {
            return Ok(None);
        }
        file.read_to_end(&mut bytes)?;
        let not_an_index = |cause: String| {
            let hint = "give the file that is named like `model.safetensors.index.json`";
            Fault::new(format!("this is not an index of shards: {cause}"), hint)
        };
        let json: Json = serde_json::from_str(&decode(&bytes))
            .map_err(|error| not_an_index(error.to_string()))?;
        let file_name = |shard: &Value| match shard.as_str() {
            Some(name) if Path::new(name).file_name() == Some(name.as_ref()) => Ok(name.to_owned()),
            _ => Err(not_an_index(format!("{shard} is not the name of a file beside it"))),
        };
        let shards = json.weight_map.values().map(file_name).collect::<Result<_, _>>()?;
        Ok(Some(Self { path: path.to_owned(), json, shards }))
    }

    pub fn shard_paths(&self) -> Vec<PathBuf> {
        self.shards.iter().map(|name| self.path.with_file_name(name)).collect()
    }

    /// Refuses shards that lack what the index promises.
    pub fn check(&self, tensors: &[Tensor]) -> Result<()> {
        let present: HashSet<&str> = tensors.iter().map(|tensor| &tensor.name[..]).collect();
        match self.json.weight_map.iter().find(|(name, _)| !present.contains(&name[..])) {
            Some((name, shard)) => {
                let message = format!("`{name}` should be in {shard}, but is in no shard");
                Err(Fault::new(message, "the index and the shards are of different saves")
                    .at(&self.path))
            }
            None => Ok(()),
        }
    }

    pub fn stripped(&self, prefixes: &Prefixes) -> Result<Vec<u8>> {
        let Json { rest, weight_map } = &self.json;
        let renamed = || weight_map.keys().map(|name| (&name[..], prefixes.strip(name)));
        names::check_distinct(renamed()).map_err(|fault| fault.at(&self.path))?;
        let weight_map = renamed().map(|(old, new)| (new, weight_map[old].clone())).collect();
        let json = serde_json::json!(Json { rest: rest.clone(), weight_map });
        Ok(format!("{json:#}\n").into_bytes())
    }

    /// The index of these tensors alone, under new names.
    pub fn with_only(&self, tensors: &[(String, &Tensor)]) -> Vec<u8> {
        let shards = Vec::from_iter(&self.shards);
        let weight_map = Map::from_iter(
            tensors.iter().map(|(name, own)| (name.clone(), shards[own.shard][..].into())),
        );
        let size = tensors.iter().filter_map(|(_, own)| own.bytes()).fold(0, u64::saturating_add);
        let json = serde_json::json!({"metadata": {"total_size": size}, "weight_map": weight_map});
        format!("{json:#}\n").into_bytes()
    }
}

/// The one checkpoint in a folder such as `save_pretrained` makes.
pub fn find_in(folder: &Path) -> Result<PathBuf> {
    const ENDINGS: [&str; 6] =
        [".safetensors.index.json", ".index.json", ".safetensors", "model.bin", ".pt", ".pth"];
    let entries = fs::read_dir(folder).map_err(|error| Fault::Read(error).at(folder))?;
    let names: BTreeSet<String> =
        entries.filter_map(|entry| entry.ok()?.file_name().into_string().ok()).collect();
    let ending_in = |ending| names.iter().filter(|name| name.ends_with(ending)).collect::<Vec<_>>();
    let fault = match ENDINGS.into_iter().map(ending_in).find(|found| !found.is_empty()).as_deref()
    {
        Some([only]) => return Ok(folder.join(only)),
        Some([first, ..]) => Fault::new(
            "this folder holds several checkpoints",
            format!("name one, such as `{}`", folder.join(first).display()),
        ),
        _ => Fault::new("this folder holds no checkpoint", "name the file itself"),
    };
    Err(fault.at(folder))
}
