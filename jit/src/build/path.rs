//! What the builder knows along one path through the bytecode, and how paths split and join.

use smallvec::SmallVec;

use super::{Builder, Step, Stop};
use crate::ir::{Block, Check, Condition, Null, Op, Ty, Type, Value};
use crate::vm::ClassId;

/// The most facts that a path remembers.
const FACTS: usize = 96;

/// The variables of one method. A wide value is followed by [`Value::NONE`].
#[derive(Clone, Default)]
pub struct Frame {
    /// After the last local variable comes the object that a synchronized method has locked.
    pub locals: SmallVec<Value, 12>,
    pub stack: SmallVec<Value, 8>,
    pub locks: u16,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Fact {
    Type(Value, Type),
    Initialized(ClassId),
    /// The premise with this byte holds.
    Established(u32),
    /// What was stored in a field of a new object. If it is `lasting`, nothing else will be.
    Field {
        object: Value,
        offset: u32,
        value: Value,
        lasting: bool,
    },
}

/// An unfinished block, with the state at its end.
#[derive(Clone)]
pub struct Path {
    pub block: Block,
    pub frame: Frame,
    pub facts: Vec<Fact>,
}

impl Path {
    pub fn entry() -> Path {
        Path { block: Block::ENTRY, frame: Frame::default(), facts: Vec::new() }
    }

    fn refined(&self, value: Value) -> Option<Type> {
        self.facts.iter().find_map(|fact| match *fact {
            Fact::Type(known, refined) if known == value => Some(refined),
            _ => None,
        })
    }

    pub fn learn(&mut self, fact: Fact) {
        if self.facts.len() == FACTS {
            self.facts.remove(0);
        }
        self.facts.push(fact);
    }

    /// Forgets the contents of the fields that other code may write: all, or those at one offset.
    pub fn forget_fields(&mut self, at: Option<u32>) {
        let stale = |fact: &Fact| matches!(*fact, Fact::Field { offset, lasting: false, .. } if at.is_none_or(|at| at == offset));
        self.facts.retain(|fact| !stale(fact));
    }
}

impl Builder<'_> {
    pub(super) fn type_of(&self, value: Value) -> Type {
        self.type_on(&self.path, value)
    }

    fn type_on(&self, path: &Path, value: Value) -> Type {
        path.refined(value).unwrap_or(self.graph[value].known)
    }

    /// The type of a reference that is null or an instance of `class`.
    pub(super) fn instance_type(&self, class: Option<ClassId>) -> Type {
        Type { class, exact: class.is_some_and(|class| self.vm.class(class).is_leaf), non_null: false }
    }

    /// Adds to what is known of `value` on this path.
    pub(super) fn refine(&mut self, value: Value, more: Type) {
        let old = self.type_of(value);
        let narrower = match (more.class, old.class) {
            (Some(new), Some(class)) if !old.exact => more.exact || !self.vm.is_subtype(class, new),
            (new, _) => new.is_some() && !old.exact,
        };
        let refined = Type { non_null: old.non_null || more.non_null, ..if narrower { more } else { old } };
        if refined != old && !self.graph[value].op.is_constant() {
            self.path.facts.retain(|fact| !matches!(*fact, Fact::Type(known, _) if known == value));
            self.path.learn(Fact::Type(value, refined));
        }
    }

    /// Draws the conclusions from a condition that holds on this path.
    pub(super) fn assume(&mut self, Condition { test, a, b }: Condition) {
        let non_null = Type { non_null: true, ..Type::default() };
        match (test.check, test.negated, self.graph[a].op, self.graph.class_id(b)) {
            (Check::Equal, true, _, Some(_)) if self.graph[a].ty == Ty::Ref => self.refine(a, non_null),
            (Check::Equal, false, Op::ClassOf, Some(class)) => self.refine(self.graph[a].args[0], Type::exactly(class)),
            (Check::Instance(null), false, _, class) => {
                self.refine(a, Type { non_null: null != Null::Passes, ..self.instance_type(class) });
            }
            _ => {}
        }
    }

    /// The condition in its simplest form, or its truth.
    pub(super) fn settle(&mut self, condition: Condition) -> Result<bool, Condition> {
        let mut condition = self.graph.simplify(condition);
        if matches!(condition.test.check, Check::Instance(_)) && self.type_of(condition.a).non_null {
            condition.test.check = Check::Instance(Null::Impossible);
        }
        self.graph.decide(self.vm, condition, |value| self.type_of(value)).ok_or(condition)
    }

    pub(super) fn frequency(&self) -> f32 {
        self.graph[self.path.block].frequency
    }

    /// Leaves the current path, which goes on elsewhere or not at all.
    pub(super) fn leave(&mut self) -> Path {
        std::mem::replace(&mut self.path, Path::entry())
    }

    /// A copy of the current path in a new successor block, which this share of its runs goes to.
    pub(super) fn successor(&mut self, share: f32) -> Path {
        let block = self.graph.new_block(self.frequency() * share);
        self.graph[block].share = share;
        self.graph.link(self.path.block, block);
        Path { block, ..self.path.clone() }
    }

    /// Ends the current path in a branch, and gives the paths on which the condition is true and false.
    pub(super) fn split(&mut self, condition: Condition, probability: f32) -> [Option<Path>; 2] {
        let condition = match self.settle(condition) {
            Ok(true) => return [Some(self.leave()), None],
            Ok(false) => return [None, Some(self.leave())],
            Err(condition) => condition,
        };
        self.emit(Op::Branch(condition.test), Ty::Void, &[condition.a, condition.b]);
        let (yes, no) = (self.successor(probability), self.successor(1.0 - probability));
        [(yes, condition), (no, !condition)].map(|(path, holds)| {
            self.path = path;
            self.assume(holds);
            Some(self.leave())
        })
    }

    /// Goes on where the condition is true, and adds the path where it is not to `others`.
    pub(super) fn require(&mut self, condition: Condition, probability: f32, others: &mut Vec<Path>) -> Step {
        let [yes, no] = self.split(condition, probability);
        others.extend(no);
        self.path = yes.ok_or(Stop::Dead)?;
        Ok(())
    }

    /// Adds the current path to `paths`, unless `outcome` says that it has ended.
    pub(super) fn collect(&mut self, outcome: Step, paths: &mut Vec<Path>) -> Step {
        match outcome {
            Ok(()) => paths.push(self.leave()),
            Err(Stop::Dead) => {}
            Err(bailout) => return Err(bailout),
        }
        Ok(())
    }

    /// Makes the current path the one where `paths` meet.
    pub(super) fn join(&mut self, mut paths: Vec<Path>) -> Step {
        if paths.len() <= 1 {
            self.path = paths.pop().ok_or(Stop::Dead)?;
            return Ok(());
        }
        let block = self.graph.new_block(paths.iter().map(|path| self.graph[path.block].frequency).sum());
        let mut frame = paths[0].frame.clone();
        if paths.iter().any(|path| path.frame.locks != frame.locks || path.frame.stack.len() != frame.stack.len()) {
            return Err(Stop::UNBALANCED);
        }
        paths.iter().for_each(|path| self.jump(path.block, block));
        for (index, value) in frame.locals.iter_mut().enumerate() {
            *value = self.merge(block, &paths, |frame| frame.locals[index]);
        }
        for (index, value) in frame.stack.iter_mut().enumerate() {
            *value = self.merge(block, &paths, |frame| frame.stack[index]);
        }
        let common = |&fact: &Fact| match fact {
            Fact::Type(value, known) => {
                let mut others = paths[1..].iter().map(|path| path.refined(value));
                others.try_fold(known, |all, other| Some(all.meet(other?))).and_then(|met| {
                    let own = self.graph[value].known;
                    let kept = Type { non_null: met.non_null, ..if met.class.is_some() { met } else { own } };
                    (kept != own).then_some(Fact::Type(value, kept))
                })
            }
            _ => paths[1..].iter().all(|path| path.facts.contains(&fact)).then_some(fact),
        };
        self.path = Path { block, frame, facts: paths[0].facts.iter().filter_map(common).collect() };
        if self.request.budget == crate::Budget::Full {
            let facts = paths.into_iter().map(|path| path.facts).collect();
            self.joins.insert(block, super::threading::Join { facts, scopes: self.graph.scopes.len() });
        }
        Ok(())
    }

    fn merge(&mut self, block: Block, paths: &[Path], pick: impl Fn(&Frame) -> Value) -> Value {
        let first = pick(&paths[0].frame);
        if paths.iter().all(|path| pick(&path.frame) == first) {
            return first;
        }
        let values: SmallVec<Value, 8> = paths.iter().map(|path| pick(&path.frame)).collect();
        let ty = self.graph[first].ty;
        if values.iter().any(|&value| self.graph[value].ty != ty) {
            return Value::NONE;
        }
        let phi = self.graph.phi(block, ty, &values);
        self.graph[phi].is_boolean =
            ty == Ty::Int && values.iter().all(|&it| matches!(self.graph.range(it), (0.., ..=1)));
        if ty == Ty::Ref {
            let objects = paths.iter().zip(&values).filter(|(_, value)| self.graph.bits(**value).is_none());
            let mut known =
                objects.map(|(path, &value)| self.type_on(path, value)).reduce(Type::meet).unwrap_or_default();
            known.non_null &= values.iter().all(|&value| self.graph.bits(value).is_none());
            self.graph[phi].known = known;
        }
        phi
    }

    pub(super) fn push(&mut self, value: Value) {
        let ty = self.graph[value].ty;
        if ty != Ty::Void {
            self.path.frame.stack.push(value);
        }
        if ty.is_wide() {
            self.path.frame.stack.push(Value::NONE);
        }
    }

    /// Pops a value, be it wide or not.
    pub(super) fn pop(&mut self) -> Value {
        let stack = &mut self.path.frame.stack;
        stack.pop().filter(|&top| top != Value::NONE).or_else(|| stack.pop()).unwrap_or_default()
    }
}
