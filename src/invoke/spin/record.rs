//! `ObjectMethods`: the `equals`, `hashCode` and `toString` of a record.

use carafe_classfile::bytecode::opcode::*;
use carafe_classfile::{Kind, ReferenceKind};

use super::builder::Builder;
use super::{Site, concat, handle, need};
use crate::class::resolve;
use crate::invoke::types::field_type;
use crate::meta::{Class, Constant, Field, Link, P};
use crate::reflect::{boxes, nesting};
use crate::runtime::Result;
use crate::thread::Thread;

pub fn spin(thread: &mut Thread, site: &Site) -> Result<Option<Link>> {
    let (record, signature) = (site.caller, &site.signature);
    let (Constant::Class(_), Constant::String(names)) = (site.argument(0), site.argument(1)) else { return Ok(None) };
    need!(if resolve::class(&mut *thread, record, site.arguments[0])? == record);
    let mut fields = Vec::new();
    for position in 2..site.arguments.len() {
        let (ReferenceKind::GetField, index, _) = need!(handle(record, site.argument(position))) else {
            return Ok(None);
        };
        let field = resolve::field(&mut *thread, record, index)?;
        need!(if field.holder == record && !field.is_static());
        field_type(thread, record, field.descriptor.bytes())?;
        fields.push(field);
    }
    let mut builder = Builder::new(record, "$$ObjectMethod");
    builder.begin(signature.slots(), 0);
    let (object, string) = (crate::class!("java/lang/Object"), crate::class!("java/lang/String"));
    match (site.name.bytes(), signature.result.kind) {
        (b"equals", Kind::Boolean) if signature.parameters[..] == [record, object] => {
            need!(equals(thread, &mut builder, record, &fields)?);
        }
        (b"hashCode", Kind::Int) if signature.parameters[..] == [record] => need!(hash(thread, &mut builder, &fields)?),
        (b"toString", _) if signature.parameters[..] == [record] && signature.result == string => {
            need!(describe(&mut builder, concat::helper(thread)?, record, names.bytes(), &fields));
        }
        _ => return Ok(None),
    }
    builder.link(thread, site)
}

fn get(builder: &mut Builder, local: u16, field: &Field) {
    builder.code.load(Kind::Reference, local);
    builder.with_member(GETFIELD, field.holder, field.name.bytes(), field.descriptor.bytes());
}

/// The class with the static `hashCode`, and `compare` or `equals`, of a kind; and the kind's descriptor.
fn utility(thread: &mut Thread, kind: Kind) -> Result<(P<Class>, String)> {
    Ok(match kind {
        Kind::Reference => (crate::class!(thread, "java/util/Objects")?, "Ljava/lang/Object;".into()),
        _ => (boxes::box_of(thread, kind)?, char::from(kind.letter()).into()),
    })
}

fn equals(thread: &mut Thread, builder: &mut Builder, record: P<Class>, fields: &[P<Field>]) -> Result<Option<()>> {
    let same = builder.code.load(Kind::Reference, 0).load(Kind::Reference, 1).jump(IF_ACMPEQ);
    builder.code.load(Kind::Reference, 1);
    builder.with_class(INSTANCEOF, record);
    let mut different = vec![builder.code.jump(IFEQ)];
    builder.code.load(Kind::Reference, 1);
    builder.with_class(CHECKCAST, record);
    builder.code.store(Kind::Reference, 1);
    // The library compares the last component first.
    for field in fields.iter().rev() {
        get(builder, 0, field);
        get(builder, 1, field);
        different.push(match field.kind {
            Kind::Long => builder.code.op(LCMP).jump(IFNE),
            Kind::Float | Kind::Double | Kind::Reference => {
                let (owner, operand) = utility(thread, field.kind)?;
                let (name, result, op) =
                    if field.kind == Kind::Reference { ("equals", 'Z', IFEQ) } else { ("compare", 'I', IFNE) };
                need!(builder.call(owner, name, &format!("({operand}{operand}){result}")));
                builder.code.jump(op)
            }
            _ => builder.code.jump(IF_ICMPNE),
        });
    }
    builder.code.land(same).int(1).leave(Kind::Int);
    different.into_iter().fold(&mut builder.code, |code, jump| code.land(jump)).int(0).leave(Kind::Int);
    Ok(Some(()))
}

fn hash(thread: &mut Thread, builder: &mut Builder, fields: &[P<Field>]) -> Result<Option<()>> {
    builder.code.int(0);
    for field in fields {
        builder.code.int(31).op(IMUL);
        get(builder, 0, field);
        if field.kind.on_stack() != Kind::Int || field.kind == Kind::Boolean {
            let (owner, operand) = utility(thread, field.kind)?;
            need!(builder.call(owner, "hashCode", &format!("({operand})I")));
        }
        builder.code.op(IADD);
    }
    builder.code.leave(Kind::Int);
    Ok(Some(()))
}

fn describe(
    builder: &mut Builder,
    helper: P<Class>,
    record: P<Class>,
    names: &[u8],
    fields: &[P<Field>],
) -> Option<()> {
    let names: Vec<&[u8]> = names.split(|&byte| byte == b';').filter(|_| !names.is_empty()).collect();
    if names.len() != fields.len() || names.iter().any(|name| name.is_empty()) || record.is_hidden() {
        return None;
    }
    let simple = match nesting::own_entry(record) {
        Some(entry) => record.pool.text(entry.name)?.bytes(),
        None => record.name.bytes().rsplit(|&byte| byte == b'/').next()?,
    };
    let mut texts = vec![[simple, b"["].concat()];
    let mut local = 1;
    for (position, (field, name)) in fields.iter().zip(names).enumerate() {
        texts[position].extend([if position == 0 { &b""[..] } else { b", " }, name, b"="].concat());
        texts.push(Vec::new());
        get(builder, 0, field);
        builder.code.store(field.kind, local);
        local += field.kind.slots();
    }
    texts[fields.len()].push(b']');
    builder.concatenate(helper, &fields.iter().map(|field| field.kind).collect::<Vec<_>>(), 1, &texts)
}
