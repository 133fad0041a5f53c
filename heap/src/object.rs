//! The layout of an object, and raw access to it.
//!
//! | Offset | Content |
//! | --- | --- |
//! | 0 | Class word: the 32-bit address of the class, which begins with its [`Shape`] |
//! | 4 | Status word, updated atomically: see [`status`] |
//! | 8 | Fields, or an array's length |
//! | 12 or 16 | An array's elements; 16 for those of eight bytes |

use std::sync::atomic::AtomicU32;

/// The size of the header, and the offset of the first field.
pub const HEADER_SIZE: u32 = 8;
/// The offset of the status word.
pub const STATUS_OFFSET: u32 = 4;
/// The offset of an array's length.
pub const LENGTH_OFFSET: u32 = 8;
/// A reference is an address shifted right by this much.
pub const REF_SHIFT: u32 = 3;

/// The offset of the first element of an array whose elements have `1 << element_shift` bytes.
#[inline]
pub const fn array_base(element_shift: u8) -> u32 {
    if element_shift == 3 { 16 } else { 12 }
}

/// The bits of the status word. A new object's is zero.
pub mod status {
    /// The lock state: zero, [`THIN`] or [`INFLATED`].
    pub const LOCK_MASK: u32 = 0b11;
    /// Locked by the thread whose lock stack holds the object.
    pub const THIN: u32 = 0b01;
    /// The monitor is in the side table.
    pub const INFLATED: u32 = 0b10;
    /// A reference store into this object must first take the write barrier's slow path.
    pub const BARRIER: u32 = 0b100;
    /// The collector's own bits, such as the age.
    pub const COLLECTOR_MASK: u32 = 0b11_1000;
    /// The identity hash lies above this many bits, and is zero until it is first asked for.
    pub const HASH_SHIFT: u32 = 6;
}

/// How the collector treats the instances of a class.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(u8)]
pub enum ShapeKind {
    /// An ordinary object.
    #[default]
    Instance,
    /// A `SoftReference`.
    Soft,
    /// A `WeakReference`.
    Weak,
    /// A `FinalReference`.
    Final,
    /// A `PhantomReference`.
    Phantom,
    /// An array of primitives.
    PrimitiveArray,
    /// An array of references.
    ReferenceArray,
}

/// What the collector knows of a class. The class word points at it.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct Shape {
    /// An instance's size, a multiple of 8; for an array, [`array_base`].
    pub size: u32,
    /// The address of `ref_count` 32-bit offsets of reference fields. A `Reference`'s referent is not among them.
    pub ref_offsets: u32,
    /// The number of reference fields.
    pub ref_count: u16,
    /// The kind of object.
    pub kind: ShapeKind,
    /// For an array, the base-2 logarithm of an element's size.
    pub element_shift: u8,
}

impl Shape {
    /// Whether the instances are arrays.
    #[inline]
    pub fn is_array(&self) -> bool {
        matches!(self.kind, ShapeKind::PrimitiveArray | ShapeKind::ReferenceArray)
    }

    /// The size of an array of this shape with `length` elements.
    #[inline]
    pub fn array_size(&self, length: u32) -> usize {
        (self.size as usize + ((length as usize) << self.element_shift)).next_multiple_of(8)
    }

    /// The offsets of an instance's strong reference fields.
    #[inline]
    pub fn ref_offsets(&self) -> &[u32] {
        if self.ref_count == 0 {
            return &[];
        }
        // SAFETY: whoever makes a shape keeps `ref_count` offsets at that address for as long as the shape lives.
        unsafe { std::slice::from_raw_parts(self.ref_offsets as usize as *const u32, self.ref_count.into()) }
    }
}

/// A compressed reference, or null.
///
/// It is valid until the next point at which the collector may run; to keep one longer, put it in a root. The
/// accessors require a valid, non-null reference and an offset inside the object.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[repr(transparent)]
pub struct Ref(pub u32);

impl Ref {
    /// The null reference.
    pub const NULL: Ref = Ref(0);

    /// The reference to the object at `address`.
    #[inline]
    pub const fn from_address(address: usize) -> Ref {
        Ref((address >> REF_SHIFT) as u32)
    }

    /// The object's address; zero for null.
    #[inline]
    pub const fn address(self) -> usize {
        (self.0 as usize) << REF_SHIFT
    }

    /// Whether this is null.
    #[inline]
    pub const fn is_null(self) -> bool {
        self.0 == 0
    }

    /// None for null.
    #[inline]
    pub fn non_null(self) -> Option<Ref> {
        (!self.is_null()).then_some(self)
    }

    /// The address of the field at `offset`.
    #[inline]
    pub fn field<T>(self, offset: u32) -> *mut T {
        (self.address() + offset as usize) as *mut T
    }

    /// Reads the field at `offset`.
    #[inline]
    pub fn get<T: Copy>(self, offset: u32) -> T {
        // SAFETY: by the type's contract the field lies in a live object.
        unsafe { self.field::<T>(offset).read() }
    }

    /// Writes the field at `offset`, with no barrier.
    #[inline]
    pub fn set<T: Copy>(self, offset: u32, value: T) {
        // SAFETY: by the type's contract the field lies in a live object.
        unsafe { self.field::<T>(offset).write(value) }
    }

    /// The address of the object's class.
    #[inline]
    pub fn class_word(self) -> u32 {
        self.get(0)
    }

    /// The status word.
    #[inline]
    pub fn status<'a>(self) -> &'a AtomicU32 {
        // SAFETY: every object has an aligned status word, which is only accessed atomically while threads run.
        unsafe { AtomicU32::from_ptr(self.field(STATUS_OFFSET)) }
    }

    /// The shape of the object's class.
    #[inline]
    pub fn shape<'a>(self) -> &'a Shape {
        // SAFETY: a class begins with its shape, and outlives its instances.
        unsafe { &*(self.class_word() as usize as *const Shape) }
    }

    /// An array's length.
    #[inline]
    pub fn length(self) -> u32 {
        self.get(LENGTH_OFFSET)
    }

    /// The object's size in bytes.
    #[inline]
    pub fn size(self) -> usize {
        let shape = self.shape();
        if shape.is_array() { shape.array_size(self.length()) } else { shape.size as usize }
    }
}
