//! Where classes are, in the words of HotSpot's messages.

use carafe_heap::Ref;

use crate::meta::{Class, Loader, P};
use crate::offset;
use crate::runtime::strings;

/// The loader's name, such as `'app'`.
pub fn loader_name(loader: P<Loader>) -> String {
    let object = loader.object.get();
    if object.is_null() {
        return "'bootstrap'".into();
    }
    let name: Ref = object.get(offset!("java/lang/ClassLoader", "nameAndId"));
    if name.is_null() { Class::of(object).to_string() } else { strings::to_text(name) }
}

fn place(class: P<Class>) -> String {
    let module = class.module.name.map_or("unnamed module".into(), |name| format!("module {name}"));
    format!("{module} of loader {}", loader_name(class.loader))
}

/// `C is in module m of loader 'app'`.
pub fn of(class: P<Class>) -> String {
    format!("{class} is in {}", place(class))
}

/// As [`of`], for two classes.
pub fn of_both(first: P<Class>, second: P<Class>) -> String {
    match first.module == second.module {
        true => format!("{first} and {second} are in {}", place(first)),
        false => format!("{}; {}", of(first), of(second)),
    }
}
