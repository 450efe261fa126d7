//! A pickle as a graph of inert values. A call is only recorded, so nothing is imported or run.

use std::collections::HashMap;
use std::ops::Range;

use super::fault::damaged;
use super::opcodes::{self, Op, Take};
use crate::error::Fault;

/// Bounds the memory, at about 100 bytes each. A tensor takes about 30.
const MOST_INSTRUCTIONS: usize = 16 << 20;

#[derive(Clone, Copy)]
pub enum Value {
    Opaque,
    Int(i64),
    /// The number of a mention.
    Text(usize),
    /// The number of an object.
    Object(usize),
}

/// An instruction that puts a string on the stack. One string can have many, through the memo.
pub struct Mention<'a> {
    pub text: &'a [u8],
    pub span: Range<usize>,
    /// The number of the mention that spells it out.
    pub original: usize,
}

#[derive(Clone, Copy)]
pub enum Kind<'a> {
    Sequence,
    Dict,
    Global {
        module: &'a [u8],
        name: &'a [u8],
    },
    Call {
        function: Value,
        arguments: Value,
    },
    /// A reference to something outside the pickle.
    Persistent(Value),
}

pub struct Object<'a> {
    pub kind: Kind<'a>,
    pub items: Vec<Value>,
    pub entries: Vec<[Value; 2]>,
    /// Usually a dictionary of its attributes.
    pub state: Value,
}

pub struct Pickle<'a> {
    pub bytes: &'a [u8],
    pub root: Value,
    pub objects: Vec<Object<'a>>,
    pub mentions: Vec<Mention<'a>>,
    /// The instructions that give the length of what follows them.
    pub frames: Vec<Range<usize>>,
}

impl<'a> Pickle<'a> {
    pub fn parse(bytes: &'a [u8]) -> Result<Self, Fault> {
        let pickle =
            Self { bytes, root: Value::Opaque, objects: vec![], mentions: vec![], frames: vec![] };
        let mut machine = Machine { pickle, stack: vec![], marks: vec![], memo: HashMap::new() };
        let mut rest = bytes;
        for _ in 0..MOST_INSTRUCTIONS {
            let start = bytes.len() - rest.len();
            let broken = || damaged(format!("its pickle makes no sense at byte {start}"));
            let op = opcodes::next(&mut rest).ok_or_else(broken)?;
            let is_last = matches!(op, Op::Stop);
            machine.apply(op, start..bytes.len() - rest.len()).ok_or_else(broken)?;
            if is_last {
                return Ok(machine.pickle);
            }
        }
        Err(Fault::new(
            format!("its pickle has more than the limit of {MOST_INSTRUCTIONS} instructions"),
            "save long lists of numbers as tensors",
        ))
    }

    pub fn object(&self, value: Value) -> Option<&Object<'a>> {
        let Value::Object(number) = value else { return None };
        Some(&self.objects[number])
    }

    pub fn text(&self, value: Value) -> Option<&'a str> {
        let Value::Text(number) = value else { return None };
        str::from_utf8(self.mentions[number].text).ok()
    }

    /// The module and the name of a class or a function.
    pub fn global(&self, value: Value) -> Option<(&'a str, &'a str)> {
        let Kind::Global { module, name } = self.object(value)?.kind else { return None };
        str::from_utf8(module).ok().zip(str::from_utf8(name).ok())
    }

    pub fn items(&self, value: Value) -> &[Value] {
        self.object(value).map_or(&[], |object| &object.items)
    }

    pub fn entries(&self, value: Value) -> &[[Value; 2]] {
        self.object(value).map_or(&[], |object| &object.entries)
    }
}

struct Machine<'a> {
    pickle: Pickle<'a>,
    stack: Vec<Value>,
    marks: Vec<usize>,
    memo: HashMap<u32, Value>,
}

impl<'a> Machine<'a> {
    fn apply(&mut self, op: Op<'a>, span: Range<usize>) -> Option<()> {
        match op {
            Op::Nothing => {}
            Op::Frame => self.pickle.frames.push(span),
            Op::Stop => self.pickle.root = self.stack.pop()?,
            Op::Mark => self.marks.push(self.stack.len()),
            Op::Int(number) => self.stack.push(Value::Int(number)),
            Op::Text(text) => self.mention(text, span, self.pickle.mentions.len()),
            Op::Opaque(take) => self.take(take).map(|_| self.stack.push(Value::Opaque))?,
            Op::Global { module, name } => self.create(Kind::Global { module, name }),
            Op::StackGlobal => {
                let [Value::Text(module), Value::Text(name)] = self.take(Take::Count(2))?[..]
                else {
                    return None;
                };
                let [module, name] = [module, name].map(|number| self.pickle.mentions[number].text);
                self.create(Kind::Global { module, name });
            }
            Op::Sequence(take) => {
                let items = self.take(take)?;
                self.create(Kind::Sequence);
                self.top()?.items = items;
            }
            Op::Dict(take) => {
                let items = self.take(take)?;
                self.create(Kind::Dict);
                self.top()?.entries.extend(items.as_chunks().0);
            }
            Op::Append(take) => {
                let items = self.take(take)?;
                self.top()?.items.extend(items);
            }
            Op::SetItems(take) => {
                let items = self.take(take)?;
                self.top()?.entries.extend(items.as_chunks().0);
            }
            Op::Call(take) => {
                let [function, arguments] = *self.take(take)?.first_chunk()?;
                self.create(Kind::Call { function, arguments });
            }
            Op::Build => {
                let state = self.stack.pop()?;
                self.top()?.state = state;
            }
            Op::Persistent => self.stack.pop().map(|id| self.create(Kind::Persistent(id)))?,
            Op::Pop(take) => _ = self.take(take)?,
            Op::Put(slot) => {
                self.memo.insert(slot.unwrap_or(self.memo.len() as u32), *self.stack.last()?);
            }
            Op::Get(slot) => match *self.memo.get(&slot)? {
                Value::Text(number) => {
                    let Mention { text, original, .. } = self.pickle.mentions[number];
                    self.mention(text, span, original);
                }
                value => self.stack.push(value),
            },
        }
        Some(())
    }

    fn take(&mut self, take: Take) -> Option<Vec<Value>> {
        let from = match take {
            Take::Count(count) => self.stack.len().checked_sub(count)?,
            Take::ToMark => self.marks.pop().filter(|&mark| mark <= self.stack.len())?,
        };
        Some(self.stack.drain(from..).collect())
    }

    fn top(&mut self) -> Option<&mut Object<'a>> {
        let &Value::Object(number) = self.stack.last()? else { return None };
        Some(&mut self.pickle.objects[number])
    }

    fn create(&mut self, kind: Kind<'a>) {
        self.stack.push(Value::Object(self.pickle.objects.len()));
        let object = Object { kind, items: vec![], entries: vec![], state: Value::Opaque };
        self.pickle.objects.push(object);
    }

    fn mention(&mut self, text: &'a [u8], span: Range<usize>, original: usize) {
        self.stack.push(Value::Text(self.pickle.mentions.len()));
        self.pickle.mentions.push(Mention { text, span, original });
    }
}
