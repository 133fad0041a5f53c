//! Digests, checksums and ciphers, on the state in the library's own objects.

use carafe_heap::Ref;
use carafe_routines::cipher::{self, Block, Key};
use carafe_routines::digest;

use super::{Substitute, all, between, first, part};
use crate::meta::Class;
use crate::offset;

pub const TABLE: &[Substitute] = substitutes! {
    "sun/security/provider/MD5" {
        Writes "implCompress0([BI)V" => |this: Ref, bytes: Ref, at: u32| md5(this, part(bytes, at, 64)?),
    }
    "sun/security/provider/SHA" {
        Writes "implCompress0([BI)V" => |this: Ref, bytes: Ref, at: u32| sha1(this, part(bytes, at, 64)?),
    }
    "sun/security/provider/SHA2" {
        Writes "implCompress0([BI)V" => |this: Ref, bytes: Ref, at: u32| sha256(this, part(bytes, at, 64)?),
    }
    "sun/security/provider/SHA5" {
        Writes "implCompress0([BI)V" => |this: Ref, bytes: Ref, at: u32| sha512(this, part(bytes, at, 128)?),
    }
    "sun/security/provider/SHA3" {
        Writes "keccak([J)V" => |state: Ref| first(state).map(digest::keccak),
    }
    "sun/security/provider/DigestBase" {
        Writes "implCompressMultiBlock0([BII)I" => |this: Ref, bytes: Ref, at: u32, last: u32| {
            let mut classes = Class::of(this).ancestry();
            let compress = classes.find_map(|class| match class.name.bytes().strip_prefix(b"sun/security/provider/")? {
                b"MD5" => Some(md5 as fn(Ref, &[u8]) -> Option<()>),
                b"SHA" => Some(sha1),
                b"SHA2" => Some(sha256),
                b"SHA5" => Some(sha512),
                _ => None,
            })?;
            let size: u32 = this.get(offset!("sun/security/provider/DigestBase", "blockSize"));
            let count = (last.checked_sub(at)? / size).checked_add(1)?.checked_mul(size)?;
            compress(this, part(bytes, at, count)?).map(|()| at + count)
        },
    }
    "java/util/zip/CRC32C" {
        Reads "updateBytes(I[BII)I" => |sum: u32, bytes: Ref, from: u32, to: u32| Some(!digest::crc32c(!sum, between(bytes, from, to)?)),
    }
    "com/sun/crypto/provider/AESCrypt" {
        Writes "implEncryptBlock([BI[BI)V" => |this: Ref, source: Ref, from: u32, target: Ref, at: u32| {
            let key = key(this)?;
            blocks(source, from, 16, target, at).map(|blocks| key.encrypt(blocks))
        },
    }
    "com/sun/crypto/provider/ElectronicCodeBook" {
        Writes "implECBEncrypt([BII[BI)I" => |this: Ref, source: Ref, from: u32, count: u32, target: Ref, at: u32| {
            let key = embedded_key(this)?;
            blocks(source, from, count, target, at).map(|blocks| key.encrypt(blocks)).map(|()| count)
        },
        Writes "implECBDecrypt([BII[BI)I" => |this: Ref, source: Ref, from: u32, count: u32, target: Ref, at: u32| {
            let key = embedded_key(this)?;
            blocks(source, from, count, target, at).map(|blocks| key.decrypt(blocks)).map(|()| count)
        },
    }
    "com/sun/crypto/provider/CipherBlockChaining" {
        Writes "implEncrypt([BII[BI)I" => |this: Ref, source: Ref, from: u32, count: u32, target: Ref, at: u32| {
            let (key, previous) = (embedded_key(this)?, chain(this)?);
            blocks(source, from, count, target, at).map(|blocks| key.encrypt_chained(blocks, previous)).map(|()| count)
        },
        Writes "implDecrypt([BII[BI)I" => |this: Ref, source: Ref, from: u32, count: u32, target: Ref, at: u32| {
            let (key, previous) = (embedded_key(this)?, chain(this)?);
            blocks(source, from, count, target, at).map(|blocks| key.decrypt_chained(blocks, previous)).map(|()| count)
        },
    }
    "com/sun/crypto/provider/CounterMode" {
        Writes "implCrypt([BII[BI)I" => |this: Ref, source: Ref, from: u32, count: u32, target: Ref, at: u32| {
            let (key, used) = (embedded_key(this)?, offset!("com/sun/crypto/provider/CounterMode", "used"));
            let counter = first(this.get(offset!("com/sun/crypto/provider/CounterMode", "counter")))?;
            let stream = first(this.get(offset!("com/sun/crypto/provider/CounterMode", "encryptedCounter")))?;
            let spent = Some(this.get::<u32>(used) as usize).filter(|&spent| spent <= 16)?;
            this.set(used, key.apply_counter(moved(source, from, count, target, at)?, counter, stream, spent) as u32);
            Some(count)
        },
    }
    "com/sun/crypto/provider/GHASH" {
        Writes "processBlocks([BII[J[J)V" => |bytes: Ref, at: u32, count: u32, state: Ref, key: Ref| {
            let (state, key) = (first(state)?, first(key)?);
            part(bytes, at, count.checked_mul(16)?).map(|bytes| cipher::ghash(state, key, bytes.as_chunks().0))
        },
    }
    "com/sun/crypto/provider/ChaCha20Cipher" {
        Writes "implChaCha20Block([I[B)I" => |state: Ref, stream: Ref| cipher::chacha20(first(state)?, part(stream, 0, 256)?).map(|()| 256_u32),
    }
    "com/sun/crypto/provider/Poly1305" {
        Writes "processMultipleBlocks([BII[J[J)V" => |_this: Ref, bytes: Ref, at: u32, count: u32, sum: Ref, key: Ref| {
            cipher::poly1305(first(sum)?, first(key)?, part(bytes, at, count)?.as_chunks().0)
        },
    }
};

fn md5(this: Ref, bytes: &[u8]) -> Option<()> {
    first(this.get(offset!("sun/security/provider/MD5", "state"))).map(|state| digest::md5(state, bytes.as_chunks().0))
}

fn sha1(this: Ref, bytes: &[u8]) -> Option<()> {
    first(this.get(offset!("sun/security/provider/SHA", "state"))).map(|state| digest::sha1(state, bytes.as_chunks().0))
}

fn sha256(this: Ref, bytes: &[u8]) -> Option<()> {
    first(this.get(offset!("sun/security/provider/SHA2", "state")))
        .map(|state| digest::sha256(state, bytes.as_chunks().0))
}

fn sha512(this: Ref, bytes: &[u8]) -> Option<()> {
    first(this.get(offset!("sun/security/provider/SHA5", "state")))
        .map(|state| digest::sha512(state, bytes.as_chunks().0))
}

/// The key of a cipher, if that is AES.
fn key<'a>(cipher: Ref) -> Option<Key<'a>> {
    cipher.non_null().filter(|&cipher| Class::of(cipher).name == "com/sun/crypto/provider/AESCrypt")?;
    Key::new(all(cipher.get(offset!("com/sun/crypto/provider/AESCrypt", "lastKey")))?)
}

fn embedded_key<'a>(mode: Ref) -> Option<Key<'a>> {
    key(mode.get(offset!("com/sun/crypto/provider/FeedbackCipher", "embeddedCipher")))
}

fn chain<'a>(mode: Ref) -> Option<&'a mut Block> {
    first(mode.get(offset!("com/sun/crypto/provider/CipherBlockChaining", "r")))
}

/// Copies the input to where the output goes, which may overlap it, so that the cipher can work in place.
fn moved<'a>(source: Ref, from: u32, count: u32, target: Ref, at: u32) -> Option<&'a mut [u8]> {
    let (input, output) = (part::<u8>(source, from, count)?.as_ptr(), part::<u8>(target, at, count)?.as_mut_ptr());
    // SAFETY: both ranges lie in their arrays.
    unsafe { output.copy_from(input, count as usize) };
    part(target, at, count)
}

fn blocks<'a>(source: Ref, from: u32, count: u32, target: Ref, at: u32) -> Option<&'a mut [Block]> {
    count.is_multiple_of(16).then(|| moved(source, from, count, target, at))?.map(|bytes| bytes.as_chunks_mut().0)
}
