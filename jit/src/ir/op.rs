//! The operations of the SSA form.

use carafe_classfile::Kind;

use crate::runtime::{Helper, Library, ObjectLayout, Routine};
use crate::tables::Reason;
use crate::vm::{ClassId, FieldInfo, ObjectId};

/// The machine type of a value. Addresses of metadata are `Long`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Ty {
    Int,
    Long,
    Float,
    Double,
    Ref,
    /// 128 bits, in lanes of this kind.
    Vector(Kind),
    Void,
}

impl Ty {
    pub fn of(kind: Kind) -> Ty {
        match kind {
            Kind::Long => Ty::Long,
            Kind::Float => Ty::Float,
            Kind::Double => Ty::Double,
            Kind::Reference => Ty::Ref,
            Kind::Void => Ty::Void,
            _ => Ty::Int,
        }
    }

    pub fn is_float(self) -> bool {
        matches!(self, Ty::Float | Ty::Double)
    }

    pub fn is_wide(self) -> bool {
        matches!(self, Ty::Long | Ty::Double)
    }
}

/// What is known of a reference.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Type {
    /// Unless it is null, it is an instance of this.
    pub class: Option<ClassId>,
    /// And of no subclass.
    pub exact: bool,
    pub non_null: bool,
}

impl Type {
    /// An object of exactly this class.
    pub fn exactly(class: ClassId) -> Type {
        Type { class: Some(class), exact: true, non_null: true }
    }

    pub fn exact_class(self) -> Option<ClassId> {
        self.class.filter(|_| self.exact)
    }

    /// What is known of a value that has either type.
    pub fn meet(self, other: Type) -> Type {
        let class = self.class.filter(|_| self.class == other.class);
        Type { class, exact: class.is_some() && self.exact && other.exact, non_null: self.non_null && other.non_null }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Binary {
    Add,
    Sub,
    Mul,
    /// An integer divisor has been checked not to be zero.
    Div,
    Rem,
    UnsignedDiv,
    UnsignedRem,
    Shl,
    Shr,
    Ushr,
    RotateLeft,
    And,
    Or,
    Xor,
    Min,
    Max,
    MulHigh,
    UnsignedMulHigh,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Unary {
    Neg,
    Abs,
    Sqrt,
    Floor,
    Ceil,
    Rint,
    LeadingZeros,
    TrailingZeros,
    BitCount,
    ReverseBytes,
    /// Java's conversion to the node's type.
    Convert,
    /// An `Int` as an unsigned `Long`.
    ZeroExtend,
    /// The same bits as the node's type.
    Bits,
    /// Truncates an `Int` to a smaller kind, and extends it again.
    Narrow(Kind),
    /// A vector with the value in each lane.
    Splat,
    /// Combines the lanes of a vector.
    Reduce(Binary),
}

/// How a type test treats null.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Null {
    Impossible,
    Passes,
    Fails,
}

/// A question about two values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Check {
    Equal,
    Less,
    /// Less, without signs.
    Below,
    FloatEqual,
    FloatLess,
    FloatLessOrEqual,
    /// Whether an object is an instance of a constant class.
    Instance(Null),
    /// Whether one class is a subtype of another.
    Subtype,
    /// Whether an array accepts a reference.
    Storable,
    /// Whether the byte at a constant address is zero. That says something of the class of an object, which is the
    /// first value, so the answer stands for as long as that object is concerned.
    Assumed,
    /// Whether adding, subtracting or multiplying the values overflows.
    Overflows(Binary),
}

impl Check {
    /// Whether it takes no branch to answer, and reads no object.
    pub fn is_simple(self) -> bool {
        !matches!(self, Check::Instance(_) | Check::Subtype | Check::Storable | Check::Assumed)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Test {
    pub check: Check,
    pub negated: bool,
}

/// What a guard does when its test is false.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Failure {
    /// Leaves with its frame state.
    Exit(Reason),
    /// Calls a helper with the test's values. No handler of this frame covers the place, so nothing else stays live.
    Throw(Helper),
}

/// Which accesses may touch the same memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Place {
    /// Memory that doesn't change.
    Fixed,
    Field(u32),
    Elements(Kind),
    /// The elements of any array.
    Arrays,
    /// Memory outside the heap.
    Native,
    /// Anything.
    Any,
}

impl Place {
    /// Whether a write to this place may change `other`.
    pub fn affects(self, other: Place) -> bool {
        self == other || self == Place::Arrays && matches!(other, Place::Elements(_))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Order {
    Plain,
    /// A load of the state of a memory session, which another thread may close at a safepoint.
    Scoped,
    /// It is neither removed nor moved.
    Opaque,
    /// Acquires or releases.
    Ordered,
    Volatile,
}

/// A location: a base, which is an object or an address, plus `offset`, plus perhaps a second operand. That is an
/// element's index if it is an `Int`, and bytes if it is a `Long`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Access {
    pub kind: Kind,
    pub offset: i32,
    pub place: Place,
    pub order: Order,
}

impl Access {
    pub fn plain(kind: Kind, offset: i32, place: Place) -> Access {
        Access { kind, offset, place, order: Order::Plain }
    }

    pub fn of_field(field: &FieldInfo) -> Access {
        Access::plain(field.kind, field.offset as i32, Place::Field(field.id))
    }

    /// The access to an array's element, given the array and the index.
    pub fn element(kind: Kind) -> Access {
        Access::plain(kind, ObjectLayout::elements(kind.bytes()), Place::Elements(kind))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Atomic {
    /// (base, offset, expected, new) -> old
    Exchange,
    /// (base, offset, new) -> old
    Swap,
    Add,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Fence {
    Full,
    /// Keeps loads ahead of what follows, and stores behind what precedes.
    Ordered,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    /// The bits of a primitive, or null. Constants belong to no block.
    Const(i64),
    Object(ObjectId),
    /// An object that exists only in frame states, by its index in the graph's list. Its operands are its fields.
    Removed(u32),
    Param(u16),
    Phi,
    /// The exception, at the start of the second successor of a `Try`.
    Caught,
    Thread,

    Binary(Binary),
    Unary(Unary),
    Fma,
    /// -1, 0 or 1; the given value if either operand is NaN.
    Compare(i8),
    /// (a, b, if true, if false)
    Select(Test),
    /// Of an object that is not null.
    ClassOf,
    Length,

    /// (base, [index])
    Load(Access),
    /// (base, [index], value)
    Store(Access),
    /// The 32-bit address at an offset in metadata that doesn't change.
    Pointer(i32),
    Atomic(Atomic, Kind),
    Fence(Fence),
    /// The end of a constructor that wrote final fields.
    Publish,
    /// Uses its operands, and does nothing.
    KeepAlive,

    /// This and the next five leave with their frame state, if they have one, when they fail.
    New(ClassId),
    NewArray(ClassId),
    /// (value, array of shared boxes, least value in that): what `valueOf` gives.
    Box(ClassId),
    Initialize(ClassId),
    /// The exception that a helper would throw. A handler that ignores it never has it made.
    Exception(Helper, ClassId),
    Helper(Helper),
    /// (entry slot, arguments...)
    Call,
    /// The arguments of a call of an interface's method, by its index.
    CallInterface(ClassId, u16),
    /// As `Call`, but past the method's compiled code.
    CallVm,
    Routine(Routine),
    /// The arguments of a method of the class library, with each `double` as its bits.
    Library(Library),
    /// (object, bytes): an address within an object, for the routine that follows with no safepoint between.
    Address,
    Lock,
    Unlock,
    /// If it has a frame state, it leaves with that once a memory session has been closed.
    Poll,
    /// Counts a back edge, and may leave with its frame state.
    Tick,
    /// Increments the profile cell at this address.
    Count(u32),
    /// Records an object's class in the profile cells at this address.
    ProfileType(u32),
    Guard(Test, Failure),
    /// Holds the frame state ahead of a loop, for checks that are moved there.
    LoopEntry,

    Jump,
    /// To the first successor if the test is true.
    Branch(Test),
    /// By the graph's list of keys with this index. The last successor is the default.
    Switch(u32),
    /// To the second successor if the node before this one throws.
    Try,
    Return,
    Exit(Reason),
    Unreachable,
}

impl Op {
    pub fn is_constant(self) -> bool {
        matches!(self, Op::Const(_) | Op::Object(_))
    }

    /// Whether its value depends on its operands alone.
    pub fn is_pure(self) -> bool {
        match self {
            Op::Load(access) => access.place == Place::Fixed,
            Op::Binary(_) | Op::Unary(_) | Op::Fma | Op::Compare(_) | Op::Select(_) => true,
            Op::ClassOf | Op::Length | Op::Pointer(_) | Op::Thread => true,
            _ => false,
        }
    }

    /// Whether it is pure, and safe whatever its operands are.
    pub fn is_harmless(self) -> bool {
        match self {
            Op::Binary(op) => !matches!(op, Binary::Div | Binary::Rem | Binary::UnsignedDiv | Binary::UnsignedRem),
            Op::Select(test) => test.check.is_simple(),
            _ => matches!(self, Op::Unary(_) | Op::Fma | Op::Compare(_)),
        }
    }

    pub fn access(self) -> Option<Access> {
        if let Op::Load(access) | Op::Store(access) = self { Some(access) } else { None }
    }

    /// Whether it may go if nothing uses its value.
    pub fn is_removable(self) -> bool {
        match self {
            Op::Load(access) => access.order == Order::Plain,
            Op::Phi | Op::Param(_) | Op::Caught | Op::Address | Op::New(_) | Op::Box(_) | Op::Exception(..) => true,
            Op::Routine(routine) => routine.is_query(),
            Op::Library(routine) => !routine.writes,
            Op::Publish => crate::arch::IS_STRONGLY_ORDERED,
            _ => self.is_pure(),
        }
    }

    /// Whether the collector may run in it.
    pub fn is_safepoint(self) -> bool {
        use Op::*;
        self.is_call()
            || matches!(self, New(_) | NewArray(_) | Initialize(_) | Helper(_) | Exception(..) | Lock | Poll | Tick)
    }

    /// Whether it calls a Java method.
    pub fn is_call(self) -> bool {
        matches!(self, Op::Call | Op::CallInterface(..) | Op::CallVm)
    }

    /// Whether every place must be read afresh after it.
    pub fn clobbers_memory(self) -> bool {
        match self {
            Op::Load(access) => matches!(access.order, Order::Ordered | Order::Volatile),
            Op::Store(access) => access.place == Place::Any || access.order == Order::Volatile,
            Op::Routine(routine) => routine == Routine::NanoTime,
            Op::Library(routine) => routine.writes,
            Op::Atomic(..) | Op::Fence(_) | Op::Initialize(_) | Op::Helper(_) => true,
            _ => self == Op::Lock || self.is_call(),
        }
    }

    /// The one place that it writes.
    pub fn written(self) -> Option<Place> {
        match self {
            Op::Store(access) => Some(access.place),
            Op::Routine(routine) if !routine.is_query() => Some(Place::Arrays),
            _ => None,
        }
    }
}
