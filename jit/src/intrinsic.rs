//! The methods of the class library that the compiler carries out itself.

use carafe_classfile::{Kind, descriptor};

use crate::ir::{Atomic, Binary, Fence, Order, Unary};
use crate::runtime::Library;

/// A method that the compiler knows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Intrinsic(pub(crate) Form);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Form {
    /// Uses its arguments, and does nothing.
    KeepAlive,
    Unary(Unary),
    Binary(Binary),
    /// Throws if it overflows.
    Exact(Binary),
    Fma,
    RotateRight,
    CompareUnsigned,
    CheckIndex,
    IsConstant,
    CallerClass,
    GetClass,
    /// The `valueOf` of a class that shares the boxes of small values.
    Box(Kind),
    IdentityHash,
    Clone,
    CurrentThread,
    SetCurrentThread,
    CarrierThread,
    ScopedValues,
    SetScopedValues,
    /// It informs a tool interface that the VM doesn't have.
    Nothing,
    NanoTime,
    IsInstance,
    IsAssignableFrom,
    NewArray,
    ArrayCopy,
    Referent,
    RefersTo,
    AllocateInstance,
    Get(Kind, Order),
    Put(Kind, Order),
    Atomic(Atomic, Kind),
    CompareAndSet(Kind),
    Fence(Fence),
    Text(Text),
    Library(Library),
}

impl From<Library> for Intrinsic {
    fn from(routine: Library) -> Intrinsic {
        Intrinsic(Form::Library(routine))
    }
}

/// The routines on the contents of strings and arrays.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Text {
    GetChar,
    PutChar,
    Equals,
    Mismatch,
    Hash,
    CountPositives,
    IndexOfByte,
    Inflate,
    Compress(u16),
}

impl Intrinsic {
    /// The intrinsic for a method of a class of the bootstrap loader.
    pub fn of(class: &[u8], name: &[u8], descriptor: &[u8]) -> Option<Intrinsic> {
        let (name, text) = (str::from_utf8(name).ok()?, str::from_utf8(descriptor).ok()?);
        let form = match (str::from_utf8(class).ok()?, name) {
            ("java/lang/Math" | "java/lang/StrictMath", _) => math(name, text)?,
            ("java/lang/Integer", "valueOf") if text.starts_with("(I)") => Form::Box(Kind::Int),
            ("java/lang/Long", "valueOf") if text.starts_with("(J)") => Form::Box(Kind::Long),
            ("java/lang/Short", "valueOf") if text.starts_with("(S)") => Form::Box(Kind::Short),
            ("java/lang/Character", "valueOf") => Form::Box(Kind::Char),
            ("java/lang/Integer" | "java/lang/Long", _) => bits(name)?,
            ("jdk/internal/misc/Unsafe", _) => unsafe_access(name, descriptor)?,
            ("java/lang/Float", "floatToRawIntBits" | "intBitsToFloat")
            | ("java/lang/Double", "doubleToRawLongBits" | "longBitsToDouble") => Form::Unary(Unary::Bits),
            ("java/lang/Object", "getClass") => Form::GetClass,
            ("java/lang/Object", "hashCode") | ("java/lang/System", "identityHashCode") => Form::IdentityHash,
            ("java/lang/Object", "clone") => Form::Clone,
            ("jdk/internal/reflect/Reflection", "getCallerClass") => Form::CallerClass,
            ("java/lang/System", "arraycopy") => Form::ArrayCopy,
            ("java/lang/System", "nanoTime") => Form::NanoTime,
            ("java/lang/Thread", "currentThread") => Form::CurrentThread,
            ("java/lang/Thread", "setCurrentThread") => Form::SetCurrentThread,
            ("java/lang/Thread", "currentCarrierThread") => Form::CarrierThread,
            ("java/lang/Thread", "scopedValueCache") => Form::ScopedValues,
            ("java/lang/Thread", "setScopedValueCache") => Form::SetScopedValues,
            ("java/lang/VirtualThread", _) if name.starts_with("notifyJvmti") => Form::Nothing,
            ("java/lang/Thread", "ensureMaterializedForStackWalk")
            | ("java/lang/ref/Reference", "reachabilityFence") => Form::KeepAlive,
            ("java/lang/ref/Reference", "get" | "get0") => Form::Referent,
            ("java/lang/ref/Reference" | "java/lang/ref/PhantomReference", "refersTo0") => Form::RefersTo,
            ("java/lang/Class", "isInstance") => Form::IsInstance,
            ("java/lang/Class", "isAssignableFrom") => Form::IsAssignableFrom,
            ("java/lang/reflect/Array", "newArray") => Form::NewArray,
            ("java/lang/invoke/MethodHandleImpl", "isCompileConstant") => Form::IsConstant,
            ("jdk/internal/util/Preconditions", "checkIndex") => Form::CheckIndex,
            (class, _) => Form::Text(text_routine(class, name, text)?),
        };
        Some(Intrinsic(form))
    }

    /// Whether quick code, or a virtual call, calls the method itself.
    pub fn is_sometimes_called(self) -> bool {
        use Form::*;
        matches!(self.0, IdentityHash | Clone | ArrayCopy | IsInstance | IsAssignableFrom | NewArray | RefersTo)
    }

    /// What a method becomes that is to consume its arguments and do nothing, as a benchmark's sink does.
    pub const BLACKHOLE: Intrinsic = Intrinsic(Form::KeepAlive);
}

fn math(name: &str, descriptor: &str) -> Option<Form> {
    let is_uniform = matches!(descriptor, "(II)I" | "(JJ)J");
    Some(match name {
        "sqrt" => Form::Unary(Unary::Sqrt),
        "abs" => Form::Unary(Unary::Abs),
        "floor" => Form::Unary(Unary::Floor),
        "ceil" => Form::Unary(Unary::Ceil),
        "rint" => Form::Unary(Unary::Rint),
        "min" => Form::Binary(Binary::Min),
        "max" => Form::Binary(Binary::Max),
        "multiplyHigh" => Form::Binary(Binary::MulHigh),
        "unsignedMultiplyHigh" => Form::Binary(Binary::UnsignedMulHigh),
        "fma" => Form::Fma,
        "addExact" if is_uniform => Form::Exact(Binary::Add),
        "subtractExact" if is_uniform => Form::Exact(Binary::Sub),
        "multiplyExact" if is_uniform => Form::Exact(Binary::Mul),
        _ => return None,
    })
}

fn bits(name: &str) -> Option<Form> {
    Some(match name {
        "numberOfLeadingZeros" => Form::Unary(Unary::LeadingZeros),
        "numberOfTrailingZeros" => Form::Unary(Unary::TrailingZeros),
        "bitCount" => Form::Unary(Unary::BitCount),
        "reverseBytes" => Form::Unary(Unary::ReverseBytes),
        "rotateLeft" => Form::Binary(Binary::RotateLeft),
        "rotateRight" => Form::RotateRight,
        "divideUnsigned" => Form::Binary(Binary::UnsignedDiv),
        "remainderUnsigned" => Form::Binary(Binary::UnsignedRem),
        "compareUnsigned" => Form::CompareUnsigned,
        _ => return None,
    })
}

fn unsafe_access(name: &str, descriptor: &[u8]) -> Option<Form> {
    match name {
        "allocateInstance" => return Some(Form::AllocateInstance),
        "fullFence" => return Some(Form::Fence(Fence::Full)),
        "loadFence" | "storeFence" | "storeStoreFence" => return Some(Form::Fence(Fence::Ordered)),
        _ if !descriptor.starts_with(b"(Ljava/lang/Object;J") => return None,
        _ => {}
    }
    const TYPES: [&str; 9] = ["Boolean", "Char", "Float", "Double", "Byte", "Short", "Int", "Long", "Reference"];
    let kinds = Kind::PRIMITIVES.into_iter().chain([Kind::Reference]);
    let (kind, (verb, mode)) = kinds.zip(TYPES).find_map(|(kind, word)| Some((kind, name.split_once(word)?)))?;
    let operands = descriptor::parameters(descriptor).count() - 2;
    let order = match mode {
        "" | "Plain" | "Unaligned" => Order::Plain,
        "Opaque" => Order::Opaque,
        "Acquire" | "Release" => Order::Ordered,
        "Volatile" => Order::Volatile,
        _ => return None,
    };
    Some(match (verb, operands) {
        ("get", 0) => Form::Get(kind, order),
        ("put", 1) => Form::Put(kind, order),
        _ if !matches!(kind, Kind::Int | Kind::Long | Kind::Reference) => return None,
        ("compareAndSet" | "weakCompareAndSet", 2) => Form::CompareAndSet(kind),
        ("compareAndExchange", 2) => Form::Atomic(Atomic::Exchange, kind),
        ("getAndSet", 1) => Form::Atomic(Atomic::Swap, kind),
        ("getAndAdd", 1) => Form::Atomic(Atomic::Add, kind),
        _ => return None,
    })
}

fn text_routine(class: &str, name: &str, descriptor: &str) -> Option<Text> {
    Some(match (class, name, descriptor) {
        ("java/lang/StringUTF16", "getChar", "([BI)C") => Text::GetChar,
        ("java/lang/StringUTF16", "putChar", "([BII)V") => Text::PutChar,
        ("java/lang/StringUTF16", "compress", "([CI[BII)I" | "([BI[BII)I") => Text::Compress(0xff),
        ("java/lang/StringLatin1", "equals", "([B[B)Z") => Text::Equals,
        ("java/lang/StringLatin1", "indexOfChar", "([BIII)I") => Text::IndexOfByte,
        ("java/lang/StringLatin1", "inflate", "([BI[CII)V" | "([BI[BII)V") => Text::Inflate,
        ("java/lang/StringCoding", "countPositives", "([BII)I") => Text::CountPositives,
        ("java/lang/StringCoding", "implEncodeAsciiArray", "([CI[BII)I") => Text::Compress(0x7f),
        ("jdk/internal/util/ArraysSupport", "vectorizedMismatch", _) => Text::Mismatch,
        ("jdk/internal/util/ArraysSupport", "vectorizedHashCode", "(Ljava/lang/Object;IIII)I") => Text::Hash,
        _ => return None,
    })
}
