//! The encoding of headers and records: integers in LEB128, and sequences after their length.

use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::PathBuf;

/// A value with a stored form. Reading never panics, and allocates no more items than the input has bytes.
pub trait Wire: Sized {
    fn put(&self, out: &mut Vec<u8>);
    fn take(input: &mut &[u8]) -> Option<Self>;

    fn put_all(items: &[Self], out: &mut Vec<u8>) {
        items.iter().for_each(|item| item.put(out));
    }

    fn take_all(count: usize, input: &mut &[u8]) -> Option<Vec<Self>> {
        (0..count).map(|_| Self::take(input)).collect()
    }
}

impl Wire for u8 {
    fn put(&self, out: &mut Vec<u8>) {
        out.push(*self);
    }

    fn take(input: &mut &[u8]) -> Option<u8> {
        input.split_off_first().copied()
    }

    fn put_all(items: &[u8], out: &mut Vec<u8>) {
        out.extend_from_slice(items);
    }

    fn take_all(count: usize, input: &mut &[u8]) -> Option<Vec<u8>> {
        input.split_off(..count).map(<[u8]>::to_vec)
    }
}

impl Wire for u64 {
    fn put(&self, out: &mut Vec<u8>) {
        let mut rest = *self;
        while rest >= 0x80 {
            out.push(rest as u8 | 0x80);
            rest >>= 7;
        }
        out.push(rest as u8);
    }

    fn take(input: &mut &[u8]) -> Option<u64> {
        let mut value = 0;
        for shift in (0..64).step_by(7) {
            let byte = u8::take(input)?;
            value |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Some(value);
            }
        }
        None
    }
}

macro_rules! narrow {
    ($($type:ty),+) => {$(
        impl Wire for $type {
            fn put(&self, out: &mut Vec<u8>) {
                (*self as u64).put(out);
            }

            fn take(input: &mut &[u8]) -> Option<Self> {
                u64::take(input)?.try_into().ok()
            }
        }
    )+};
}

narrow!(u16, u32, usize);

impl Wire for bool {
    fn put(&self, out: &mut Vec<u8>) {
        out.push(u8::from(*self));
    }

    fn take(input: &mut &[u8]) -> Option<bool> {
        u8::take(input)?.try_into().ok()
    }
}

impl<T: Wire> Wire for Option<T> {
    fn put(&self, out: &mut Vec<u8>) {
        self.is_some().put(out);
        T::put_all(self.as_slice(), out);
    }

    fn take(input: &mut &[u8]) -> Option<Self> {
        if bool::take(input)? { T::take(input).map(Some) } else { Some(None) }
    }
}

fn put_sequence<T: Wire>(items: &[T], out: &mut Vec<u8>) {
    items.len().put(out);
    T::put_all(items, out);
}

impl<T: Wire> Wire for Vec<T> {
    fn put(&self, out: &mut Vec<u8>) {
        put_sequence(self, out);
    }

    fn take(input: &mut &[u8]) -> Option<Self> {
        let count = usize::take(input).filter(|&count| count <= input.len())?;
        T::take_all(count, input)
    }
}

impl Wire for String {
    fn put(&self, out: &mut Vec<u8>) {
        put_sequence(self.as_bytes(), out);
    }

    fn take(input: &mut &[u8]) -> Option<String> {
        String::from_utf8(Vec::take(input)?).ok()
    }
}

impl Wire for PathBuf {
    fn put(&self, out: &mut Vec<u8>) {
        put_sequence(self.as_os_str().as_bytes(), out);
    }

    fn take(input: &mut &[u8]) -> Option<PathBuf> {
        Some(OsString::from_vec(Vec::take(input)?).into())
    }
}

/// Defines structs and enums whose stored form is their fields in order, after an enum's tag.
macro_rules! stored {
    () => {};
    ($(#[$meta:meta])* $vis:vis struct $name:ident {
        $($(#[$field_meta:meta])* $field_vis:vis $field:ident: $type:ty,)+
    } $($rest:tt)*) => {
        $(#[$meta])*
        #[derive(Clone, Debug, PartialEq, Eq)]
        $vis struct $name { $($(#[$field_meta])* $field_vis $field: $type,)+ }

        impl $crate::wire::Wire for $name {
            fn put(&self, out: &mut Vec<u8>) {
                $($crate::wire::Wire::put(&self.$field, out);)+
            }

            fn take(input: &mut &[u8]) -> Option<Self> {
                Some($name { $($field: $crate::wire::Wire::take(input)?,)+ })
            }
        }

        stored!($($rest)*);
    };
    ($(#[$meta:meta])* $vis:vis enum $name:ident {
        $($(#[$variant_meta:meta])* $variant:ident $({
            $($(#[$field_meta:meta])* $field:ident: $type:ty),+ $(,)?
        })? = $tag:literal,)+
    } $($rest:tt)*) => {
        $(#[$meta])*
        #[derive(Clone, Debug, PartialEq, Eq)]
        $vis enum $name { $($(#[$variant_meta])* $variant $({ $($(#[$field_meta])* $field: $type,)+ })?,)+ }

        impl $crate::wire::Wire for $name {
            fn put(&self, out: &mut Vec<u8>) {
                match self {
                    $($name::$variant $({ $($field,)+ })? => {
                        out.push($tag);
                        $($($crate::wire::Wire::put($field, out);)+)?
                    })+
                }
            }

            fn take(input: &mut &[u8]) -> Option<Self> {
                match <u8 as $crate::wire::Wire>::take(input)? {
                    $($tag => Some($name::$variant $({ $($field: $crate::wire::Wire::take(input)?,)+ })?),)+
                    _ => None,
                }
            }
        }

        stored!($($rest)*);
    };
}

pub(crate) use stored;
