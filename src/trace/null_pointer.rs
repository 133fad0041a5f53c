//! The message of a `NullPointerException` (JEP 358): what the instruction could not do, and where the null came from.

use std::collections::BTreeMap;

use carafe_classfile::bytecode::{self, Instruction, InvokeKind};
use carafe_classfile::{Kind, attribute, descriptor, flow};

use crate::meta::{Code, Method, P};
use crate::runtime::frames::{JavaFrame, argument_slots};

/// How many steps of an access path a message shows.
const DETAIL: u32 = 5;

/// The state before an instruction.
#[derive(Clone, Default)]
struct State {
    /// For each stack slot, the instruction that pushed it, if that is the same on every path.
    sources: Vec<Option<u32>>,
    /// Which of the first 64 locals have been assigned.
    written: u64,
}

struct Analysis {
    method: P<Method>,
    code: Code,
    states: BTreeMap<u32, State>,
}

/// The message for an exception that the instruction of `frame` threw. None if the program made the exception itself.
pub fn message(frame: JavaFrame) -> Option<String> {
    let (method, bci) = (frame.method, u32::from(frame.bci));
    let mut analysis =
        Analysis { method, code: method.code().filter(|_| method.runs_bytecode())?, states: BTreeMap::new() };
    let instruction = analysis.instruction(bci)?;
    let action = analysis.action(instruction)?;
    let depth = usize::from(flow::effect(&instruction, &method.holder.pool)?.pops) - 1;
    analysis.run_to(bci);
    let source = analysis.source(bci, depth).and_then(|source| analysis.instruction(source));
    let what = if matches!(source, Some(Instruction::Invoke(..))) { "the return value of " } else { "" };
    Some(match analysis.operand(bci, depth, DETAIL) {
        Some(cause) => format!("{action} because {what}\"{cause}\" is null"),
        None => action,
    })
}

/// A type as source code spells it, with the two commonest classes unqualified.
fn abbreviate(name: String, is_parameter: bool) -> String {
    let is_common = |rest: &&str| {
        ["Object", "String"].iter().any(|&common| *rest == common || is_parameter && rest.starts_with(common))
    };
    name.strip_prefix("java.lang.").filter(is_common).map(str::to_owned).unwrap_or(name)
}

impl Analysis {
    fn instruction(&self, bci: u32) -> Option<Instruction<'static>> {
        Some(bytecode::decode(self.code.bytes, bci).ok()?.0)
    }

    /// Finds states, in bytecode order, until that at `goal` is known.
    fn run_to(&mut self, goal: u32) -> Option<()> {
        let caught = State { sources: vec![None], written: 0 };
        self.states.extend(self.code.handlers().map(|handler| (handler.handler.into(), caught.clone())));
        self.states.insert(0, State::default());
        let mut pending: std::collections::BTreeSet<u32> = self.states.keys().copied().collect();
        while let Some(bci) = pending.pop_first().filter(|&bci| bci != goal) {
            let (instruction, next) = bytecode::decode(self.code.bytes, bci).ok()?;
            let state = self.after(bci, &instruction)?;
            for target in instruction.targets().chain(instruction.falls_through().then_some(next)) {
                let known = self.states.entry(target).or_insert_with(|| {
                    pending.insert(target);
                    state.clone()
                });
                known.written |= state.written;
                known.sources.iter_mut().zip(&state.sources).filter(|(a, b)| a != b).for_each(|(a, _)| *a = None);
            }
        }
        Some(())
    }

    fn after(&self, bci: u32, instruction: &Instruction<'_>) -> Option<State> {
        let mut state = self.states[&bci].clone();
        let effect = flow::effect(instruction, &self.method.holder.pool)?;
        let popped = state.sources.split_off(state.sources.len().checked_sub(effect.pops.into())?);
        match *instruction {
            Instruction::Stack(op) => state.sources.extend(op.shuffle().1.iter().map(|&position| popped[position])),
            Instruction::CheckCast(_) => state.sources.extend(popped),
            Instruction::Store(kind, local) => {
                state.written |= ((1_u64 << kind.slots()) - 1).checked_shl(local.into()).unwrap_or(0);
            }
            _ => state.sources.extend((0..effect.pushes).map(|_| Some(bci))),
        }
        Some(state)
    }

    fn action(&self, instruction: Instruction<'_>) -> Option<String> {
        let pool = &self.method.holder.pool;
        let element = |kind: Kind| if kind == Kind::Byte { "byte/boolean" } else { kind.name() };
        Some(match instruction {
            Instruction::ArrayLoad(kind) => format!("Cannot load from {} array", element(kind)),
            Instruction::ArrayStore(kind) => format!("Cannot store to {} array", element(kind)),
            Instruction::ArrayLength => "Cannot read the array length".into(),
            Instruction::Throw => "Cannot throw exception".into(),
            Instruction::MonitorEnter => "Cannot enter synchronized block".into(),
            Instruction::MonitorExit => "Cannot exit synchronized block".into(),
            Instruction::GetField(index) => format!("Cannot read field \"{}\"", pool.member(index)?.name),
            Instruction::PutField(index) => format!("Cannot assign field \"{}\"", pool.member(index)?.name),
            Instruction::Invoke(kind, index) if kind != InvokeKind::Static && pool.member(index)?.name != "<init>" => {
                format!("Cannot invoke \"{}\"", self.member(index)?)
            }
            _ => return None,
        })
    }

    /// A field or method, after its class.
    fn member(&self, index: u16) -> Option<String> {
        let pool = &self.method.holder.pool;
        let member = pool.member(index)?;
        let name = format!("{}.{}", abbreviate(pool.utf8(member.class).text().replace('/', "."), false), member.name);
        if !member.descriptor.bytes().starts_with(b"(") {
            return Some(name);
        }
        let parameters = descriptor::parameters(member.descriptor.bytes()).map(descriptor::source_name);
        Some(format!("{name}({})", parameters.map(|name| abbreviate(name, true)).collect::<Vec<_>>().join(", ")))
    }

    /// The instruction that pushed the slot `depth` below the top of the stack at `bci`.
    fn source(&self, bci: u32, depth: usize) -> Option<u32> {
        *self.states.get(&bci)?.sources.iter().rev().nth(depth)?
    }

    /// The expression whose value that slot holds.
    fn operand(&self, bci: u32, depth: usize, detail: u32) -> Option<String> {
        let (source, inner) = (self.source(bci, depth)?, detail.checked_sub(1)?);
        Some(match self.instruction(source)? {
            Instruction::Null => "null".into(),
            Instruction::Int(value) => value.to_string(),
            Instruction::Load(Kind::Int | Kind::Reference, local) => {
                self.variable(source, local, local < 64 && self.states[&bci].written >> local & 1 == 0)
            }
            Instruction::ArrayLoad(Kind::Int | Kind::Reference) => {
                let [array, index] = [self.operand(source, 1, inner), self.operand(source, 0, detail)];
                format!("{}[{}]", array.as_deref().unwrap_or("<array>"), index.as_deref().unwrap_or("..."))
            }
            Instruction::GetField(index) => {
                let object = self.operand(source, 0, inner).map_or(String::new(), |object| object + ".");
                format!("{object}{}", self.method.holder.pool.member(index)?.name)
            }
            Instruction::GetStatic(index) | Instruction::Invoke(_, index) => self.member(index)?,
            _ => return None,
        })
    }

    fn variable(&self, bci: u32, local: u16, unassigned: bool) -> String {
        let pool = &self.method.holder.pool;
        let mut declared = self.code.attributes.named(pool, "LocalVariableTable").flat_map(attribute::local_variables);
        let in_scope =
            |start: u16, length: u16| (u32::from(start)..=u32::from(start) + u32::from(length)).contains(&bci);
        if let Some(variable) =
            declared.find(|variable| variable.slot == local && in_scope(variable.start, variable.length))
        {
            return pool.utf8(variable.name).to_string();
        }
        let argument = argument_slots(self.method).position(|(_, slot)| slot == usize::from(local));
        match argument.filter(|_| unassigned).map(|position| position + usize::from(self.method.is_static())) {
            Some(0) => "this".into(),
            Some(number) => format!("<parameter{number}>"),
            None => format!("<local{local}>"),
        }
    }
}
