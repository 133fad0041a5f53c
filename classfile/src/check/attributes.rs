//! The predefined attributes must have the proper length and contents, and most may appear only once (JVMS 4.7).

use smallvec::SmallVec;

use super::{Checker, duplicate, flags, require, text};
use crate::attribute::*;
use crate::flow::Pool;
use crate::{Code, Constant, Error, Field, Kind, Method, access};

/// The first version in which an attribute means something, and whether it may be repeated.
fn rules(name: &[u8]) -> Option<(u16, bool)> {
    Some(match name {
        LINE_NUMBER_TABLE | LOCAL_VARIABLE_TABLE | SYNTHETIC | DEPRECATED => (45, true),
        LOCAL_VARIABLE_TYPE_TABLE => (49, true),
        CODE | CONSTANT_VALUE | EXCEPTIONS | INNER_CLASSES | SOURCE_FILE | SOURCE_DEBUG_EXTENSION => (45, false),
        METHOD_PARAMETERS => (45, false),
        SIGNATURE | ENCLOSING_METHOD | ANNOTATION_DEFAULT => (49, false),
        RUNTIME_VISIBLE_ANNOTATIONS | RUNTIME_VISIBLE_PARAMETER_ANNOTATIONS | RUNTIME_VISIBLE_TYPE_ANNOTATIONS => {
            (49, false)
        }
        b"RuntimeInvisibleAnnotations" | b"RuntimeInvisibleParameterAnnotations" => (49, false),
        b"RuntimeInvisibleTypeAnnotations" => (49, false),
        STACK_MAP_TABLE => (50, false),
        BOOTSTRAP_METHODS => (51, false),
        NEST_HOST | NEST_MEMBERS => (55, false),
        RECORD => (60, false),
        PERMITTED_SUBCLASSES => (61, false),
        _ => return None,
    })
}

/// Checks the length of an attribute that is a 16-bit count and rows of `row` bytes.
fn table(name: &[u8], bytes: &[u8], row: usize) -> Result<(), Error> {
    let count = bytes.first_chunk().map(|&count| usize::from(u16::from_be_bytes(count)));
    length(name, bytes, count.map_or(2, |count| 2 + row * count))
}

fn length(name: &[u8], bytes: &[u8], expected: usize) -> Result<(), Error> {
    require!(bytes.len() == expected, "Wrong {} attribute length {}", text(name), bytes.len());
    Ok(())
}

impl<'a> Checker<'_, 'a> {
    /// Calls `check` on each predefined attribute. It says whether the attribute belongs in this place.
    fn each<'b>(
        &self,
        attributes: Attributes<'b>,
        place: &str,
        mut check: impl FnMut(&[u8], &'b [u8]) -> Result<bool, Error>,
    ) -> Result<(), Error> {
        let mut seen: SmallVec<&[u8], 8> = SmallVec::new();
        for Attribute { name, bytes } in attributes {
            let name = self.class.pool.utf8(name)?;
            let Some((since, repeats)) = rules(name) else { continue };
            if since <= self.class.version.major && check(name, bytes)? && !repeats {
                require!(!seen.contains(&name), "Multiple {} attributes{place}", text(name));
                seen.push(name);
            }
        }
        Ok(())
    }

    /// The attributes that any declaration may have.
    fn common(&self, name: &[u8], bytes: &[u8]) -> Result<bool, Error> {
        match name {
            SYNTHETIC | DEPRECATED => length(name, bytes, 0)?,
            SIGNATURE => self.class.pool.utf8(index(bytes)?).map(drop)?,
            _ => return Ok(name.ends_with(b"isibleAnnotations") || name.ends_with(b"TypeAnnotations")),
        }
        Ok(true)
    }

    fn class_list(&self, name: &[u8], bytes: &[u8]) -> Result<(), Error> {
        table(name, bytes, 2)?;
        let what = match name {
            NEST_MEMBERS => "Nest member class_info_index",
            PERMITTED_SUBCLASSES => "Permitted subclass class_info_index",
            _ => "Exception name",
        };
        classes(bytes).try_for_each(|class| self.class_entry(what, class))
    }

    fn class_entry(&self, what: &str, index: u16) -> Result<(), Error> {
        require!(self.class.pool.class_name(index).is_ok(), "{what} {index} has bad constant type");
        Ok(())
    }

    pub(super) fn field_attributes(&self, field: &Field<'_>) -> Result<(), Error> {
        self.each(field.attributes, " for field", |name, bytes| match name {
            CONSTANT_VALUE => Ok(field.access & access::STATIC != 0),
            _ => self.common(name, bytes),
        })
    }

    pub(super) fn method_attributes(&self, method: &Method<'_>) -> Result<(), Error> {
        self.each(method.attributes, " for method", |name, bytes| {
            match name {
                EXCEPTIONS => self.class_list(name, bytes)?,
                METHOD_PARAMETERS => length(name, bytes, 1 + 4 * bytes.first().map_or(0, |&count| usize::from(count)))?,
                CODE | ANNOTATION_DEFAULT => {}
                _ => return Ok(name.ends_with(b"ParameterAnnotations") || self.common(name, bytes)?),
            }
            Ok(true)
        })
    }

    pub(super) fn code_attributes(&self, code: &Code<'_>) -> Result<(), Error> {
        let (mut variables, mut generic) = (SmallVec::<_, 16>::new(), SmallVec::<_, 16>::new());
        self.each(code.attributes, " for code", |name, bytes| {
            match name {
                LINE_NUMBER_TABLE => {
                    table(name, bytes, 4)?;
                    let within = line_numbers(bytes).all(|(start, _)| usize::from(start) < code.bytes.len());
                    require!(within, "Invalid pc in LineNumberTable");
                }
                LOCAL_VARIABLE_TABLE | LOCAL_VARIABLE_TYPE_TABLE => {
                    table(name, bytes, 10)?;
                    let keys = if name == LOCAL_VARIABLE_TABLE { &mut variables } else { &mut generic };
                    for variable in local_variables(bytes) {
                        self.local_variable(name, code, variable)?;
                        let parts = [variable.start, variable.length, variable.slot, variable.name];
                        keys.push(parts.into_iter().fold(0, |key, part| key << 16 | u64::from(part)));
                    }
                }
                _ => return Ok(name == STACK_MAP_TABLE),
            }
            Ok(true)
        })?;
        let name = |key: u64| text(self.class.utf8(key as u16));
        variables.sort_unstable();
        if let Some(key) = variables
            .windows(2)
            .find(|pair| pair[0] == pair[1])
            .map(|pair| pair[0])
            .filter(|_| self.class.version.major >= 49)
        {
            return Err(Error::format(format!("Duplicated LocalVariableTable attribute entry '{}'", name(key))));
        }
        for key in generic.into_iter().filter(|_| !variables.is_empty()) {
            require!(
                variables.binary_search(&key).is_ok(),
                "LVTT entry for '{}' does not match any LVT entry",
                name(key)
            );
        }
        Ok(())
    }

    fn local_variable(&self, table: &[u8], code: &Code<'_>, variable: LocalVariable) -> Result<(), Error> {
        let LocalVariable { start, length, name, descriptor, slot } = variable;
        require!(usize::from(start) < code.bytes.len(), "Invalid pc {start} in {}", text(table));
        let end = usize::from(start) + usize::from(length);
        require!(end <= code.bytes.len(), "Invalid length {length} in {}", text(table));
        let kind = match table {
            LOCAL_VARIABLE_TYPE_TABLE => {
                self.field_name(name).and(self.class.pool.utf8(descriptor)).map(|_| Kind::Int)?
            }
            _ => self.field_signature(name, descriptor).map(|()| Kind::of(self.class.utf8(descriptor)))?,
        };
        let end = u32::from(slot) + u32::from(kind.slots());
        require!(end <= code.max_locals.into(), "Invalid index {slot} in {}", text(table));
        Ok(())
    }

    pub(super) fn class_attributes(&self) -> Result<(), Error> {
        let (class, pool) = (self.class, &self.class.pool);
        let (mut has_nest_host, mut has_nest_members) = (false, false);
        self.each(class.attributes, "", |name, bytes| {
            match name {
                SOURCE_FILE => pool.utf8(index(bytes)?).map(drop)?,
                SOURCE_DEBUG_EXTENSION => {}
                INNER_CLASSES => self.inner_classes(bytes)?,
                ENCLOSING_METHOD => {
                    length(name, bytes, 4)?;
                    let (outer, method) = enclosing_method(bytes).unwrap_or_default();
                    require!(pool.class_name(outer).is_ok(), "Invalid class index in EnclosingMethod attribute");
                    let fits = method == 0 || pool.name_and_type(method).is_ok();
                    require!(fits, "Invalid or out-of-range method index in EnclosingMethod attribute");
                }
                BOOTSTRAP_METHODS => self.bootstrap_methods(bytes)?,
                NEST_HOST => {
                    require!(!has_nest_members, "Conflicting NestMembers and NestHost attributes");
                    length(name, bytes, 2)?;
                    self.class_entry("Nest-host class_info_index", index(bytes)?)?;
                    has_nest_host = true;
                }
                NEST_MEMBERS => {
                    require!(!has_nest_host, "Conflicting NestHost and NestMembers attributes");
                    self.class_list(name, bytes)?;
                    has_nest_members = true;
                }
                PERMITTED_SUBCLASSES => {
                    require!(class.access & access::FINAL == 0, "PermittedSubclasses attribute in final class");
                    self.class_list(name, bytes)?;
                    require!(classes(bytes).len() > 0, "PermittedSubclasses attribute is empty");
                }
                RECORD => self.record(bytes)?,
                _ => return self.common(name, bytes),
            }
            Ok(true)
        })
    }

    fn inner_classes(&self, bytes: &[u8]) -> Result<(), Error> {
        let (pool, version) = (&self.class.pool, self.class.version);
        if version.major >= 49 || bytes.len() < 2 {
            table(INNER_CLASSES, bytes, 8)?;
        }
        for InnerClass { inner, outer, name, access } in inner_classes(bytes) {
            self.class_entry("inner_class_info_index", inner)?;
            let fits = outer == 0 || pool.class_name(outer).is_ok_and(|name| !name.starts_with(b"["));
            require!(fits, "outer_class_info_index {outer} has bad constant type");
            require!(name == 0 || pool.utf8(name).is_ok(), "inner_name_index {name} has bad constant type");
            require!(inner != outer, "Class is both outer and inner class");
            let flags = crate::class::class_access(access, version)?;
            require!(flags::fit_class(flags, version), "Illegal class modifiers 0x{access:X}");
        }
        let rows = inner_classes(bytes).map(|row| (row.inner, row.outer, row.name, row.access));
        require!(version.major < 49 || duplicate(rows).is_none(), "Duplicate entry in InnerClasses attribute");
        Ok(())
    }

    fn bootstrap_methods(&self, bytes: &[u8]) -> Result<(), Error> {
        let pool = &self.class.pool;
        let (mut count, mut size) = (0u16, 2);
        for method in bootstrap_methods(bytes) {
            let is_handle = matches!(pool.get(method.handle), Constant::MethodHandle { .. });
            require!(is_handle, "bootstrap_method_index {} has bad constant type", method.handle);
            for argument in method.arguments() {
                require!(pool.constant_kind(argument).is_some(), "argument_index {argument} has bad constant type");
            }
            (count, size) = (count + 1, size + 4 + 2 * method.arguments().len());
        }
        require!(bytes.starts_with(&count.to_be_bytes()) && size == bytes.len(), "Bad length on BootstrapMethods");
        Ok(())
    }

    fn record(&self, bytes: &[u8]) -> Result<(), Error> {
        let (mut count, mut size) = (0u16, 2);
        for RecordComponent { name, descriptor, attributes } in record_components(bytes) {
            for (index, what) in [(name, "name"), (descriptor, "descriptor")] {
                require!(
                    self.text(index).is_ok(),
                    "Invalid constant pool index {index} for {what} in Record attribute"
                );
            }
            self.field_signature(name, descriptor)?;
            self.each(attributes, " for Record component", |name, bytes| self.common(name, bytes))?;
            (count, size) = (count + 1, size + 6 + attributes.0.len());
        }
        if !bytes.starts_with(&count.to_be_bytes()) {
            return Err(Error::TRUNCATED);
        }
        require!(size == bytes.len(), "Record attribute has wrong length");
        Ok(())
    }
}
