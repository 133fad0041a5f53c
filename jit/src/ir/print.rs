//! The SSA form as text, free of addresses so that it is the same in every run.

use std::fmt::Write;

use rustc_hash::FxHashMap;

use super::{Cfg, Check, Failure, Graph, Op, Order, Test, Ty, Value};
use crate::Vm;

struct Printer<'a> {
    graph: &'a Graph,
    vm: &'a dyn Vm,
    numbers: FxHashMap<Value, usize>,
}

impl Graph {
    pub fn print(&self, vm: &dyn Vm) -> String {
        let cfg = Cfg::of(self);
        let nodes = cfg.order.iter().flat_map(|&block| self[block].phis.iter().chain(&self[block].nodes));
        let numbers =
            nodes.filter(|&&value| self[value].ty != Ty::Void).zip(0..).map(|(&value, n)| (value, n)).collect();
        let printer = Printer { graph: self, vm, numbers };
        let mut text = String::new();
        for &block in &cfg.order {
            let list = |blocks: &[_]| blocks.iter().map(|&b| format!(" b{}", cfg.rank(b))).collect::<String>();
            let cold = if cfg.is_cold(self, block) { " cold" } else { "" };
            let from =
                if self[block].phis.is_empty() { String::new() } else { format!(" from{}", list(&self[block].preds)) };
            let _ = write!(text, "b{}:{from}{cold}", cfg.rank(block));
            for &value in self[block].phis.iter().chain(&self[block].nodes) {
                let _ = write!(text, "\n  {}", printer.node(value));
            }
            let _ = writeln!(text, "{}", list(&self[block].succs));
        }
        text
    }
}

impl Printer<'_> {
    fn value(&self, value: Value) -> String {
        let node = &self.graph[value];
        match (node.op, node.ty) {
            (Op::Const(_), Ty::Ref) => "null".into(),
            (Op::Const(bits), Ty::Float) => format!("{:?}f", f32::from_bits(bits as u32)),
            (Op::Const(bits), Ty::Double) => format!("{:?}", f64::from_bits(bits as u64)),
            (Op::Const(bits), Ty::Long) if (0x4800_0000..0x9000_0000).contains(&bits) => "@".into(),
            (Op::Const(bits), _) => bits.to_string(),
            (Op::Object(object), _) => format!("<{}>", self.vm.class_name(self.vm.class_of(object))),
            _ => self.numbers.get(&value).map_or("?".into(), |number| format!("v{number}")),
        }
    }

    fn node(&self, value: Value) -> String {
        let node = &self.graph[value];
        let test = |test: Test| {
            let not = if test.negated { "not " } else { "" };
            match (test.check, self.graph.class_id(node.args[1])) {
                (Check::Instance(_), Some(class)) => format!("{not}Instance {}", self.vm.class_name(class)),
                (check, _) => format!("{not}{check:?}"),
            }
        };
        let name = match node.op {
            Op::Binary(op) => format!("{op:?}"),
            Op::Unary(op) => format!("{op:?}"),
            Op::Select(t) => format!("Select {}", test(t)),
            Op::Branch(t) => format!("Branch {}", test(t)),
            Op::Guard(t, Failure::Exit(reason)) => format!("Guard({reason:?}) {}", test(t)),
            Op::Guard(t, Failure::Throw(helper)) => format!("Guard({helper:?}) {}", test(t)),
            Op::Load(access) | Op::Store(access) => {
                let verb = if matches!(node.op, Op::Load(_)) { "Load" } else { "Store" };
                let order = if access.order == Order::Plain { String::new() } else { format!(" {:?}", access.order) };
                format!("{verb}{order} {}+{}", access.kind.name(), access.offset)
            }
            Op::New(class) => format!("New {}", self.vm.class_name(class)),
            Op::Box(class) => format!("Box {}", self.vm.class_name(class)),
            Op::NewArray(class) => format!("NewArray {}", self.vm.class_name(class)),
            Op::Initialize(class) => format!("Initialize {}", self.vm.class_name(class)),
            Op::CallInterface(class, index) => format!("CallInterface {}#{index}", self.vm.class_name(class)),
            Op::Count(_) => "Count".into(),
            Op::ProfileType(_) => "ProfileType".into(),
            op => format!("{op:?}"),
        };
        let name = if let Ty::Vector(_) = node.ty { format!("Vector {name}") } else { name };
        let result = if node.ty == Ty::Void { String::new() } else { format!("{} = ", self.value(value)) };
        let operands: String = node.args.iter().map(|&arg| format!(" {}", self.value(arg))).collect();
        format!("{result}{name}{operands}")
    }
}
