//! Moves the computations, loads and checks that do not change out of a loop.
//!
//! A check that moves leaves with the frame state ahead of the loop, so it may fail early but never wrongly.

use carafe_classfile::Kind;

use super::Nest;
use crate::ir::*;
use crate::opt::numbering::Effects;
use crate::tables::Reason;

/// Nothing moves out of a block that runs in a smaller share of the iterations.
const OFTEN: f32 = 0.2;

impl Nest<'_> {
    pub(super) fn hoist_invariants(&mut self) {
        let effects = Effects::of(self.graph, self.blocks);
        // A load is safe only behind its checks, so it stays if a test that stays is about one of its operands.
        let mut doubted = Vec::new();
        for &block in self.blocks {
            let is_frequent = self.graph[block].frequency >= self.graph[self.header].frequency * OFTEN;
            let mut nodes = self.graph[block].nodes.clone();
            nodes.retain(|&node| {
                let is_invariant = self.graph[node].args.iter().all(|&arg| self.is_invariant(arg));
                let moves = is_frequent && is_invariant && self.hoist(node, &effects, &doubted);
                if !moves && matches!(self.graph[node].op, Op::Guard(..) | Op::Branch(_)) {
                    doubted.extend(self.subjects(node).into_iter().flatten());
                }
                !moves
            });
            self.graph[block].nodes = nodes;
        }
    }

    /// The invariant values that a test tells something of. One that involves a changing value tells nothing.
    fn subjects(&self, test: Value) -> Option<Vec<Value>> {
        let mut subjects = Vec::new();
        for &operand in &self.graph[test].args {
            let node = &self.graph[operand];
            let object = if matches!(node.op, Op::ClassOf | Op::Length) { node.args[0] } else { operand };
            Some(()).filter(|()| self.is_invariant(object))?;
            subjects.extend(
                [operand, object].into_iter().filter(|&it| self.graph.bits(it).is_none_or(|_| node.ty == Ty::Ref)),
            );
        }
        Some(subjects)
    }

    /// Moves a node whose operands are invariant, if that is safe, and tells whether it did.
    fn hoist(&mut self, value: Value, effects: &Effects, doubted: &[Value]) -> bool {
        let node = &self.graph[value];
        let is_doubted = |&arg: &Value| {
            doubted.contains(&arg)
                || matches!(self.graph[arg].op, Op::NewArray(_)) && doubted.contains(&self.graph[arg].args[0])
        };
        let is_safe = !node.args.iter().any(is_doubted);
        let moves = match node.op {
            Op::Guard(_, Failure::Exit(Reason::Stress)) => false,
            Op::Guard(test, _) => {
                let needs_object = matches!(test.check, Check::Instance(Null::Impossible) | Check::Storable);
                if (is_safe || !needs_object) && self.may_guess(Reason::Hoisted) {
                    self.guess(self.graph.condition(value).expect("a guard has a condition"), Reason::Hoisted);
                    return true;
                }
                false
            }
            // The library checks the index of a character in an array of bytes in ways that don't show.
            Op::Load(Access { kind: Kind::Char, place: Place::Elements(Kind::Byte), .. }) | Op::Pointer(_) => false,
            Op::Load(access) => is_safe && effects.spares(access),
            // The test of a divisor may have been simplified into one of other values.
            op @ Op::Binary(_) if !op.is_harmless() => {
                node.ty.is_float() || self.graph.bits(node.args[1]).is_some_and(|bits| bits != 0)
            }
            // What is known of a selected reference may come from the tests of its operands.
            op => op.is_pure() && (is_safe || op.is_harmless() && node.ty != Ty::Ref),
        };
        if moves {
            self.graph.append(self.preheader, value);
            self.inside.remove(&value);
        }
        moves
    }
}
