//! Calling a C function whose signature is known only at run time.
//!
//! Both conventions fill their integer and floating-point registers independently, and put what is left on the stack a
//! word each. A callee ignores arguments that it doesn't take, so a few fixed signatures serve nearly every function.

use cranelift_codegen::ir::{AbiParam, InstBuilder, MemFlagsData, Signature, Type, types};
use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext};
use cranelift_jit::{JITBuilder, JITModule};
use cranelift_module::Module;
use parking_lot::Mutex;
use smallvec::SmallVec;

use super::arch::{FLOAT_ARGUMENTS, INTEGER_ARGUMENTS};

/// How many integer arguments, in registers and on the stack, the widest fixed signature has.
const FIXED_WORDS: usize = 16;

/// Calls its first argument with the words at its second and the floats at its third.
type Thunk = unsafe extern "C" fn(usize, *const u64, *const u64) -> u64;

/// The arguments of one call.
pub struct Arguments {
    /// The integer registers, then the stack.
    words: SmallVec<u64, FIXED_WORDS>,
    floats: [u64; FLOAT_ARGUMENTS],
    integer_count: usize,
    float_count: usize,
}

impl Default for Arguments {
    #[inline]
    fn default() -> Arguments {
        let words = SmallVec::inline_with_length([0; FIXED_WORDS], INTEGER_ARGUMENTS);
        Arguments { words, floats: [0; FLOAT_ARGUMENTS], integer_count: 0, float_count: 0 }
    }
}

impl Arguments {
    /// Adds an integer or a pointer.
    #[inline]
    pub fn integer(&mut self, bits: u64) {
        match self.integer_count < INTEGER_ARGUMENTS {
            true => self.words[self.integer_count] = bits,
            false => self.words.push(bits),
        }
        self.integer_count += 1;
    }

    /// Adds a `double`, or a `float` in the low half.
    #[inline]
    pub fn float(&mut self, bits: u64) {
        match self.floats.get_mut(self.float_count) {
            Some(register) => *register = bits,
            None => self.words.push(bits),
        }
        self.float_count += 1;
    }

    /// Calls `function`, and gives the bits of its result register.
    ///
    /// # Safety
    ///
    /// It must be a C function that takes these arguments.
    #[inline]
    pub unsafe fn call(&self, function: usize, returns_float: bool) -> u64 {
        macro_rules! call {
            ($words:ident, $($word:literal)+) => { call!(@ $words, $($word)+; 0 1 2 3 4 5 6 7) };
            (@ $words:ident, $($word:literal)+; $($float:literal)+) => {{
                type Function<R> = unsafe extern "C" fn($(call!(@type $word u64),)+ $(call!(@type $float f64)),+) -> R;
                let floats = self.floats.map(f64::from_bits);
                match returns_float {
                    true => std::mem::transmute::<usize, Function<f64>>(function)($($words[$word],)+ $(floats[$float]),+).to_bits(),
                    false => std::mem::transmute::<usize, Function<u64>>(function)($($words[$word],)+ $(floats[$float]),+),
                }
            }};
            (@type $index:literal $type:ty) => { $type };
        }
        // SAFETY: by the module's reasoning each signature places the arguments where the function expects them.
        // The inline buffer starts as zeros, so all of it is initialised.
        unsafe {
            if self.words.spilled() {
                return thunk(self.words.len(), returns_float)(function, self.words.as_ptr(), self.floats.as_ptr());
            }
            let words = &*self.words.as_ptr().cast::<[u64; FIXED_WORDS]>();
            call!(words, 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15)
        }
    }
}

/// A module for code that lives outside the code space and is never archived.
pub fn new_module() -> JITModule {
    let flags = [("preserve_frame_pointers", "true"), ("enable_verifier", "false")];
    let builder = JITBuilder::with_flags(&flags, cranelift_module::default_libcall_names());
    JITModule::new(builder.expect("Cranelift supports this processor"))
}

/// The C signature with these parameters and results.
pub fn signature(module: &JITModule, parameters: impl IntoIterator<Item = Type>, results: &[Type]) -> Signature {
    let mut signature = module.make_signature();
    signature.params.extend(parameters.into_iter().map(AbiParam::new));
    signature.returns.extend(results.iter().copied().map(AbiParam::new));
    signature
}

/// Compiles a function of one block, which `body` fills from its parameters, and gives its address.
pub fn compile(
    module: &mut JITModule,
    signature: Signature,
    body: impl FnOnce(&mut FunctionBuilder, &[cranelift_codegen::ir::Value]),
) -> usize {
    let id = module.declare_anonymous_function(&signature).expect("an anonymous function clashes with none");
    let (mut context, mut scratch) = (module.make_context(), FunctionBuilderContext::new());
    context.func.signature = signature;
    let mut builder = FunctionBuilder::new(&mut context.func, &mut scratch);
    let block = builder.create_block();
    builder.append_block_params_for_function_params(block);
    builder.switch_to_block(block);
    builder.seal_block(block);
    let parameters = builder.block_params(block).to_vec();
    body(&mut builder, &parameters);
    builder.finalize(module.target_config());
    module.define_function(id, &mut context).expect("a thunk compiles");
    module.finalize_definitions().expect("there is memory for a thunk");
    let (start, size) = (
        module.get_finalized_function(id) as usize,
        context.compiled_code().map_or(0, |code| code.code_buffer().len()),
    );
    crate::tier::profilers::announce(format_args!("stub for native code"), start..start + size, Vec::new);
    start
}

/// The thunk for a call with more words than the fixed signatures have.
#[cold]
fn thunk(words: usize, returns_float: bool) -> Thunk {
    static THUNKS: Mutex<Vec<((usize, bool), Thunk)>> = Mutex::new(Vec::new());
    let mut thunks = THUNKS.lock();
    if let Some(&(_, thunk)) = thunks.iter().find(|(shape, _)| *shape == (words, returns_float)) {
        return thunk;
    }
    let mut module = new_module();
    let places =
        (0..words).map(|index| (types::I64, 1, index)).chain((0..FLOAT_ARGUMENTS).map(|index| (types::F64, 2, index)));
    let callee =
        signature(&module, places.clone().map(|place| place.0), &[if returns_float { types::F64 } else { types::I64 }]);
    let own = signature(&module, [types::I64; 3], &[types::I64]);
    let address = compile(&mut module, own, |builder, parameters| {
        let load = |(kind, base, index): (Type, usize, usize)| {
            builder.ins().load(kind, MemFlagsData::trusted(), parameters[base], index as i32 * 8)
        };
        let arguments: Vec<_> = places.map(load).collect();
        let callee = builder.import_signature(callee);
        let call = builder.ins().call_indirect(callee, parameters[0], &arguments);
        let result = builder.inst_results(call)[0];
        let bits = if returns_float { builder.ins().bitcast(types::I64, MemFlagsData::new(), result) } else { result };
        builder.ins().return_(&[bits]);
    });
    // SAFETY: the code has this signature, and dropping a module leaves its code in place.
    let thunk = unsafe { std::mem::transmute::<usize, Thunk>(address) };
    thunks.push(((words, returns_float), thunk));
    thunk
}
