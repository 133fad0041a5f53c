//! Archived code of a class that a run adopts, whose operands may resolve otherwise than they did for the compiler.

use carafe_classfile::bytecode::Instruction;

use super::path::Fact;
use super::{Builder, Step};
use crate::ir::{Check, Condition, Op, Ty};
use crate::runtime::Helper;
use crate::tables::Reason;

impl Builder<'_> {
    /// Goes on only if the operand of `instruction` resolves as the compiler has seen it.
    pub(super) fn establish(&mut self, instruction: Instruction<'_>) -> Step {
        let premise = self.vm.premise(self.scope().method, self.scope().at.bci);
        let Some(premise) = premise.filter(|it| !self.path.facts.contains(&Fact::Established(it.byte))) else {
            return Ok(());
        };
        let (mut done, byte) = (Vec::new(), self.graph.long(premise.byte));
        let [holds, open] = self.split(Condition::new(Check::Assumed, byte, byte), 0.999);
        done.extend(holds);
        self.path = open.ok_or(super::Stop::Dead)?;
        // Null passes a type test without resolving the class.
        let is_type_test = matches!(instruction, Instruction::CheckCast(_) | Instruction::InstanceOf(_));
        let mut ask = || {
            if let Some(&object) = self.path.frame.stack.last().filter(|_| is_type_test) {
                let is_null = self.is_zero(object);
                self.require(!is_null, 0.9, &mut done)?;
            }
            let address = self.graph.long(premise.address);
            let answer = self.emit_fallible(Op::Helper(Helper::Establish), Ty::Long, &[address]);
            let is_false = self.is_zero(answer);
            self.guess(!is_false, Reason::Unresolved)
        };
        let outcome = ask();
        self.collect(outcome, &mut done)?;
        self.join(done)?;
        if !is_type_test {
            self.path.learn(Fact::Established(premise.byte));
        }
        Ok(())
    }
}
