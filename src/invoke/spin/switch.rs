//! `SwitchBootstraps.typeSwitch`: the index of the first label, from a given one on, that a value matches.

use carafe_classfile::Kind;
use carafe_classfile::bytecode::opcode::*;

use super::builder::Builder;
use super::{Site, need};
use crate::class::resolve;
use crate::meta::{Constant, Link};
use crate::runtime::Result;
use crate::thread::Thread;

const VALUE: u16 = 0;
const RESTART: u16 = 1;

pub fn spin(thread: &mut Thread, site: &Site) -> Result<Option<Link>> {
    let (signature, count) = (&site.signature, need!(i16::try_from(site.arguments.len() + 1).ok()) - 1);
    let kinds = signature.parameters.iter().chain([&signature.result]).map(|class| class.kind);
    need!(if kinds.eq([Kind::Reference, Kind::Int, Kind::Int]));
    let mut builder = Builder::new(site.caller, "$$TypeSwitch");
    builder.begin(2, 0);
    builder.code.load(Kind::Int, RESTART).int(count + 1);
    need!(builder.call(crate::class!(thread, "java/util/Objects")?, "checkIndex", "(II)I"));
    let present = builder.code.op(POP).load(Kind::Reference, VALUE).jump(IFNONNULL);
    builder.code.int(-1).leave(Kind::Int).land(present);
    for (position, &index) in (0..).zip(&site.arguments) {
        let skipped = builder.code.load(Kind::Int, RESTART).int(position).jump(IF_ICMPGT);
        match site.caller.pool.at(index) {
            Constant::Class(_) => {
                builder.code.load(Kind::Reference, VALUE);
                builder.with_class(INSTANCEOF, resolve::class(&mut *thread, site.caller, index)?);
            }
            Constant::String(text) => {
                builder.string(text.bytes());
                builder.code.load(Kind::Reference, VALUE);
                need!(builder.call(crate::class!("java/lang/String"), "equals", "(Ljava/lang/Object;)Z"));
            }
            _ => return Ok(None),
        }
        let missed = builder.code.jump(IFEQ);
        builder.code.int(position).leave(Kind::Int).land(skipped).land(missed);
    }
    builder.code.int(count).leave(Kind::Int);
    builder.link(thread, site)
}
