//! A tensor: what it is, and where its numbers lie.

use std::collections::HashMap;

use super::tiles::{Float, View};

/// torch's name of each type, its bytes, the name of its storage class, and safetensors' name.
const TYPES: [(&str, u64, &str, &str); 19] = [
    ("float64", 8, "DoubleStorage", "F64"),
    ("float32", 4, "FloatStorage", "F32"),
    ("float16", 2, "HalfStorage", "F16"),
    ("bfloat16", 2, "BFloat16Storage", "BF16"),
    ("float8_e4m3fn", 1, "", "F8_E4M3"),
    ("float8_e5m2", 1, "", "F8_E5M2"),
    ("complex128", 16, "ComplexDoubleStorage", ""),
    ("complex64", 8, "ComplexFloatStorage", "C64"),
    ("int64", 8, "LongStorage", "I64"),
    ("int32", 4, "IntStorage", "I32"),
    ("int16", 2, "ShortStorage", "I16"),
    ("int8", 1, "CharStorage", "I8"),
    ("uint64", 8, "", "U64"),
    ("uint32", 4, "", "U32"),
    ("uint16", 2, "", "U16"),
    ("uint8", 1, "ByteStorage", "U8"),
    ("bool", 1, "BoolStorage", "BOOL"),
    ("qint8", 1, "QInt8Storage", ""),
    ("quint8", 1, "QUInt8Storage", ""),
];

/// torch's name for a type however a file spells it, and its bytes where they are known.
pub(super) fn dtype(spelling: &str) -> (String, Option<u64>) {
    let is_it = |(name, _, storage, safe): &&_| [name, storage, safe].contains(&&spelling);
    match TYPES.iter().find(is_it).filter(|_| !spelling.is_empty()) {
        Some(&(name, bytes, ..)) => (name.to_owned(), Some(bytes)),
        None => (spelling.to_lowercase(), None),
    }
}

/// torch's class for a storage of this type. Its newer types have none.
pub(super) fn storage_class(dtype: &str) -> Option<&'static str> {
    TYPES.iter().find(|(name, ..)| *name == dtype).map(|own| own.2).filter(|own| !own.is_empty())
}

#[derive(Clone, Debug, Default)]
pub struct Tensor {
    /// The keys that lead to it, joined by dots.
    pub name: String,
    /// As torch names it, like `bfloat16`. For one that is not a plain array, its kind: `sparse`.
    pub dtype: String,
    pub shape: Vec<u64>,
    /// The earlier tensor whose very numbers these are.
    pub tied_to: Option<String>,
    /// The name without the prefixes of wrappers.
    pub(super) plain_name: String,
    /// Its key in a safetensors file, which narrowing leaves as it is.
    pub(super) stored_name: String,
    pub(super) shard: usize,
    /// None if it is not a plain array.
    pub(super) view: Option<View>,
}

impl Tensor {
    pub fn elements(&self) -> u64 {
        self.shape.iter().fold(1, |count, &length| count.saturating_mul(length))
    }

    /// None if it is not a plain array.
    pub fn bytes(&self) -> Option<u64> {
        self.view.as_ref().map(|view| self.elements().saturating_mul(view.element_bytes))
    }

    /// Whether it holds whole numbers or flags, which are counters and masks rather than weights.
    pub fn is_integral(&self) -> bool {
        ["int", "uint", "bool"].iter().any(|kind| self.dtype.starts_with(kind))
    }

    pub(super) fn numbers(&self) -> Option<(Float, &View)> {
        Float::named(&self.dtype).zip(self.view.as_ref())
    }

    pub(super) fn under(&self, prefix: &str) -> Option<Self> {
        let rest = |name: &str| name.strip_prefix(prefix).map(str::to_owned);
        let name = rest(&self.name).or_else(|| rest(&self.plain_name))?;
        let plain_name = super::names::Prefixes::default()
            .strip(&rest(&self.plain_name).unwrap_or(name.clone()));
        Some(Self { name, plain_name, ..self.clone() })
    }
}

pub(super) fn mark_ties(tensors: &mut [Tensor]) {
    let mut firsts = HashMap::new();
    for index in 0..tensors.len() {
        let tensor @ Tensor { shard, dtype, shape, view, .. } = &tensors[index];
        let Some(view) = view.as_ref().filter(|_| tensor.elements() > 0) else { continue };
        let first = *firsts.entry((*shard, dtype.clone(), view.footprint(shape))).or_insert(index);
        tensors[index].tied_to = (first != index).then(|| tensors[first].name.clone());
    }
}
