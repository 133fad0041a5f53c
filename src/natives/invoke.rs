//! `java.lang.invoke.MethodHandleNatives`.

use carafe_classfile::{Kind, ReferenceKind};
use carafe_heap::Ref;

use super::Native;
use crate::invoke::member_name;
use crate::meta::{Field, P};
use crate::reflect::boxes;
use crate::runtime::{Local, Result, objects};
use crate::thread::Thread;
use crate::{class, field, natives, raise};

pub const NATIVES: &[Native] = natives! {
    "java/lang/invoke/MethodHandleNatives" {
        Pure "registerNatives" => |_: &mut Thread| (),
        Memory "init" => member_name::init,
        Memory "expand" => member_name::expand,
        Memory "resolve" => member_name::resolve,
        Pure "objectFieldOffset" => |thread: &mut Thread, member: Ref| {
            field_of(thread, member, false).map(|field| u64::from(field.offset))
        },
        Pure "staticFieldOffset" => |thread: &mut Thread, member: Ref| {
            field_of(thread, member, true).map(|field| field.offset as usize - objects::static_base().address())
        },
        Pure "staticFieldBase" => |thread: &mut Thread, member: Ref| {
            field_of(thread, member, true).map(|_| objects::static_base())
        },
        Pure "getMemberVMInfo" => describe,
        // The library checks its constants against those that the VM lists here, which need be none.
        Pure "getNamedCon" => |_: &mut Thread| 0,
        Effect "setCallSiteTargetNormal" => set_target,
        Effect "setCallSiteTargetVolatile" => set_target,
    }
};

fn field_of(thread: &mut Thread, member: Ref, is_static: bool) -> Result<P<Field>> {
    let field = member_name::target_field(member).filter(|field| field.is_static() == is_static);
    field.ok_or_else(|| raise!(thread, "java/lang/InternalError", "not a resolved field of that sort"))
}

/// An index and a target, which only the library's assertions look at.
fn describe(thread: &mut Thread, member: Local) -> Result<Local> {
    let (index, target) = match (member_name::target_field(member.get()), member_name::kind(member.get())) {
        (Some(field), _) => (field.offset.into(), field.holder.mirror.into()),
        (_, Some(ReferenceKind::InvokeVirtual | ReferenceKind::InvokeInterface)) => {
            (i64::from(member_name::target_method(member.get()).index), member)
        }
        _ => (-1, member),
    };
    let index = boxes::boxed(thread, Kind::Long, index.into())?;
    objects::collect_array(thread, class!("java/lang/Object"), [index, target], |_, part| Ok(part))
}

fn set_target(thread: &mut Thread, site: Local, target: Local) {
    std::sync::atomic::fence(std::sync::atomic::Ordering::Release);
    objects::write_field(thread, site.get(), &field!("java/lang/invoke/CallSite", "target"), target.get().0.into());
    std::sync::atomic::fence(std::sync::atomic::Ordering::SeqCst);
}
