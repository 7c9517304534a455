//! The server's strings: arguments and key names, of any bytes.

use std::ffi::CStr;
use std::ops::Deref;
use std::ptr::{NonNull, null_mut};

use redis_module::raw::RedisModuleString;

/// A string that is only ever borrowed: from a command's arguments, or from an [`OwnedText`].
#[repr(transparent)]
pub struct Text(NonNull<RedisModuleString>);

impl Text {
    /// # Safety
    /// `raw` is a live string that does not change while it is borrowed.
    pub(super) unsafe fn borrow(raw: &*mut RedisModuleString) -> &Self {
        // SAFETY: a `Text` is one pointer, which the caller promises is not null.
        unsafe { &*std::ptr::from_ref(raw).cast() }
    }

    pub(super) fn raw(&self) -> *mut RedisModuleString {
        self.0.as_ptr()
    }

    #[inline]
    pub fn bytes(&self) -> &[u8] {
        let mut len = 0;
        // SAFETY: the string lives as long as this borrow, and nothing changes it meanwhile.
        unsafe {
            std::slice::from_raw_parts(
                api!(RedisModule_StringPtrLen)(self.raw(), &mut len).cast(),
                len,
            )
        }
    }

    /// The bytes up to the first NUL.
    pub fn as_c_str(&self) -> &CStr {
        // SAFETY: as in `bytes`; and the server ends every string with a NUL.
        unsafe { CStr::from_ptr(self.bytes().as_ptr().cast()) }
    }

    /// Whether this is the keyword `word`, in any letter case.
    pub fn is(&self, word: &str) -> bool {
        self.bytes().eq_ignore_ascii_case(word.as_bytes())
    }
}

pub struct OwnedText(Text);

impl OwnedText {
    pub fn new(bytes: impl AsRef<[u8]>) -> Self {
        let bytes = bytes.as_ref();
        // SAFETY: the bytes are copied, and a string without a context is freed only by its owner.
        unsafe {
            Self::adopt(api!(RedisModule_CreateString)(
                null_mut(),
                bytes.as_ptr().cast(),
                bytes.len(),
            ))
        }
        .expect("the server aborts rather than fail to allocate")
    }

    /// # Safety
    /// `raw` is null, or a string that the caller must free.
    pub(super) unsafe fn adopt(raw: *mut RedisModuleString) -> Option<Self> {
        NonNull::new(raw).map(|raw| Self(Text(raw)))
    }

    /// Gives the string up, for the server to free.
    pub(super) fn into_raw(self) -> *mut RedisModuleString {
        std::mem::ManuallyDrop::new(self).raw()
    }
}

impl Clone for OwnedText {
    fn clone(&self) -> Self {
        Self::new(self.bytes())
    }
}

impl Deref for OwnedText {
    type Target = Text;

    fn deref(&self) -> &Text {
        &self.0
    }
}

impl Drop for OwnedText {
    fn drop(&mut self) {
        // SAFETY: this is the owner, and the server counts any references that it still holds.
        unsafe { api!(RedisModule_FreeString)(null_mut(), self.raw()) }
    }
}
