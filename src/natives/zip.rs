//! Inflating and checksums, with the processor's vector instructions and no library to open. Deflating is left to the
//! JDK's zlib, so that the compressed bytes are those that HotSpot writes.

use std::ffi::CStr;

use carafe_heap::Ref;
use libz_rs_sys as zlib;
use zlib_rs::adler32::adler32;
use zlib_rs::crc32::crc32;

use super::Native;
use super::system::nothing;
use crate::runtime::{Local, Result, objects};
use crate::thread::Thread;
use crate::{natives, offset, throw};

pub const NATIVES: &[Native] = natives! {
    "java/util/zip/CRC32" {
        Pure "update" => |_: &mut Thread, sum: u32, byte: i32| crc32(sum, &[byte as u8]),
        Memory "updateBytes0" => |_: &mut Thread, sum: u32, array: Ref, start: u32, size: u32| crc32(sum, heap(array, start, size)),
        Effect "updateByteBuffer0" => |_: &mut Thread, sum: u32, address: usize, start: u32, size: u32| {
            crc32(sum, native(address + start as usize, size))
        },
    }
    "java/util/zip/Adler32" {
        Pure "update" => |_: &mut Thread, sum: u32, byte: i32| adler32(sum, &[byte as u8]),
        Memory "updateBytes" => |_: &mut Thread, sum: u32, array: Ref, start: u32, size: u32| adler32(sum, heap(array, start, size)),
        Effect "updateByteBuffer" => |_: &mut Thread, sum: u32, address: usize, start: u32, size: u32| {
            adler32(sum, native(address + start as usize, size))
        },
    }
    "java/util/zip/Inflater" {
        Pure "initIDs" => nothing,
        Effect "init" => start,
        Effect "end" => end,
        Effect "reset" => reset,
        Effect "getAdler" => |_: &mut Thread, address: usize| stream(address).adler as u32,
        Effect "setDictionary" => |thread: &mut Thread, address: usize, array: Ref, start: u32, size: u32| {
            set_dictionary(thread, stream(address), heap(array, start, size))
        },
        Effect "setDictionaryBuffer" => |thread: &mut Thread, address: usize, bytes: usize, size: u32| {
            set_dictionary(thread, stream(address), native(bytes, size))
        },
        Effect "inflateBytesBytes" =>
            |thread: &mut Thread, this: Local, at: usize, input: Ref, from: u32, given: u32, output: Ref, to: u32, room: u32| {
                inflate(thread, this, stream(at), heap(input, from, given), heap(output, to, room))
            },
        Effect "inflateBytesBuffer" =>
            |thread: &mut Thread, this: Local, at: usize, input: Ref, from: u32, given: u32, output: usize, room: u32| {
                inflate(thread, this, stream(at), heap(input, from, given), native(output, room))
            },
        Effect "inflateBufferBytes" =>
            |thread: &mut Thread, this: Local, at: usize, input: usize, given: u32, output: Ref, to: u32, room: u32| {
                inflate(thread, this, stream(at), native(input, given), heap(output, to, room))
            },
        Effect "inflateBufferBuffer" =>
            |thread: &mut Thread, this: Local, at: usize, input: usize, given: u32, output: usize, room: u32| {
                inflate(thread, this, stream(at), native(input, given), native(output, room))
            },
    }
};

fn heap<'a>(array: Ref, start: u32, size: u32) -> &'a mut [u8] {
    &mut objects::elements(array)[start as usize..][..size as usize]
}

fn native<'a>(address: usize, size: u32) -> &'a mut [u8] {
    // SAFETY: the library keeps the buffer alive for the call.
    if size == 0 { &mut [] } else { unsafe { std::slice::from_raw_parts_mut(address as *mut u8, size as usize) } }
}

fn stream<'a>(address: usize) -> &'a mut zlib::z_stream {
    // SAFETY: the address came from `start`, and the library uses it under a lock until `end`.
    unsafe { &mut *(address as *mut zlib::z_stream) }
}

fn start(thread: &mut Thread, has_no_header: bool) -> Result<usize> {
    let (mut stream, window_bits) = (Box::<zlib::z_stream>::default(), if has_no_header { -15 } else { 15 });
    // SAFETY: the stream is new, and stays where it is.
    if unsafe { zlib::inflateInit2_(&mut *stream, window_bits, zlib::zlibVersion(), size_of_val(&*stream) as i32) }
        != zlib::Z_OK
    {
        throw!(thread, "java/lang/OutOfMemoryError");
    }
    Ok(Box::into_raw(stream) as usize)
}

fn reset(_: &mut Thread, address: usize) {
    // SAFETY: the stream has been started.
    unsafe { zlib::inflateReset(stream(address)) };
}

fn end(_: &mut Thread, address: usize) {
    // SAFETY: the stream came from `start`, and is not used again.
    unsafe { zlib::inflateEnd(&mut *Box::from_raw(address as *mut zlib::z_stream)) };
}

fn fail<T>(thread: &mut Thread, class: &str, stream: &zlib::z_stream) -> Result<T> {
    if stream.msg.is_null() {
        throw!(thread, class);
    }
    // SAFETY: a message is a C string.
    throw!(thread, class, "{}", unsafe { CStr::from_ptr(stream.msg) }.to_string_lossy())
}

fn set_dictionary(thread: &mut Thread, stream: &mut zlib::z_stream, bytes: &[u8]) -> Result {
    // SAFETY: the stream has been started, and the call copies the bytes.
    match unsafe { zlib::inflateSetDictionary(stream, bytes.as_ptr(), bytes.len() as u32) } {
        zlib::Z_OK => Ok(()),
        _ => fail(thread, "java/lang/IllegalArgumentException", stream),
    }
}

/// Gives the bytes read and written, in 31 bits each, then whether the data has ended or needs a dictionary.
fn inflate(
    thread: &mut Thread,
    this: Local,
    stream: &mut zlib::z_stream,
    input: &[u8],
    output: &mut [u8],
) -> Result<u64> {
    (stream.next_in, stream.avail_in) = (input.as_ptr(), input.len() as u32);
    (stream.next_out, stream.avail_out) = (output.as_mut_ptr(), output.len() as u32);
    // SAFETY: the stream has been started, and nothing collects during the call.
    let status = unsafe { zlib::inflate(stream, zlib::Z_SYNC_FLUSH) };
    let (read, written) = (input.len() as u32 - stream.avail_in, output.len() as u32 - stream.avail_out);
    let counts = u64::from(read) | u64::from(written) << 31;
    match status {
        zlib::Z_OK | zlib::Z_BUF_ERROR => Ok(counts),
        zlib::Z_STREAM_END => Ok(counts | 1 << 62),
        zlib::Z_NEED_DICT => Ok(counts | 1 << 63),
        zlib::Z_DATA_ERROR => {
            this.write(offset!("java/util/zip/Inflater", "inputConsumed"), read);
            this.write(offset!("java/util/zip/Inflater", "outputConsumed"), written);
            fail(thread, "java/util/zip/DataFormatException", stream)
        }
        zlib::Z_MEM_ERROR => throw!(thread, "java/lang/OutOfMemoryError"),
        _ => fail(thread, "java/lang/InternalError", stream),
    }
}
