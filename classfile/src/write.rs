//! Writing small class files. There are no stack maps, so code with branches must be trusted or of an old version.

use rustc_hash::FxHashMap;

use crate::bytecode::opcode;
use crate::{Kind, attribute};

/// A class file in the making.
#[derive(Default)]
pub struct ClassWriter {
    pool: Vec<u8>,
    indices: FxHashMap<Box<[u8]>, u16>,
    entries: usize,
    fields: Table,
    methods: Table,
    overflowed: bool,
}

#[derive(Default)]
struct Table {
    count: u16,
    bytes: Vec<u8>,
}

fn put(bytes: &mut Vec<u8>, words: &[u16]) {
    bytes.extend(words.iter().flat_map(|word| word.to_be_bytes()));
}

impl ClassWriter {
    /// `length` as a class file holds it. If it can't, neither can the class be finished.
    fn narrow(&mut self, length: usize) -> u16 {
        self.overflowed |= length >= u16::MAX.into();
        length as u16
    }

    fn constant(&mut self, tag: u8, words: &[u16], bytes: &[u8]) -> u16 {
        let start = self.pool.len();
        self.pool.push(tag);
        put(&mut self.pool, words);
        self.pool.extend(bytes);
        if let Some(&index) = self.indices.get(&self.pool[start..]) {
            self.pool.truncate(start);
            return index;
        }
        let index = self.narrow(self.entries + 1);
        self.entries += if matches!(tag, 5 | 6) { 2 } else { 1 };
        self.indices.insert(self.pool[start..].into(), index);
        index
    }

    /// The index of a `Utf8` entry. This and the next few add the entry if there is none.
    pub fn utf8(&mut self, text: &[u8]) -> u16 {
        let length = self.narrow(text.len());
        self.constant(1, &[length], text)
    }

    pub fn long(&mut self, value: i64) -> u16 {
        self.constant(5, &[], &value.to_be_bytes())
    }

    pub fn class(&mut self, name: &[u8]) -> u16 {
        let name = self.utf8(name);
        self.constant(7, &[name], &[])
    }

    pub fn string(&mut self, text: &[u8]) -> u16 {
        let text = self.utf8(text);
        self.constant(8, &[text], &[])
    }

    /// A field or, by its descriptor, a method of the `Class` entry `class`.
    pub fn member(&mut self, class: u16, in_interface: bool, name: &[u8], descriptor: &[u8]) -> u16 {
        let names = [self.utf8(name), self.utf8(descriptor)];
        let name_and_type = self.constant(12, &names, &[]);
        let tag = if descriptor.starts_with(b"(") { 10 + u8::from(in_interface) } else { 9 };
        self.constant(tag, &[class, name_and_type], &[])
    }

    pub fn add_field(&mut self, access: u16, name: &[u8], descriptor: &[u8]) {
        let words = [access, self.utf8(name), self.utf8(descriptor), 0];
        put(&mut self.fields.bytes, &words);
        self.fields.count += 1;
    }

    pub fn add_method(&mut self, access: u16, name: &[u8], descriptor: &[u8], code: &Assembler) {
        let thrown = (!code.thrown.is_empty()).then(|| self.utf8(attribute::EXCEPTIONS));
        let words = [
            access,
            self.utf8(name),
            self.utf8(descriptor),
            1 + u16::from(thrown.is_some()),
            self.utf8(attribute::CODE),
        ];
        // Beyond half the limit, a branch might not reach.
        let length = u32::from(self.narrow(2 * code.bytes.len()) / 2);
        let (handlers, exceptions) = (self.narrow(code.handlers.len()), self.narrow(code.thrown.len()));
        let bytes = &mut self.methods.bytes;
        put(bytes, &words);
        bytes.extend((12 + length + 8 * u32::from(handlers)).to_be_bytes());
        put(bytes, &[code.max_stack, code.max_locals]);
        bytes.extend(length.to_be_bytes());
        bytes.extend(&code.bytes);
        put(bytes, &[handlers]);
        put(bytes, code.handlers.as_flattened());
        put(bytes, &[0]);
        if let Some(name) = thrown {
            put(bytes, &[name]);
            bytes.extend((2 + 2 * u32::from(exceptions)).to_be_bytes());
            put(bytes, &[exceptions]);
            put(bytes, &code.thrown);
        }
        self.methods.count += 1;
    }

    /// The class file, unless it would exceed a limit of the format. The classes are `Class` entries.
    pub fn finish(mut self, major: u16, access: u16, this: u16, parent: u16, interfaces: &[u16]) -> Option<Vec<u8>> {
        let mut bytes = Vec::with_capacity(64 + self.pool.len() + self.fields.bytes.len() + self.methods.bytes.len());
        put(&mut bytes, &[0xcafe, 0xbabe, 0, major, self.narrow(self.entries + 1)]);
        bytes.extend(&self.pool);
        put(&mut bytes, &[access, this, parent, self.narrow(interfaces.len())]);
        put(&mut bytes, interfaces);
        for table in [&self.fields, &self.methods] {
            put(&mut bytes, &[table.count]);
            bytes.extend(&table.bytes);
        }
        put(&mut bytes, &[0]);
        (!self.overflowed).then_some(bytes)
    }
}

/// A forward branch whose target is yet to be given.
#[must_use]
pub struct Jump(usize);

/// The code of a method in the making.
pub struct Assembler {
    pub bytes: Vec<u8>,
    pub max_stack: u16,
    /// Grows to hold each local that is loaded or stored.
    pub max_locals: u16,
    /// The `Class` entries of the exceptions that the method declares.
    pub thrown: Vec<u16>,
    handlers: Vec<[u16; 4]>,
}

/// The place of a kind in each family of opcodes.
fn family(kind: Kind) -> u8 {
    match kind {
        Kind::Long => 1,
        Kind::Float => 2,
        Kind::Double => 3,
        Kind::Reference => 4,
        Kind::Void => 5,
        _ => 0,
    }
}

impl Assembler {
    pub fn new(max_stack: u16, max_locals: u16) -> Assembler {
        Assembler { bytes: Vec::with_capacity(64), max_stack, max_locals, thrown: Vec::new(), handlers: Vec::new() }
    }

    pub fn op(&mut self, op: u8) -> &mut Self {
        self.bytes.push(op);
        self
    }

    /// An instruction with a 16-bit operand.
    pub fn with(&mut self, op: u8, operand: u16) -> &mut Self {
        put(&mut self.op(op).bytes, &[operand]);
        self
    }

    pub fn int(&mut self, value: i16) -> &mut Self {
        self.with(opcode::SIPUSH, value as u16)
    }

    fn local(&mut self, first: u8, kind: Kind, local: u16) -> &mut Self {
        self.max_locals = self.max_locals.max(local + kind.slots());
        match u8::try_from(local) {
            Ok(local) => self.op(first + family(kind)).op(local),
            Err(_) => self.op(opcode::WIDE).with(first + family(kind), local),
        }
    }

    pub fn load(&mut self, kind: Kind, local: u16) -> &mut Self {
        self.local(opcode::ILOAD, kind, local)
    }

    pub fn store(&mut self, kind: Kind, local: u16) -> &mut Self {
        self.local(opcode::ISTORE, kind, local)
    }

    /// Converts the number on the stack, if the two kinds differ there.
    pub fn convert(&mut self, from: Kind, to: Kind) -> &mut Self {
        match (family(from), family(to)) {
            (from, to) if from == to => self,
            (from, to) => self.op(opcode::I2L + 3 * from + to - u8::from(to > from)),
        }
    }

    /// Returns a value of `kind`, which may be `Void`.
    pub fn leave(&mut self, kind: Kind) -> &mut Self {
        self.op(opcode::IRETURN + family(kind))
    }

    /// The index of the next instruction.
    pub fn here(&self) -> u16 {
        self.bytes.len() as u16
    }

    /// Makes the next instruction the handler in `range` of the `Class` entry `caught`, or with zero of everything.
    pub fn catch(&mut self, range: std::ops::Range<u16>, caught: u16) -> &mut Self {
        self.handlers.push([range.start, range.end, self.here(), caught]);
        self
    }

    pub fn jump(&mut self, op: u8) -> Jump {
        Jump(self.with(op, 0).bytes.len() - 3)
    }

    /// Makes the next instruction the target of `jump`.
    pub fn land(&mut self, Jump(at): Jump) -> &mut Self {
        let offset = (self.bytes.len() - at) as u16;
        self.bytes[at + 1..at + 3].copy_from_slice(&offset.to_be_bytes());
        self
    }
}
