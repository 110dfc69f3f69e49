//! The hash that names models and variables in a saved state.

/// 64-bit FNV-1a of the parts, one after another. Saved states depend on it: it must not change.
pub fn fnv1a(parts: &[&[u8]]) -> u64 {
    parts.iter().copied().flatten().fold(0xcbf2_9ce4_8422_2325, |hash, &byte| {
        (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3)
    })
}

#[test]
fn matches_the_published_vector() {
    assert_eq!(fnv1a(&[b"foo", b"bar"]), 0x8594_4171_f739_67e8);
}
