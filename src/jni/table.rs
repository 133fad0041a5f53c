//! The function table, in the order that the JNI specification fixes.

use super::adapter::{Outcome, entry};
use super::calls::{List, Values};
use super::{arrays, binding, calls, classes, invocation, references, strings};
use crate::runtime::Local;
use crate::thread::{Carrier, Thread};

const LENGTH: usize = size_of::<jni_sys::JNINativeInterface_>() / size_of::<usize>();

/// A table of C functions.
#[repr(transparent)]
pub struct Functions<const N: usize>(pub [*const (); N]);

// SAFETY: the pointers are to code.
unsafe impl<const N: usize> Sync for Functions<N> {}

/// Joins groups of entries, and checks that each starts at the index that the specification gives it.
const fn join(groups: &[(usize, &[*const ()])]) -> Functions<LENGTH> {
    let (mut table, mut group, mut next) = ([std::ptr::null(); LENGTH], 0, 4);
    while group < groups.len() {
        let (start, entries) = groups[group];
        assert!(start == next);
        next += entries.len();
        table.split_at_mut(next).0.split_at_mut(start).1.copy_from_slice(entries);
        group += 1;
    }
    assert!(next == LENGTH);
    Functions(table)
}

/// A function for each primitive type, after one for any types given.
macro_rules! typed {
    ($module:ident::$function:ident $(, $first:ty)?) => { typed!(@ $module::$function, $($first,)? u8, i8, u16, i16, i32, i64, f32, f64) };
    (@ $module:ident::$function:ident, $($type:ty),+) => { &[$(entry($module::$function::<$type>)),+] };
}

/// Defines a function with these words and then `...`, which passes the rest as a `va_list` to the entry `TARGET`.
macro_rules! variadic {
    ($name:ident($($word:ident: $type:ty),+)) => {
        unsafe extern "C" fn $name<R: Outcome, const TARGET: usize>(
            environment: &Carrier,
            $($word: $type,)+
            rest: ...
        ) -> R::C {
            // SAFETY: that entry takes the same words and then a list, and has the same result.
            let listed: extern "C" fn(&Carrier, $($type,)+ List) -> R::C = unsafe { std::mem::transmute(TABLE.0[TARGET]) };
            listed(environment, $($word,)+ (&raw const rest).cast())
        }
    };
}

variadic!(after_two(subject: usize, method: usize));
variadic!(after_three(object: usize, class: usize, method: usize));

/// The three forms of a call for each type of result.
macro_rules! calls {
    ($start:literal, $variadic:ident, $function:ident) => {
        calls!(@ $start, $variadic, $function, 0 Local, 1 u8, 2 i8, 3 u16, 4 i16, 5 i32, 6 i64, 7 f32, 8 f64, 9 ())
    };
    (@ $start:literal, $variadic:ident, $function:ident, $($row:literal $type:ty),+) => {
        ($start, &[$(
            $variadic::<$type, { $start + $row * 3 + 1 }> as *const (),
            entry(calls::$function::<$type, List>),
            entry(calls::$function::<$type, Values>),
        )+])
    };
}

#[rustfmt::skip]
static TABLE: Functions<LENGTH> = join(&[
    (4, &[
        entry(|_: &mut Thread| jni_sys::JNI_VERSION_24),
        entry(classes::define), entry(classes::find),
        entry(classes::from_reflected_method), entry(classes::from_reflected_field), entry(classes::to_reflected_method),
        entry(classes::superclass), entry(classes::is_assignable), entry(classes::to_reflected_field),
    ]),
    (13, &[
        entry(classes::throw), entry(classes::throw_new), entry(classes::exception), entry(classes::describe_exception),
        entry(classes::clear_exception), entry(classes::fatal_error),
    ]),
    (19, &[
        entry(references::push_frame), entry(references::pop_frame), entry(references::new_global),
        entry(references::delete), entry(references::delete_local), entry(references::is_same),
        entry(references::new_local), entry(references::ensure_capacity),
    ]),
    (27, &[
        entry(calls::allocate),
        after_two::<Local, 29> as *const (), entry(calls::construct::<List>), entry(calls::construct::<Values>),
        entry(classes::class_of), entry(classes::is_instance), entry(classes::method::<false>),
    ]),
    calls!(34, after_two, call_virtual),
    calls!(64, after_three, call_nonvirtual),
    (94, &[entry(classes::field::<false>)]),
    (95, typed!(calls::get_field, Local)),
    (104, typed!(calls::set_field, Local)),
    (113, &[entry(classes::method::<true>)]),
    calls!(114, after_two, call_static),
    (144, &[entry(classes::field::<true>)]),
    (145, typed!(calls::get_static, Local)),
    (154, typed!(calls::set_static, Local)),
    (163, &[
        entry(strings::new), entry(strings::length), entry(strings::chars), entry(strings::release),
        entry(strings::new_utf), entry(strings::utf_length), entry(strings::utf_chars), entry(strings::release),
    ]),
    (171, &[entry(arrays::length), entry(arrays::new_objects), entry(arrays::get_object), entry(arrays::set_object)]),
    (175, typed!(arrays::new)),
    (183, typed!(arrays::elements)),
    (191, typed!(arrays::release_elements)),
    (199, typed!(arrays::get_region)),
    (207, typed!(arrays::set_region)),
    (215, &[
        entry(binding::register), entry(binding::unregister), entry(calls::monitor_enter), entry(calls::monitor_exit),
        entry(invocation::get_vm), entry(strings::region), entry(strings::utf_region),
        entry(arrays::critical), entry(arrays::release_critical), entry(strings::chars), entry(strings::release),
    ]),
    (226, &[
        entry(references::new_weak), entry(references::delete), entry(classes::has_exception),
        entry(arrays::new_direct_buffer), entry(arrays::buffer_address), entry(arrays::buffer_capacity),
        entry(references::kind), entry(classes::module), entry(classes::is_virtual_thread), entry(strings::long_utf_length),
    ]),
]);

/// What a `JNIEnv *` points at.
#[repr(transparent)]
pub struct Environment(&'static Functions<LENGTH>);

impl Default for Environment {
    fn default() -> Environment {
        Environment(&TABLE)
    }
}
