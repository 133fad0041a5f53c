//! The tables behind virtual and interface calls (JVMS 5.4.5, 5.4.6).

use std::sync::atomic::Ordering;

use hashbrown::HashTable;

use super::build::Refusal;
use super::lookup::{self, Specific};
use crate::meta::{Access, AtomicP, Class, EntrySlot, InterfaceEntry, Method, MethodFlags, P, Space, globals};

/// A class's vtable, and the inherited methods in whose place it selects others.
pub struct Tables {
    pub vtable: Vec<P<EntrySlot>>,
    pub overridden: Vec<P<Method>>,
    /// Whether a method that is not public has replaced one that is, so that an interface can no longer lead to it.
    weakened: bool,
}

fn is_virtual(method: &Method) -> bool {
    !method.access.intersects(Access::STATIC | Access::PRIVATE) && !method.name.bytes().starts_with(b"<")
}

fn spread(method: &Method) -> u64 {
    u64::from(method.hash) << 32 | u64::from(method.hash)
}

fn set_index(method: P<Method>, index: usize) {
    // SAFETY: no other thread can reach the class that is being built.
    unsafe { (*method.as_ptr()).index = index as u16 };
}

/// Numbers the methods of a class that is being built, and gives it its interface table. Until the class has an address,
/// its methods have `placeholder` for a holder.
pub fn build(class: &mut Class, placeholder: P<Class>) -> Result<Tables, Refusal> {
    let inherited = class.superclass.map_or(&[][..], |parent| parent.vtable());
    let mut tables = Tables { vtable: inherited.to_vec(), overridden: Vec::new(), weakened: false };
    let declared = class.methods.pointers().filter(|method| is_virtual(method));
    if class.is_interface() {
        declared.enumerate().for_each(|(index, method)| set_index(method, index));
        let number = globals().interface_count.fetch_add(1, Ordering::Relaxed);
        class.interface_hash = (number.wrapping_mul(0x9e37_79b1) >> 12) * size_of::<InterfaceEntry>() as u32;
        let entries = class.all_interfaces.iter().map(|&interface| (interface, 0)).collect::<Vec<_>>();
        set_interface_table(class, &entries);
        return Ok(tables);
    }

    tables.override_inherited(class, declared.clone())?;
    for method in declared.filter(|method| method.index == Method::DIRECT) {
        set_index(method, tables.vtable.len());
        tables.vtable.push(method.slot);
    }
    match class
        .superclass
        .filter(|parent| !tables.weakened && parent.all_interfaces.len() == class.all_interfaces.len())
    {
        Some(parent) => (class.interface_table, class.interface_mask) = (parent.interface_table, parent.interface_mask),
        None => tables.implement_interfaces(class, placeholder),
    }
    if tables.vtable.len() >= usize::from(Method::DIRECT) {
        return Err(("java/lang/LinkageError", format!("class {class} has more than 65,534 virtual methods")));
    }
    Ok(tables)
}

impl Tables {
    fn replace(&mut self, index: usize, slot: P<EntrySlot>) {
        self.overridden.push(std::mem::replace(&mut self.vtable[index], slot).method);
    }

    fn override_inherited(&mut self, class: &Class, declared: impl Iterator<Item = P<Method>>) -> Result<(), Refusal> {
        let Some(parent) = class.superclass else { return Ok(()) };
        let mut own = HashTable::with_capacity(class.methods.len());
        declared.for_each(|method| _ = own.insert_unique(spread(&method), method, |method| spread(method)));
        let is_open = |method: &Method| method.access.intersects(Access::PUBLIC | Access::PROTECTED);
        for (index, slot) in parent.vtable().iter().enumerate() {
            let old = slot.method;
            let Some(&new) = own.find(spread(&old), |new| new.has_signature_of(&old)) else { continue };
            let earlier = parent.ancestry().map_while(|ancestor| Some(ancestor.vtable().get(index)?.method));
            // Before version 51, overriding was not transitive.
            let mut earlier = earlier.take(if class.major_version > 50 { usize::MAX } else { 1 });
            if !earlier.any(|method| is_open(&method) || method.holder.shares_package_with(class)) {
                continue;
            }
            if old.access.contains(Access::FINAL) {
                return Err((
                    "java/lang/IncompatibleClassChangeError",
                    format!("class {class} overrides final method {old}"),
                ));
            }
            self.replace(index, new.slot);
            self.weakened |= old.access.contains(Access::PUBLIC) && !new.access.contains(Access::PUBLIC);
            // A package-private method shares an entry only with one that the same classes can override.
            if is_open(&new) || !is_open(&old) && old.holder.shares_package_with(class) {
                set_index(new, index);
            }
        }
        Ok(())
    }

    /// Finds or adds an entry for each method of the interfaces that the superclass lacks.
    fn implement_interfaces(&mut self, class: &mut Class, placeholder: P<Class>) {
        let mut places: HashTable<(P<Method>, usize)> = HashTable::with_capacity(self.vtable.len());
        let rehash = |(method, _): &(P<Method>, usize)| spread(method);
        // Of several entries with one signature, selection finds the one whose class is nearest.
        let nearness = |method: P<Method>| match method.holder {
            holder if holder == placeholder => u16::MAX,
            holder if holder.is_interface() => 0,
            holder => holder.depth + 1,
        };
        for (index, method) in self.vtable.iter().map(|slot| slot.method).enumerate() {
            let place = places.entry(spread(&method), |(other, _)| other.has_signature_of(&method), rehash);
            let place = place.or_insert((method, index)).into_mut();
            if nearness(method) > nearness(place.0) {
                *place = (method, index);
            }
        }
        let parent = class.superclass.filter(|_| !self.weakened);
        let mut entries = Vec::with_capacity(class.all_interfaces.len());
        for &interface in class.all_interfaces.all() {
            if let Some(inherited) = parent.and_then(|parent| parent.interface_entry(interface)) {
                entries.push((interface, inherited.vtable_indices));
                continue;
            }
            let mut indices = Vec::with_capacity(interface.methods.len());
            for method in interface.methods.pointers().filter(|method| method.index != Method::DIRECT) {
                let place = places.entry(spread(&method), |(other, _)| other.has_signature_of(&method), rehash);
                let mut index = place.or_insert((method, self.vtable.len())).get().1;
                match self.vtable.get(index).map(|slot| slot.method) {
                    None => self.vtable.push(method.slot),
                    Some(old) if old.holder != placeholder && old.holder.is_interface() => {
                        let slot = select_default(class, method);
                        if slot != old.slot {
                            self.replace(index, slot);
                        }
                    }
                    Some(old) if !old.access.contains(Access::PUBLIC) => {
                        index = self.vtable.len();
                        self.vtable.push(stand_in(class, method, MethodFlags::INACCESSIBLE));
                    }
                    Some(_) => {}
                }
                if self.vtable[index] != method.slot {
                    self.overridden.push(method);
                }
                indices.push(index as u16);
            }
            entries.push((interface, class.arena().copy(Space::Hot, &indices).address()));
        }
        set_interface_table(class, &entries);
    }
}

fn select_default(class: &Class, method: P<Method>) -> P<EntrySlot> {
    match lookup::most_specific(&class.all_interfaces, method.name.bytes(), method.descriptor.bytes()) {
        Some(Specific::Conflict(_)) => stand_in(class, method, MethodFlags::CONFLICT),
        Some(Specific::One(selected)) => selected.slot,
        None => method.slot,
    }
}

/// An abstract copy of an interface's method, which throws the error that `flag` stands for.
fn stand_in(class: &Class, method: P<Method>, flag: MethodFlags) -> P<EntrySlot> {
    let access = Access::PUBLIC | Access::ABSTRACT;
    let copy = Method { access, flags: flag, code_attribute: None, native: 0, links: AtomicP::default(), ..*method };
    Method::create(class.arena(), copy).slot
}

/// Gives `class` the table of these interfaces and the addresses of their vtable indices.
pub fn set_interface_table(class: &mut Class, entries: &[(P<Class>, u32)]) {
    let mut cells = vec![InterfaceEntry::default(); (entries.len() * 2).next_power_of_two()];
    for &(interface, vtable_indices) in entries {
        let first = interface.interface_hash as usize / size_of::<InterfaceEntry>();
        let free = (first..).map(|index| index % cells.len()).find(|&index| cells[index].interface.is_none());
        cells[free.expect("half of the cells are free")] =
            InterfaceEntry { interface: Some(interface), vtable_indices };
    }
    class.interface_table = class.arena().copy(Space::Hot, &cells).address();
    class.interface_mask = size_of_val(&cells[1..]) as u32;
}
