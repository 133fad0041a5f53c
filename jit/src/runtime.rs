//! The contract between compiled code and the VM: where things lie, and what code may call.
//!
//! A Java method is called with its entry slot and [`REGISTER_ARGUMENTS`] arguments in integer registers; the rest lie
//! in the thread's argument buffer, at their own index. A reference travels as an address, and a float as its bits.
//! The upper half of a register that holds an `int` or a `float` is undefined.

/// How many of a Java method's arguments are passed in registers.
pub const REGISTER_ARGUMENTS: usize = 5;

/// Offsets and constants of the VM's data. They depend on the build alone, so archived code can embed them.
#[derive(Clone, Copy, Debug)]
pub struct Layout {
    pub thread: ThreadLayout,
    pub class: ClassLayout,
    pub object: ObjectLayout,
    pub frame: FrameLayout,
    /// In an entry slot: the address of the code, and the signed counter that code counts down.
    pub slot_entry: i32,
    pub slot_counter: i32,
    /// In a method: the address of its entry slot.
    pub method_slot: i32,
}

#[derive(Clone, Copy, Debug)]
pub struct ThreadLayout {
    pub top: i32,
    pub end: i32,
    /// Code calls the VM when the stack pointer is below this word. It is all ones while a poll is due.
    pub limit: i32,
    /// Not zero while an exception is pending.
    pub exception: i32,
    pub arguments: i32,
    /// The address of the table of [`Helper`]s, then [`Routine`]s, then [`Library`] routines.
    pub functions: i32,
    /// Where a stub that preserves every register leaves its result.
    pub result: i32,
    /// The reference to the current `Thread`.
    pub current: i32,
    /// The reference to the cache of scoped values.
    pub scoped_values: i32,
    /// The address of the carrier, which is also its `JNIEnv`. In that, the reference to its `Thread`, and a byte that is
    /// zero while it is outside the VM.
    pub carrier: i32,
    pub carrier_object: i32,
    pub carrier_running: i32,
    /// The address of the newest frame record.
    pub frame: i32,
    /// How many frames tie it to its carrier.
    pub pins: i32,
    /// How many handles it has, and how many of them belong to the callers of the running C function.
    pub handles: i32,
    pub handle_floor: i32,
    /// The address of the lock stack's next entry, and its end. An entry is a reference, with one above it if the
    /// thread held the monitor already.
    pub lock_top: i32,
    pub lock_end: i32,
}

/// A frame record. A native's arguments follow it, in slots of eight bytes.
#[derive(Clone, Copy, Debug)]
pub struct FrameLayout {
    pub size: i32,
    pub previous: i32,
    /// In the record of an exit from compiled code: the frame pointer of what that code has called.
    pub pc: i32,
    pub kind: i32,
    pub method: i32,
    /// A reference that the collector keeps up to date.
    pub object: i32,
    pub exit_kind: u32,
    pub native_kind: u32,
}

#[derive(Clone, Copy, Debug)]
pub struct ClassLayout {
    pub size: i32,
    pub element_shift: i32,
    pub depth: i32,
    pub display: i32,
    pub display_depth: u32,
    pub interface_table: i32,
    pub interface_mask: i32,
    pub interface_hash: i32,
    pub component: i32,
    /// The address of the slot that holds the mirror.
    pub mirror: i32,
    /// The address of the initialisation byte, and the least that it holds once the class is initialised.
    pub state: i32,
    pub initialized: u8,
    /// From the initialisation byte: the class of arrays of this one, or zero.
    pub state_array: i32,
    pub vtable: i32,
}

#[derive(Clone, Copy, Debug)]
pub struct ObjectLayout {
    /// How many bytes beyond the end of the allocation buffer may be overwritten.
    pub overrun: u32,
    pub barrier_bit: u32,
    pub locked_bit: u32,
    /// Threads wait for the monitor.
    pub queued_bit: u32,
    pub hash_shift: u32,
    pub carded_length: u32,
    pub card_table: u64,
    pub card_shift: u32,
    pub card_reference_shift: u32,
}

impl ObjectLayout {
    pub const STATUS: i32 = 4;
    pub const LENGTH: i32 = 8;
    /// A reference in memory is an address shifted right by this much.
    pub const SHIFT: i64 = 3;

    /// The offset of the first element of an array with elements of `bytes` bytes.
    pub const fn elements(bytes: u32) -> i32 {
        if bytes == 8 { 16 } else { 12 }
    }
}

macro_rules! listed {
    ($(#[$meta:meta])* $name:ident { $($(#[$doc:meta])* $variant:ident,)* }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[repr(u8)]
        pub enum $name { $($(#[$doc])* $variant,)* }

        impl $name {
            /// Every one, in the order of their numbers.
            pub const ALL: &[$name] = &[$($name::$variant,)*];
        }
    };
}
pub(crate) use listed;

listed! {
    /// A function of the VM that may collect or throw. It is called as `f(thread, frame pointer of the stub, a, b)`.
    Helper {
        /// Runs the method of an entry slot, with the arguments in the thread's buffer.
        Interpret,
        /// Likewise, for compiled code that found its stack or its counter exhausted on entry.
        Enter,
        /// Finishes the calling frame in the interpreter, and returns its result.
        Deoptimize,
        /// Likewise for code that entered a loop. The frames replace the one that it took over, and the call returns at once.
LeaveLoop,
        /// (exception)
        Throw,
        /// Throws the pending exception.
        Unwind,
        ThrowNull,
        /// (index, length)
        ThrowIndex,
        /// (object, class)
        ThrowCast,
        /// (array, value)
        ThrowStore,
        ThrowDivide,
        /// (receiver, interface)
        ThrowIncompatible,
        /// (class)
        New,
        /// (array class, length)
        NewArray,
        /// (array class, dimensions), with the lengths in the thread's buffer.
        NewMultiArray,
        /// (class)
        Initialize,
        /// Returns whether a memory session was closed meanwhile.
        Poll,
        /// A loop has exhausted its method's counter. Returns whether the frame should leave for better code.
        Tick,
        /// (object)
        Lock,
        /// (object)
        Unlock,
        /// (premise) Returns whether it holds.
        Establish,
    }
}

listed! {
    /// A function of the VM that neither collects nor throws, and is called as a C function.
    Routine {
        /// (thread, object, offset)
        Barrier,
        /// (class, class) -> boolean
        IsSubtype,
        FloatRemainder,
        DoubleRemainder,
        /// (thread, source, position, destination, position, length) -> whether it was done
        ArrayCopy,
        /// (destination address, source address, bytes)
        Move,
        /// (thread, object) -> a copy, or null if that takes more than the allocation buffer
        Clone,
        /// (address, address, bytes) -> the index of the first byte that differs, or -1
        Mismatch,
        /// (address, count) -> how many leading bytes are not negative
        CountPositives,
        /// (address, from, to, byte) -> its index, or -1
        IndexOfByte,
        /// (bytes, chars, count)
        Inflate,
        /// (chars, bytes, count, greatest) -> how many leading chars were no greater, and so were copied
        Compress,
        /// (array, from, count, initial, element type) -> the polynomial hash
        Hash,
        NanoTime,
        /// (object), whose monitor has been left while threads wait for it.
        Wake,
        /// (thread) Waits until the world goes on.
        EnterVm,
    }
}

impl Routine {
    /// Its place in the thread's table of functions.
    pub const fn index(self) -> usize {
        Helper::ALL.len() + self as usize
    }

    /// Whether it only computes its result. The others write arrays, allocate or read the clock.
    pub fn is_query(self) -> bool {
        use Routine::*;
        matches!(self, IsSubtype | FloatRemainder | DoubleRemainder | Mismatch | CountPositives | IndexOfByte | Hash)
    }
}

/// A routine that stands in for a method of the class library, and takes its arguments in integer registers. It gives
/// 64 bits: a `double`; an object, or null to have the method run instead; or else its result or [`Library::DECLINED`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Library {
    pub number: u16,
    pub writes: bool,
}

impl Library {
    pub const DECLINED: i64 = i64::MIN;
    /// Where they begin in the thread's table of functions.
    pub const FIRST: usize = Helper::ALL.len() + Routine::ALL.len();

    pub fn index(self) -> usize {
        Library::FIRST + usize::from(self.number)
    }
}

/// Code that all methods share, at the start of the code space.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Stub {
    /// Calls a helper.
    Call(Helper),
    /// Calls a helper, and preserves every register.
    Preserving(Helper),
    Fast(Fast),
}

listed! {
    /// Stubs that do the common case themselves. Those without a result preserve every register.
    Fast {
        /// (class) -> object
        New,
        /// (array class, length) -> array
        NewArray,
        /// A Java call, with an interface and a method's index above it in place of the entry slot.
        Interface,
        /// (class)
        Initialize,
        /// (object), whose barrier bit is set.
        FieldBarrier,
        /// (array or object, offset), likewise.
        Barrier,
        /// (class, class), with the answer in the thread.
        Subtype,
        /// (array, value), with the answer in the thread.
        Storable,
        /// (profile cells, object)
        ProfileType,
        /// (object)
        Lock,
        /// (object)
        Unlock,
        /// The slow path of leaving a monitor: (object)
        Wake,
        /// The slow path of the barriers: (object, offset)
        Remember,
        /// The slow path of `Subtype`.
        DistantSubtype,
    }
}

impl Stub {
    const PRESERVING: [Helper; 7] =
        [Helper::New, Helper::NewArray, Helper::Initialize, Helper::Poll, Helper::Tick, Helper::Lock, Helper::Unlock];

    /// How many there are.
    pub const COUNT: usize = Helper::ALL.len() + Stub::PRESERVING.len() + Fast::ALL.len();

    /// Every stub, in the order of their numbers. The first is the entry of every method that is not compiled.
    pub fn all() -> impl Iterator<Item = Stub> {
        let calls = Helper::ALL.iter().copied().map(Stub::Call);
        calls.chain(Stub::PRESERVING.map(Stub::Preserving)).chain(Fast::ALL.iter().copied().map(Stub::Fast))
    }

    /// Its place in [`Stub::all`].
    pub fn number(self) -> usize {
        Stub::all().position(|stub| stub == self).expect("every stub in use is listed")
    }
}
