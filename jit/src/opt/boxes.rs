//! Expands each [`Op::Box`] that escape analysis has left into what `valueOf` does.

use carafe_classfile::Kind;

use crate::Vm;
use crate::ir::*;

pub fn expand_boxes(graph: &mut Graph, vm: &dyn Vm) {
    for block in graph.blocks.keys() {
        while let Some(index) = graph[block].nodes.iter().rposition(|&node| matches!(graph[node].op, Op::Box(_))) {
            expand(graph, vm, block, index);
        }
    }
}

fn expand(graph: &mut Graph, vm: &dyn Vm, block: Block, index: usize) {
    let (rest, node) = (graph.split(block, index + 1), graph[block].nodes[index]);
    let Node { op: Op::Box(class), ref args, at, state, known, .. } = graph[node] else { unreachable!("it is a box") };
    let (value, cache, least, ty) = (args[0], args[1], args[2], graph[args[0]].ty);
    let length =
        graph.object_id(cache).and_then(|cache| vm.array_length(cache)).expect("the cache is a constant array");
    let length = graph.constant(ty, length.into());
    let position = graph.node(Op::Binary(Binary::Sub), ty, &[value, least], at);
    let branch =
        graph.node(Op::Branch(Test { check: Check::Below, negated: false }), Ty::Void, &[position, length], at);
    graph[block].nodes.splice(index.., [position, branch]);
    let [shared, fresh] = [(); 2].map(|()| {
        let arm = graph.new_block(graph[block].frequency / 2.0);
        graph.link(block, arm);
        graph.jump(arm, rest);
        arm
    });
    let position = if ty == Ty::Int {
        position
    } else {
        graph.emit_in(shared, Op::Unary(Unary::Convert), Ty::Int, &[position], at)
    };
    let found = graph.emit_in(shared, Op::Load(Access::element(Kind::Reference)), Ty::Ref, &[cache, position], at);
    let made = graph.emit_in(fresh, Op::New(class), Ty::Ref, &[], at);
    (graph[made].state, graph[made].known) = (state, known);
    graph.emit_in(fresh, Op::Store(Access::of_field(&vm.instance_fields(class)[0])), Ty::Void, &[made, value], at);
    graph.emit_in(fresh, Op::Publish, Ty::Void, &[], at);
    (graph[node].op, graph[node].args, graph[node].state) = (Op::Phi, [found, made][..].into(), None);
    graph[rest].phis.push(node);
}
