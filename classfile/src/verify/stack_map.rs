//! The `StackMapTable` attribute (JVMS 4.7.4).

use std::ops::Range;

use super::types::Type;
use super::{Fault, Hierarchy, TOO_COMPLEX, TYPE_BUDGET, Verdict, Verifier, require};
use crate::attribute::STACK_MAP_TABLE;
use crate::bytecode::opcode;
use crate::reader::Reader;

/// The frames that one method declares, in bytecode order.
#[derive(Default)]
pub(super) struct StackMaps {
    pub frames: Vec<Declared>,
    /// The locals that the frames refer to. A frame shares those of the one before if it can.
    pub locals: Vec<Type>,
    pub stacks: Vec<Type>,
    /// The offsets of `Uninitialized` types, which must turn out to start instructions.
    pub creations: Vec<u16>,
}

#[derive(Clone)]
pub(super) struct Declared {
    pub bci: u32,
    /// The locals beyond these are `Top`.
    pub locals: Range<usize>,
    pub stack: Range<usize>,
    pub constructing: bool,
}

macro_rules! malformed {
    ($what:literal) => {
        Box::new(Fault::Format(concat!("StackMapTable format error: ", $what)))
    };
}

impl From<crate::Error> for Box<Fault> {
    fn from(_: crate::Error) -> Box<Fault> {
        malformed!("access beyond the end of attribute")
    }
}

impl<H: Hierarchy> Verifier<'_, '_, H> {
    /// Reads the method's frames into `maps`. The current frame is that on entry, with `arguments` locals in use.
    pub(super) fn read_stack_maps(&mut self, maps: &mut StackMaps, arguments: usize) -> Verdict {
        maps.frames.clear();
        maps.locals.clear();
        maps.stacks.clear();
        maps.creations.clear();
        let Some(bytes) = self.code.attributes.find(&self.types.class.pool, STACK_MAP_TABLE) else { return Ok(()) };
        let reader = &mut Reader(bytes);
        maps.locals.extend(self.frame.locals.iter().take(arguments));
        let (mut locals, mut next) = (0..maps.locals.len(), 0);
        for _ in 0..reader.u16()? {
            let tag = reader.u8()?;
            let delta = match tag {
                0..128 => (tag % 64).into(),
                128..247 => return Err(malformed!("reserved frame type")),
                247.. => reader.u16()?,
            };
            let mut depth = u16::from(matches!(tag, 64..128 | 247));
            match tag {
                248..=250 => {
                    for _ in tag..251 {
                        let last = maps.locals[locals.clone()].last().ok_or_else(|| malformed!("bad chop"))?;
                        locals.end -= 1 + usize::from(*last == Type::HALF);
                    }
                }
                252..=254 => {
                    if locals.end != maps.locals.len() {
                        let start = maps.locals.len();
                        maps.locals.extend_from_within(locals);
                        locals = start..start;
                    }
                    locals.end =
                        self.read_types(reader, (tag - 251).into(), &mut maps.locals, &mut maps.creations)?.end;
                }
                255 => {
                    let count = reader.u16()?;
                    locals = self.read_types(reader, count, &mut maps.locals, &mut maps.creations)?;
                    depth = reader.u16()?;
                }
                _ => {}
            }
            let stack = self.read_types(reader, depth, &mut maps.stacks, &mut maps.creations)?;
            if locals.len() > self.code.max_locals.into() || stack.len() > self.code.max_stack.into() {
                return Err(malformed!("bad type array size"));
            }
            let bci = next + u32::from(delta);
            require((bci as usize) < self.code.bytes.len(), "StackMapTable error: bad offset")?;
            require(maps.locals.len() <= TYPE_BUDGET, TOO_COMPLEX)?;
            let constructing = maps.locals[locals.clone()].contains(&Type::UNINITIALIZED_THIS);
            maps.frames.push(Declared { bci, locals: locals.clone(), stack, constructing });
            next = bci + 1;
        }
        if reader.0.is_empty() { Ok(()) } else { Err(malformed!("wrong attribute size")) }
    }

    fn read_types(
        &mut self,
        reader: &mut Reader<'_>,
        count: u16,
        slots: &mut Vec<Type>,
        creations: &mut Vec<u16>,
    ) -> Verdict<Range<usize>> {
        let start = slots.len();
        for _ in 0..count {
            let read = match reader.u8()? {
                tag @ 0..7 => {
                    [Type::TOP, Type::INT, Type::FLOAT, Type::DOUBLE, Type::LONG, Type::NULL, Type::UNINITIALIZED_THIS]
                        [usize::from(tag)]
                }
                7 => self.types.of_class(reader.u16()?).map_err(|_| malformed!("bad class index"))?,
                8 => {
                    let bci = reader.u16()?;
                    if self.code.bytes.get(usize::from(bci)) != Some(&opcode::NEW) {
                        return Err(malformed!("bad offset for Uninitialized"));
                    }
                    creations.push(bci);
                    Type::uninitialized(bci)
                }
                _ => return Err(malformed!("bad verification type")),
            };
            read.push_onto(slots);
        }
        Ok(start..slots.len())
    }
}
