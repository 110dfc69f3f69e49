//! Element types, and sets of them.

use bytemuck::Contiguous;
use core::fmt;
use core::ops::BitOr;

macro_rules! dtypes {
    ($($variant:ident $name:literal $bits:literal,)*) => {
        /// The type of a tensor's elements.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Contiguous)]
        #[cfg_attr(feature = "defmt", derive(defmt::Format))]
        #[repr(u8)]
        #[non_exhaustive]
        pub enum DType {
            $(#[doc = concat!("`", $name, "`")] $variant,)*
        }

        impl DType {
            /// The name that TensorFlow and NumPy use.
            pub const fn name(self) -> &'static str {
                match self { $(Self::$variant => $name,)* }
            }

            /// The width of an element; zero for types that have no fixed one.
            pub const fn bits(self) -> u32 {
                // A `match` would become a table of words.
                const BITS: &[u8] = &[$($bits),*];
                // The test is always true, but the optimiser does not always see that.
if (self as usize) < BITS.len() { BITS[self as usize] as u32 } else { 0 }
            }
        }
    };
}

// In the order of their codes in the file, from zero.
dtypes! {
    F32 "float32" 32, F16 "float16" 16, I32 "int32" 32, U8 "uint8" 8, I64 "int64" 64,
    String "string" 0, Bool "bool" 8, I16 "int16" 16, Complex64 "complex64" 64, I8 "int8" 8,
    F64 "float64" 64, Complex128 "complex128" 128, U64 "uint64" 64, Resource "resource" 0,
    Variant "variant" 0, U32 "uint32" 32, U16 "uint16" 16, I4 "int4" 4, Bf16 "bfloat16" 16,
    I2 "int2" 2, U4 "uint4" 4,
}

#[doc(hidden)]
impl DType {
    /// Bytes of one element; zero for packed types.
    pub const fn size(self) -> u32 {
        self.bits() / 8
    }

    /// Bytes of `count` elements, saturating.
    pub const fn bytes(self, count: u32) -> u32 {
        let bytes = (count as u64 * self.bits() as u64).div_ceil(8);
        if bytes > u32::MAX as u64 { u32::MAX } else { bytes as u32 }
    }

    /// The least and greatest value of an integer type, within `i32`.
    pub const fn range(self) -> (i32, i32) {
        match self {
            Self::I2 => (-2, 1),
            Self::I4 => (-8, 7),
            Self::U4 => (0, 15),
            Self::I8 => (-128, 127),
            Self::U8 => (0, 255),
            Self::I16 => (-32_768, 32_767),
            Self::U16 => (0, 65_535),
            _ => (i32::MIN, i32::MAX),
        }
    }
}

impl fmt::Display for DType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// A set of element types.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct TypeSet(u32);

impl TypeSet {
    #[doc(hidden)]
    pub const fn of(types: &[DType]) -> Self {
        match types {
            [] => Self(0),
            [first, rest @ ..] => Self(1 << *first as u32 | Self::of(rest).0),
        }
    }

    /// Whether the set holds `dtype`.
    pub const fn contains(self, dtype: DType) -> bool {
        self.0 >> dtype as u32 & 1 != 0
    }

    /// The members.
    pub fn iter(self) -> impl Iterator<Item = DType> {
        (0..=DType::MAX_VALUE).filter_map(DType::from_integer).filter(move |&t| self.contains(t))
    }
}

impl From<DType> for TypeSet {
    #[inline]
    fn from(dtype: DType) -> Self {
        Self(1 << dtype as u32)
    }
}

impl BitOr for DType {
    type Output = TypeSet;
    #[inline]
    fn bitor(self, other: Self) -> TypeSet {
        TypeSet::from(self) | other
    }
}

impl BitOr<DType> for TypeSet {
    type Output = Self;
    #[inline]
    fn bitor(self, other: DType) -> Self {
        Self(self.0 | Self::from(other).0)
    }
}

impl fmt::Display for TypeSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (i, dtype) in self.iter().enumerate() {
            write!(f, "{}{dtype}", if i == 0 { "" } else { " or " })?;
        }
        Ok(())
    }
}
