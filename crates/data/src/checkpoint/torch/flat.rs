//! Writing a flat state dictionary of some of an archive's tensors.

use std::collections::HashMap;

use super::archive::{Archive, Record};
use super::opcodes;
use crate::checkpoint::tensor::{Tensor, storage_class};
use crate::error::Fault;

const PROTOCOL_2: &[u8] = b"\x80\x02";
const EMPTY_DICT: &[u8] = b"}";
const EMPTY_TUPLE: &[u8] = b")";
const MARK: &[u8] = b"(";
const TUPLE: &[u8] = b"t";
const FALSE: &[u8] = b"\x89";
const LONG_OF_8_BYTES: &[u8] = b"\x8a\x08";
const PERSISTENT: &[u8] = b"Q";
const REDUCE: &[u8] = b"R";
const SET_ITEM: &[u8] = b"s";
const STOP: &[u8] = b".";

/// The pickle, and the records of the new archive. torch may work out where a storage lies, so
/// they are numbered from 0 and laid out in the order in which the pickle first names them.
pub fn state_dict(
    archive: &Archive,
    tensors: &[(String, &Tensor)],
) -> Result<(Vec<u8>, Vec<Record>), Fault> {
    let mut pickle = [PROTOCOL_2, EMPTY_DICT].concat();
    let mut storages = Vec::new();
    let mut keys = HashMap::new();
    for (name, tensor) in tensors {
        let view =
            tensor.view.as_ref().filter(|_| !tensor.dtype.starts_with('q')).ok_or_else(|| {
                let message =
                    format!("`{name}` is not a plain array, so it cannot be written alone");
                Fault::new(message, "strip the whole file, and take the model out of it in Python")
            })?;
        let records = &archive.records;
        let record = &records[records.partition_point(|own| own.start <= view.start) - 1];
        let key = *keys.entry(record.start).or_insert_with(|| {
            let top = &record.name[..record.name.len() - record.short_name().len()];
            let name = [top, format!("data/{}", storages.len()).as_bytes()].concat();
            storages.push(Record { name, ..record.clone() });
            storages.len() - 1
        });
        let typed = storage_class(&tensor.dtype);
        let (function, class, length) = match typed {
            Some(class) => ("v2", global("torch", class), record.length / view.element_bytes),
            None => ("v3", global("torch.storage", "UntypedStorage"), record.length),
        };
        let storage = [text("storage"), class, text(&key.to_string()), text("cpu"), number(length)];
        let mut arguments = vec![
            [&tuple(storage), PERSISTENT].concat(),
            number((view.start - record.start) / view.element_bytes),
            tuple(tensor.shape.iter().copied().map(number)),
            tuple(view.strides.iter().copied().map(number)),
            // It needs no gradient, and has no hooks.
            FALSE.to_vec(),
            [&global("collections", "OrderedDict"), EMPTY_TUPLE, REDUCE].concat(),
        ];
        arguments.extend(typed.is_none().then(|| global("torch", &tensor.dtype)));
        let rebuild = global("torch._utils", &format!("_rebuild_tensor_{function}"));
        pickle.extend([&text(name)[..], &rebuild, &tuple(arguments), REDUCE, SET_ITEM].concat());
    }
    pickle.extend(STOP);

    let is_storage = |record: &Record| record.short_name().starts_with(b"data/");
    let first_storage = archive.records.iter().position(is_storage).unwrap_or_default();
    let mut records = archive.records.clone();
    records.retain(|record| !is_storage(record));
    records.splice(first_storage..first_storage, storages);
    Ok((pickle, records))
}

fn text(text: &str) -> Vec<u8> {
    opcodes::text(text.as_bytes())
}

fn number(number: u64) -> Vec<u8> {
    [LONG_OF_8_BYTES, &number.to_le_bytes()].concat()
}

fn global(module: &str, name: &str) -> Vec<u8> {
    format!("c{module}\n{name}\n").into_bytes()
}

fn tuple(items: impl IntoIterator<Item = Vec<u8>>) -> Vec<u8> {
    [MARK, &Vec::from_iter(items).concat(), TUPLE].concat()
}
