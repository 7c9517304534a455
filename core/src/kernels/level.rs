//! The instruction sets that kernels are compiled for, and the choice among them.

use std::sync::atomic::{AtomicU8, Ordering};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Level {
    Avx512,
    Avx2,
    Neon,
    Words,
}

impl Level {
    /// Fastest first.
    pub const ALL: [Self; 4] = [Self::Avx512, Self::Avx2, Self::Neon, Self::Words];

    pub fn name(self) -> &'static str {
        match self {
            Self::Avx512 => "avx512",
            Self::Avx2 => "avx2",
            Self::Neon => "neon",
            Self::Words => "words",
        }
    }

    /// The kernels of this level, if the CPU has it.
    #[inline]
    pub fn kernels(self) -> Option<Kernels> {
        use fearless_simd::Level as Simd;
        let simd = match self {
            #[cfg(target_arch = "x86_64")]
            Self::Avx512 => Simd::Avx512(Simd::new().as_avx512()?),
            #[cfg(target_arch = "x86_64")]
            Self::Avx2 => Simd::Avx2(Simd::new().as_avx2()?),
            #[cfg(target_arch = "aarch64")]
            Self::Neon => Simd::Neon(Simd::new().as_neon()?),
            Self::Words => Simd::fallback(),
            _ => return None,
        };
        Some(Kernels { simd, level: self })
    }
}

/// Index in [`Level::ALL`] of the fastest level allowed.
static CEILING: AtomicU8 = AtomicU8::new(0);

/// Proof that the CPU has a level, and the way to run its kernels.
#[derive(Clone, Copy, Debug)]
pub struct Kernels {
    pub(super) simd: fearless_simd::Level,
    level: Level,
}

impl Kernels {
    /// The fastest kernels that the CPU has and [`Kernels::limit_to`] allows.
    #[inline]
    pub fn active() -> Self {
        let allowed = &Level::ALL[usize::from(CEILING.load(Ordering::Relaxed))..];
        allowed.iter().find_map(|level| level.kernels()).expect("plain words run everywhere")
    }

    pub fn limit_to(level: Level) {
        CEILING.store(level as u8, Ordering::Relaxed);
    }

    /// Lets the compiler use this level's instructions in `work`, which must be `#[inline(always)]`
    /// along with all that it calls.
    #[inline(always)]
    pub fn vectorize<T>(self, work: impl FnOnce() -> T) -> T {
        fearless_simd::dispatch!(self.simd, _ => work())
    }

    pub fn level(self) -> Level {
        self.level
    }
}
