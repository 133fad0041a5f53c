//! A cursor over big-endian data.

use crate::Error;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Reader<'a>(pub &'a [u8]);

impl<'a> Reader<'a> {
    #[inline]
    pub fn take(&mut self, length: usize) -> Result<&'a [u8], Error> {
        let Some((first, rest)) = self.0.split_at_checked(length) else { return Err(Error::TRUNCATED) };
        self.0 = rest;
        Ok(first)
    }

    #[inline]
    pub fn array<const N: usize>(&mut self) -> Result<[u8; N], Error> {
        let Some((first, rest)) = self.0.split_first_chunk() else { return Err(Error::TRUNCATED) };
        self.0 = rest;
        Ok(*first)
    }

    #[inline]
    pub fn u8(&mut self) -> Result<u8, Error> {
        self.array().map(u8::from_be_bytes)
    }

    #[inline]
    pub fn u16(&mut self) -> Result<u16, Error> {
        self.array().map(u16::from_be_bytes)
    }

    #[inline]
    pub fn u32(&mut self) -> Result<u32, Error> {
        self.array().map(u32::from_be_bytes)
    }

    /// Reads a 16-bit count and that many items.
    pub fn list<T>(&mut self, mut item: impl FnMut(&mut Self) -> Result<T, Error>) -> Result<Vec<T>, Error> {
        let count = usize::from(self.u16()?);
        let mut items = Vec::with_capacity(count.min(self.0.len()));
        for _ in 0..count {
            items.push(item(self)?);
        }
        Ok(items)
    }

    /// What has been read since the cursor was at `start`.
    pub fn since(&self, start: Reader<'a>) -> &'a [u8] {
        &start.0[..start.0.len() - self.0.len()]
    }
}
