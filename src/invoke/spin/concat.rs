//! `StringConcatFactory`: measures the parts, then fills an array of the exact size from its end.

use carafe_classfile::Kind;
use carafe_classfile::bytecode::opcode::*;

use super::builder::Builder;
use super::{Site, need};
use crate::meta::{Class, Constant, Link, P};
use crate::runtime::Result;
use crate::thread::Thread;

/// In a recipe, these stand for the next argument and the next constant.
const ARGUMENT: u8 = 1;
const CONSTANT: u8 = 2;
const MAX_SLOTS: u16 = 200;

const STRING: &str = "Ljava/lang/String;";

pub fn spin(thread: &mut Thread, site: &Site) -> Result<Option<Link>> {
    let signature = &site.signature;
    let texts = need!(texts(site).filter(|texts| texts.len() == signature.parameters.len() + 1));
    need!(if signature.slots() <= MAX_SLOTS && crate::class!("java/lang/String").is_subtype_of(signature.result));
    let mut builder = Builder::new(site.caller, "$$StringConcat");
    builder.begin(signature.slots(), 0);
    let kinds: Vec<Kind> = signature.parameters.iter().map(|parameter| parameter.kind).collect();
    need!(builder.concatenate(helper(thread)?, &kinds, 0, &texts));
    builder.link(thread, site)
}

pub fn helper(thread: &mut Thread) -> Result<P<Class>> {
    crate::class!(thread, "java/lang/StringConcatHelper")
}

/// The text before each argument, and after the last.
fn texts(site: &Site) -> Option<Vec<Vec<u8>>> {
    let string =
        |position| if let Constant::String(text) = site.argument(position) { Some(text.bytes()) } else { None };
    let (mut texts, mut used) = (vec![Vec::new()], 1);
    for &byte in string(0)? {
        match byte {
            ARGUMENT => texts.push(Vec::new()),
            CONSTANT => {
                texts.last_mut()?.extend(string(used)?);
                used += 1;
            }
            _ => texts.last_mut()?.push(byte),
        }
    }
    (used == site.arguments.len()).then_some(texts)
}

/// The length of the texts but the last, with 1 above it if any of them needs UTF-16.
fn length_and_coder(texts: &[Vec<u8>]) -> i64 {
    let starts_char = |byte: &&u8| !(0x80..0xc0).contains(*byte);
    let length = texts[..texts.len() - 1].iter().flatten().filter(starts_char).count();
    i64::from(texts.iter().flatten().any(|&byte| byte >= 0xc4)) << 32 | length as i64
}

impl Builder {
    /// Returns `texts` with the values in the locals from `first` on between them.
    pub fn concatenate(&mut self, helper: P<Class>, kinds: &[Kind], first: u16, texts: &[Vec<u8>]) -> Option<()> {
        let pieces = kinds.len() + texts.iter().filter(|text| !text.is_empty()).count();
        if pieces == 2 && kinds.iter().all(|&kind| kind == Kind::Reference) {
            for (position, text) in (0..).zip(texts) {
                if !text.is_empty() {
                    self.string(text);
                }
                if usize::from(position) < kinds.len() {
                    self.code.load(Kind::Reference, first + position);
                }
            }
            self.call(helper, "simpleConcat", &format!("(Ljava/lang/Object;Ljava/lang/Object;){STRING}"))?;
            self.code.leave(Kind::Reference);
            return Some(());
        }

        let parts = self.stringify(helper, kinds, first)?;
        let (array, index) = (self.code.max_locals, self.code.max_locals + 1);
        self.code.with(LDC2_W, self.file.long(length_and_coder(texts)));
        for (kind, local, descriptor) in &parts {
            self.code.load(*kind, *local);
            self.call(helper, "mix", &format!("(J{descriptor})J"))?;
        }
        self.code.store(Kind::Long, index);
        self.string(texts.last()?);
        self.code.load(Kind::Long, index);
        self.call(helper, "newArrayWithSuffix", &format!("({STRING}J)[B"))?;
        self.code.op(DUP).store(Kind::Reference, array).load(Kind::Long, index);
        for ((kind, local, descriptor), text) in parts.iter().zip(texts).rev() {
            self.code.load(Kind::Reference, array).load(*kind, *local);
            self.string(text);
            self.call(helper, "prepend", &format!("(J[B{descriptor}{STRING})J"))?;
        }
        self.call(helper, "newString", &format!("([BJ){STRING}"))?;
        self.code.leave(Kind::Reference);
        Some(())
    }

    /// Turns each value whose length can't be told into a string, in order. Gives each one's kind, local and descriptor.
    fn stringify(
        &mut self,
        helper: P<Class>,
        kinds: &[Kind],
        mut local: u16,
    ) -> Option<Vec<(Kind, u16, &'static str)>> {
        let mut parts = Vec::with_capacity(kinds.len());
        for &kind in kinds {
            let descriptor = match kind {
                Kind::Boolean => "Z",
                Kind::Char => "C",
                Kind::Long => "J",
                Kind::Float => "F",
                Kind::Double => "D",
                Kind::Reference => "Ljava/lang/Object;",
                _ => "I",
            };
            if matches!(kind, Kind::Float | Kind::Double | Kind::Reference) {
                self.code.load(kind, local);
                self.call(helper, "stringOf", &format!("({descriptor}){STRING}"))?;
                self.code.store(Kind::Reference, local);
                parts.push((Kind::Reference, local, STRING));
            } else {
                parts.push((kind, local, descriptor));
            }
            local += kind.slots();
        }
        Some(parts)
    }
}
