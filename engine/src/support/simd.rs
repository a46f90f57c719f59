//! Chooses the instruction set that the kernels run on.

use std::sync::OnceLock;

use fearless_simd::{Level, prelude::*};

use crate::tuning::Mechanism;

const VARIABLE: &str = "XSIEVE_SIMD";

/// The best level of this CPU, or the one that `XSIEVE_SIMD` names.
pub(crate) fn level() -> Result<Level, String> {
    static LEVEL: OnceLock<Result<Level, String>> = OnceLock::new();
    let choose = || match std::env::var_os(VARIABLE) {
        Some(name) if !name.is_empty() => named(&name.to_string_lossy()),
        _ => Ok(Level::new()),
    };
    crate::support::fork::once(&LEVEL, choose).clone()
}

/// For those that have no way to refuse a wrong `XSIEVE_SIMD`.
pub(crate) fn level_or_best() -> Level {
    level().unwrap_or_else(|_| Level::new())
}

/// Starts to fetch `items[at]` into the cache. `at` may be out of bounds.
#[inline(always)]
pub(crate) fn prefetch<T>(items: &[T], at: usize) {
    if !Mechanism::Prefetch.is_used() {
        return;
    }
    let address = items.as_ptr().wrapping_add(at);
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch has no visible effect and cannot fault, and every x86-64 has SSE.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(address.cast());
    }
    #[cfg(target_arch = "aarch64")]
    // SAFETY: a prefetch has no visible effect and cannot fault.
    unsafe {
        std::arch::asm!("prfm pldl1keep, [{}]", in(reg) address, options(nostack, readonly, preserves_flags));
    }
    let _ = address;
}

/// Every level that this CPU runs. The chosen one is first, so that `XSIEVE_SIMD` reaches the tests that take only one.
#[cfg(any(test, feature = "fuzzing"))]
pub(crate) fn levels() -> Vec<Level> {
    let chosen = std::mem::discriminant(&level().unwrap());
    let mut levels: Vec<_> = supported().into_iter().map(|(_, level)| level).collect();
    levels.sort_by_key(|level| std::mem::discriminant(level) != chosen);
    levels
}

/// Whether one instruction packs the chosen lanes of a vector together.
#[inline(always)]
pub(crate) fn can_compress<S: Simd>(_: S) -> bool {
    S::u8s::LEN == 64
}

fn named(name: &str) -> Result<Level, String> {
    let supported = supported();
    supported.iter().find(|(known, _)| *known == name).map(|&(_, level)| level).ok_or_else(|| {
        let choices: Vec<_> = supported.iter().map(|&(known, _)| known).collect();
        format!("{VARIABLE} is {name:?}, but the choices on this CPU are: {}", choices.join(", "))
    })
}

fn supported() -> Vec<(&'static str, Level)> {
    let candidates = [
        #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
        ("avx512", Level::new().as_avx512().map(Level::Avx512)),
        #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
        ("avx2", Level::new().as_avx2().map(Level::Avx2)),
        #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
        ("sse4.2", Level::new().as_sse4_2().map(Level::Sse4_2)),
        #[cfg(target_arch = "aarch64")]
        ("neon", Level::new().as_neon().map(Level::Neon)),
        ("portable", Some(Level::baseline())),
    ];
    candidates.into_iter().filter_map(|(name, level)| Some((name, level?))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_unknown_level_is_refused_with_the_choices() {
        assert!(named("portable").is_ok());
        let error = named("mmx").unwrap_err();
        assert!(error.starts_with("XSIEVE_SIMD is \"mmx\"") && error.ends_with("portable"), "{error}");
    }

    /// A build for a newer CPU than the first x86-64 leaves the lower levels out.
    #[cfg(all(target_arch = "x86_64", not(target_feature = "sse4.2")))]
    #[test]
    fn each_level_of_the_cpu_has_a_name_and_runs_its_own_kernels() {
        let kernels = |level: Level| format!("{:?}", fearless_simd::dispatch!(level, simd => simd.level()));
        let mut expected = vec![
            ("avx512", "Avx512", is_x86_feature_detected!("avx512vbmi2") && is_x86_feature_detected!("gfni")),
            ("avx2", "Avx2", is_x86_feature_detected!("avx2") && is_x86_feature_detected!("bmi2")),
            ("sse4.2", "Sse4_2", is_x86_feature_detected!("sse4.2")),
            ("portable", "Sse2", true),
        ];
        expected.retain(|&(.., is_present)| is_present);
        assert!(kernels(Level::new()).starts_with(expected[0].1), "the best level must be the default");
        for &(name, variant, _) in &expected {
            assert!(kernels(named(name).unwrap()).starts_with(variant), "{name}");
            assert!(levels().into_iter().any(|level| kernels(level).starts_with(variant)), "{name}");
        }
        assert_eq!(kernels(levels()[0]), kernels(level().unwrap()));
    }
}
