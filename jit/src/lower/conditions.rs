//! Tests, as guards, branches and selections.

use cranelift_codegen::ir::condcodes::{CondCode, FloatCC, IntCC};
use cranelift_codegen::ir::types::{I8, I32, I64};
use cranelift_codegen::ir::{self as clif, InstBuilder};

use super::Lowerer;
use crate::ir::{Binary, Check, Condition, Failure, Null, Ty, Value};
use crate::runtime::{Fast, Helper, Stub};
use crate::tables::Catch;
use crate::vm::ClassId;

/// A condition whose operands are in registers.
#[derive(Clone, Copy)]
pub struct Prepared {
    condition: Condition,
    a: clif::Value,
    b: clif::Value,
}

impl Lowerer<'_> {
    pub(super) fn prepare(&mut self, node: Value) -> Prepared {
        let condition = self.graph.condition(node).expect("the node has a condition");
        let is_class_test = matches!(condition.test.check, Check::Instance(_));
        let b = self.get(if is_class_test { condition.a } else { condition.b });
        let a = if condition.test.check == Check::Assumed || is_class_test { b } else { self.get(condition.a) };
        Prepared { condition, a, b }
    }

    /// A value that is not zero if the check's answer, before negation, is `wanted`. None if that takes branches.
    fn flag(&mut self, Prepared { condition, a, b }: Prepared, wanted: bool) -> Option<clif::Value> {
        let (int, float) = (
            |code: IntCC| if wanted { code } else { code.complement() },
            |code: FloatCC| if wanted { code } else { code.complement() },
        );
        let ins = self.e.ins();
        Some(match condition.test.check {
            Check::Equal => ins.icmp(int(IntCC::Equal), a, b),
            Check::Less => ins.icmp(int(IntCC::SignedLessThan), a, b),
            Check::Below => ins.icmp(int(IntCC::UnsignedLessThan), a, b),
            Check::FloatEqual => ins.fcmp(float(FloatCC::Equal), a, b),
            Check::FloatLess => ins.fcmp(float(FloatCC::LessThan), a, b),
            Check::FloatLessOrEqual => ins.fcmp(float(FloatCC::LessThanOrEqual), a, b),
            Check::Overflows(op) => {
                let overflows = match op {
                    Binary::Add => ins.sadd_overflow(a, b).1,
                    Binary::Sub => ins.ssub_overflow(a, b).1,
                    _ => ins.smul_overflow(a, b).1,
                };
                if wanted { overflows } else { self.e.ins().bxor_imm_u(overflows, 1) }
            }
            Check::Assumed => {
                let byte = self.e.load(I8, b, 0);
                self.e.ins().icmp_imm_u(int(IntCC::Equal), byte, 0)
            }
            Check::Instance(_) | Check::Subtype | Check::Storable => return None,
        })
    }

    /// Cranelift lays a branch's second target out next, so that is made the likelier one.
    pub(super) fn branch_on(&mut self, test: Prepared, yes: clif::Block, no: clif::Block, is_likely: bool) {
        let is_likely = is_likely != test.condition.test.negated;
        let Prepared { condition, a, b } = test;
        let (yes, no) = if condition.test.negated { (no, yes) } else { (yes, no) };
        let flag = match condition.test.check {
            Check::Instance(null) => {
                if null != Null::Impossible {
                    self.e.leave_if(a, false, if null == Null::Passes { yes } else { no });
                }
                let target = self.graph.class_id(condition.b).expect("the class is a constant");
                return self.branch_on_instance(a, target, yes, no, is_likely);
            }
            Check::Subtype => {
                self.e.leave_if_compare(IntCC::Equal, a, b, yes);
                self.e.ask(Fast::Subtype, &[a, b])
            }
            Check::Storable => {
                self.e.leave_if(b, false, yes);
                if !self.is_quick() {
                    self.accept_obvious_store(a, b, yes);
                }
                self.e.ask(Fast::Storable, &[a, b])
            }
            Check::Overflows(_) => self.flag(test, true).expect("the check is simple"),
            _ => {
                let flag = self.flag(test, !is_likely).expect("the check is simple");
                return if is_likely { self.e.branch(flag, no, yes) } else { self.e.branch(flag, yes, no) };
            }
        };
        self.e.branch(flag, yes, no);
    }

    fn accept_obvious_store(&mut self, array: clif::Value, value: clif::Value, yes: clif::Block) {
        let array_class = self.e.pointer(array, 0);
        let component = self.e.load(I32, array_class, self.e.layout.class.component);
        let object = self.e.int(self.vm.known(crate::vm::Known::Object).0);
        self.e.leave_if_compare(IntCC::Equal, component, object, yes);
        let class = self.e.load(I32, value, 0);
        self.e.leave_if_compare(IntCC::Equal, component, class, yes);
    }

    fn branch_on_instance(
        &mut self,
        object: clif::Value,
        target: ClassId,
        yes: clif::Block,
        no: clif::Block,
        is_likely: bool,
    ) {
        let info = self.vm.class(target);
        let flag = if info.is_leaf || info.display_index.is_some() {
            let found = match info.display_index.filter(|_| !info.is_leaf) {
                Some(index) => {
                    let class = self.e.pointer(object, 0);
                    self.e.load(I32, class, self.e.layout.class.display + i32::from(index) * 4)
                }
                None => self.e.load(I32, object, 0),
            };
            if is_likely {
                let differs = self.e.ins().icmp_imm_u(IntCC::NotEqual, found, i64::from(target.0));
                return self.e.branch(differs, no, yes);
            }
            self.e.ins().icmp_imm_u(IntCC::Equal, found, i64::from(target.0))
        } else {
            let (class, wanted) = (self.e.pointer(object, 0), self.e.long(target.0));
            match info.interface_hash {
                _ if self.is_quick() => {}
                Some(hash) => {
                    let hash = self.e.long(hash);
                    self.e.probe(class, wanted, hash, no);
                    return self.e.jump(yes, &[]);
                }
                None => self.e.leave_if_compare(IntCC::Equal, class, wanted, yes),
            }
            self.e.ask(Fast::Subtype, &[class, wanted])
        };
        self.e.branch(flag, yes, no);
    }

    pub(super) fn select(&mut self, node: Value) -> clif::Value {
        let (test, args) = (self.prepare(node), &self.graph[node].args);
        let mut choices = self.get_all(&args[2..]);
        let Some(flag) = self.flag(test, true) else {
            let (done, result) = self.e.block_with(self.e.type_of(choices[0]));
            let arms = [self.e.block(), self.e.block()];
            self.branch_on(test, arms[0], arms[1], false);
            for (arm, choice) in arms.into_iter().zip(choices) {
                self.e.enter(arm);
                self.e.jump(done, &[choice]);
            }
            self.e.enter(done);
            return result;
        };
        let mut bits = [args[2], args[3]].map(|choice| self.graph.bits(choice));
        if test.condition.test.negated {
            choices.reverse();
            bits.reverse();
        }
        match (self.graph[node].ty, bits) {
            (Ty::Int, [Some(1), Some(0)]) => self.e.ins().uextend(I32, flag),
            _ => self.e.ins().select(flag, choices[0], choices[1]),
        }
    }

    pub(super) fn guard(&mut self, node: Value, failure: Failure) {
        let (data, graph) = (&self.graph[node], self.graph);
        if failure == Failure::Throw(Helper::ThrowNull) && graph[data.args[0]].ty == Ty::Ref && self.sites.can_fault() {
            self.unchecked = Some((data.args[0], data.at));
            return;
        }
        let (test, next) = (self.prepare(node), self.e.block());
        match failure {
            Failure::Exit(reason) => {
                let state = data.state.expect("an exit has a frame state");
                let key = (state, reason, self.plan.last_store[self.block]);
                let known = self.exits.get(&key).copied();
                let exit = known.unwrap_or_else(|| self.e.cold_block());
                self.branch_on(test, next, exit, true);
                if known.is_none() {
                    self.exits.insert(key, exit);
                    self.e.builder.switch_to_block(exit);
                    self.exit(state, reason);
                }
            }
            Failure::Throw(helper) => {
                let failed = self.e.cold_block();
                self.branch_on(test, next, failed, true);
                self.e.enter(failed);
                let args = match (helper, graph.bits(test.condition.b)) {
                    (Helper::ThrowNull | Helper::ThrowDivide, _) => Vec::new(),
                    (_, Some(bits)) => vec![test.a, self.e.ins().iconst(I64, bits)],
                    _ => vec![test.a, test.b],
                };
                self.call_without_references(Stub::Call(helper), &args, data.at, Catch::No);
                self.e.unreachable();
            }
        }
        self.e.enter(next);
    }
}
