//! The SSA form: blocks of nodes in a fixed order, with frame states where code may leave for the interpreter.
//!
//! Only a `Jump` leads to a block with several predecessors, and a phi's operands are in the order of those.

mod cfg;
mod fold;
mod liveness;
mod op;
mod print;

use std::ops::{Index, IndexMut};

use carafe_classfile::Kind;
use cranelift_entity::{PrimaryMap, entity_impl};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

pub use cfg::{Cfg, Loop};
pub use liveness::Liveness;
pub use op::*;

use crate::tables::Position;
use crate::vm::{ClassId, MethodId, ObjectId};

/// A node, and the value that it defines.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Value(u32);
entity_impl!(Value, "v");

impl Value {
    /// In a frame: a dead variable, or the second half of a wide value.
    pub const NONE: Value = Value(0);
}

impl Default for Value {
    fn default() -> Value {
        Value::NONE
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Block(u32);
entity_impl!(Block, "b");

impl Block {
    pub const ENTRY: Block = Block(0);
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct StateId(u32);
entity_impl!(StateId, "s");

pub type Operands = SmallVec<Value, 4>;

#[derive(Clone, Debug)]
pub struct Node {
    pub op: Op,
    pub ty: Ty,
    pub args: Operands,
    pub state: Option<StateId>,
    pub at: Position,
    /// What holds of a reference wherever it is used.
    pub known: Type,
    /// Its value is 0 or 1.
    pub is_boolean: bool,
    /// An exception here could not simply leave the compiled frame.
    pub is_covered: bool,
    /// It is in no block, and is computed wherever an exit needs it.
    pub is_lazy: bool,
}

#[derive(Clone, Debug, Default)]
pub struct BlockData {
    pub phis: Vec<Value>,
    /// The last is the terminator.
    pub nodes: Vec<Value>,
    pub preds: SmallVec<Block, 2>,
    pub succs: SmallVec<Block, 2>,
    /// How often it runs for each invocation.
    pub frequency: f32,
    /// If its predecessor has other successors: the share of that block's runs that come here.
    pub share: f32,
}

/// What the interpreter needs to take over one frame.
#[derive(Clone, Debug)]
pub struct State {
    pub at: Position,
    pub caller: Option<StateId>,
    pub throws: bool,
    pub locks: u16,
    /// How many of the values are local variables. The next is the object of a synchronized method; then the stack.
    pub locals: u16,
    pub values: Vec<Value>,
}

/// The shape of an [`Op::Removed`].
#[derive(Clone, Debug)]
pub struct Removed {
    pub class: ClassId,
    pub length: u32,
    pub locks: u32,
    pub fields: Vec<(i32, Kind)>,
}

/// A test with its operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Condition {
    pub test: Test,
    pub a: Value,
    pub b: Value,
}

impl Condition {
    pub fn new(check: Check, a: Value, b: Value) -> Condition {
        Condition { test: Test { check, negated: false }, a, b }
    }

    pub fn negate_if(mut self, negate: bool) -> Condition {
        self.test.negated ^= negate;
        self
    }
}

impl std::ops::Not for Condition {
    type Output = Condition;

    fn not(self) -> Condition {
        self.negate_if(true)
    }
}

#[derive(Clone)]
pub struct Graph {
    pub nodes: PrimaryMap<Value, Node>,
    pub blocks: PrimaryMap<Block, BlockData>,
    pub states: PrimaryMap<StateId, State>,
    /// Each scope's method, and the call that it is inlined at.
    pub scopes: Vec<(MethodId, Option<Position>)>,
    /// For each switch, its keys in ascending order with the indices of their successors.
    pub switches: Vec<Vec<(i32, u32)>>,
    pub removed: Vec<Removed>,
    constants: FxHashMap<(Op, Ty), Value>,
}

impl Graph {
    pub fn new() -> Graph {
        let mut graph = Graph {
            nodes: PrimaryMap::with_capacity(256),
            blocks: PrimaryMap::new(),
            states: PrimaryMap::new(),
            scopes: Vec::new(),
            switches: Vec::new(),
            removed: Vec::new(),
            constants: FxHashMap::default(),
        };
        graph.constant(Ty::Void, 0);
        graph.new_block(1.0);
        graph
    }

    pub fn new_block(&mut self, frequency: f32) -> Block {
        self.blocks.push(BlockData { frequency, ..BlockData::default() })
    }

    /// A node that is in no block yet.
    pub fn node(&mut self, op: Op, ty: Ty, args: &[Value], at: Position) -> Value {
        let (state, known, is_boolean, is_covered, is_lazy) = Default::default();
        self.nodes.push(Node { op, ty, args: args.into(), state, at, known, is_boolean, is_covered, is_lazy })
    }

    fn interned(&mut self, op: Op, ty: Ty) -> Value {
        self.constants.get(&(op, ty)).copied().unwrap_or_else(|| {
            let node = self.node(op, ty, &[], Position::default());
            self.constants.insert((op, ty), node);
            node
        })
    }

    /// A constant. The bits of a 32-bit type are kept sign-extended.
    pub fn constant(&mut self, ty: Ty, bits: i64) -> Value {
        self.interned(Op::Const(if ty.is_wide() { bits } else { i64::from(bits as i32) }), ty)
    }

    pub fn int(&mut self, value: i32) -> Value {
        self.constant(Ty::Int, value.into())
    }

    pub fn long(&mut self, value: impl Into<i64>) -> Value {
        self.constant(Ty::Long, value.into())
    }

    pub fn null(&mut self) -> Value {
        self.constant(Ty::Ref, 0)
    }

    pub fn object(&mut self, object: ObjectId, class: ClassId) -> Value {
        let value = self.interned(Op::Object(object), Ty::Ref);
        self[value].known = Type::exactly(class);
        value
    }

    pub fn bits(&self, value: Value) -> Option<i64> {
        if let Op::Const(bits) = self[value].op { Some(bits) } else { None }
    }

    pub fn object_id(&self, value: Value) -> Option<ObjectId> {
        if let Op::Object(object) = self[value].op { Some(object) } else { None }
    }

    pub fn class_id(&self, value: Value) -> Option<ClassId> {
        self.bits(value).map(|bits| ClassId(bits as u32))
    }

    /// The condition of a guard, branch or select.
    pub fn condition(&self, value: Value) -> Option<Condition> {
        let node = &self[value];
        match node.op {
            Op::Guard(test, _) | Op::Branch(test) | Op::Select(test) => {
                Some(Condition { test, a: node.args[0], b: node.args[1] })
            }
            _ => None,
        }
    }

    pub fn set_condition(&mut self, value: Value, condition: Condition) {
        let node = &mut self[value];
        if let Op::Guard(test, _) | Op::Branch(test) | Op::Select(test) = &mut node.op {
            *test = condition.test;
            node.args[..2].copy_from_slice(&[condition.a, condition.b]);
        }
    }

    pub fn terminator(&self, block: Block) -> Value {
        *self[block].nodes.last().expect("a block has a terminator")
    }

    /// Adds a node to a finished block, ahead of its terminator.
    pub fn append(&mut self, block: Block, value: Value) {
        let nodes = &mut self[block].nodes;
        nodes.insert(nodes.len() - 1, value);
    }

    pub fn emit_in(&mut self, block: Block, op: Op, ty: Ty, args: &[Value], at: Position) -> Value {
        let value = self.node(op, ty, args, at);
        self.append(block, value);
        value
    }

    /// The value of a pure operation, which is added to `block` unless it folds.
    pub fn compute_in(&mut self, block: Block, op: Op, ty: Ty, args: &[Value], at: Position) -> Value {
        self.fold(op, ty, args).unwrap_or_else(|| self.emit_in(block, op, ty, args, at))
    }

    /// Moves the nodes from `index` on, and the successors, to a new block.
    pub fn split(&mut self, block: Block, index: usize) -> Block {
        let rest = self.new_block(self[block].frequency);
        self[rest].nodes = self[block].nodes.split_off(index);
        self.move_successors(block, rest);
        rest
    }

    pub fn move_successors(&mut self, from: Block, to: Block) {
        let succs = std::mem::take(&mut self[from].succs);
        for &succ in &succs {
            let index = self.pred_index(succ, from);
            self[succ].preds[index] = to;
        }
        self[to].succs = succs;
    }

    pub fn link(&mut self, from: Block, to: Block) {
        self[from].succs.push(to);
        self[to].preds.push(from);
    }

    /// Ends `from` with a jump.
    pub fn jump(&mut self, from: Block, to: Block) -> Value {
        let jump = self.node(Op::Jump, Ty::Void, &[], Position::default());
        self[from].nodes.push(jump);
        self.link(from, to);
        jump
    }

    pub fn phi(&mut self, block: Block, ty: Ty, args: &[Value]) -> Value {
        let phi = self.node(Op::Phi, ty, args, Position::default());
        self[block].phis.push(phi);
        phi
    }

    /// The place of `pred` among the predecessors of `block`.
    pub fn pred_index(&self, block: Block, pred: Block) -> usize {
        self[block].preds.iter().position(|&other| other == pred).expect("the edge exists")
    }

    /// Takes `pred` from the predecessors of `block`, with its operands of the phis.
    pub fn remove_pred(&mut self, block: Block, pred: Block) {
        let index = self.pred_index(block, pred);
        self[block].preds.remove(index);
        for &phi in &self.blocks[block].phis {
            self.nodes[phi].args.remove(index);
        }
    }

    /// Makes `block` jump to its successor at `index`, whatever its terminator was.
    pub fn keep_successor(&mut self, block: Block, index: usize) {
        let succs = std::mem::take(&mut self[block].succs);
        succs.iter().filter(|&&succ| succ != succs[index]).for_each(|&succ| self.remove_pred(succ, block));
        self[block].succs.push(succs[index]);
        let terminator = self.terminator(block);
        self[terminator].op = Op::Jump;
        self[terminator].args.clear();
    }

    /// A state and those of its callers, the innermost first.
    pub fn state_chain(&self, state: Option<StateId>) -> impl Iterator<Item = &State> {
        std::iter::successors(state.map(|id| &self.states[id]), |state| state.caller.map(|id| &self.states[id]))
    }

    /// Calls `visit` with each value that a frame state needs, those in removed objects included.
    pub fn state_values(&self, state: Option<StateId>, mut visit: impl FnMut(Value)) {
        let mut removed: SmallVec<Value, 8> = SmallVec::new();
        let mut note = |value: Value, removed: &mut SmallVec<Value, 8>| match self[value].op {
            Op::Removed(_) if removed.contains(&value) => {}
            Op::Removed(_) => removed.push(value),
            Op::Const(_) => {}
            _ => visit(value),
        };
        self.state_chain(state).flat_map(|state| &state.values).for_each(|&value| note(value, &mut removed));
        let mut next = 0;
        while let Some(&object) = removed.get(next) {
            self[object].args.iter().for_each(|&value| note(value, &mut removed));
            next += 1;
        }
    }
}

macro_rules! indexed {
    ($key:ty, $item:ty, $field:ident) => {
        impl Index<$key> for Graph {
            type Output = $item;

            fn index(&self, key: $key) -> &$item {
                &self.$field[key]
            }
        }

        impl IndexMut<$key> for Graph {
            fn index_mut(&mut self, key: $key) -> &mut $item {
                &mut self.$field[key]
            }
        }
    };
}

indexed!(Value, Node, nodes);
indexed!(Block, BlockData, blocks);
