//! The six types of JSON values.

/// An element of a JSON message has its type in its name. So whatever goes by names, such as the index and its caches,
/// tells `1` from `"1"` with no work of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum JsonType {
    Object,
    Array,
    String,
    Number,
    Boolean,
    Null,
}

impl JsonType {
    pub(crate) const ALL: [Self; 6] =
        [Self::Object, Self::Array, Self::String, Self::Number, Self::Boolean, Self::Null];

    /// The type of a well-formed value that starts with this byte.
    #[inline(always)]
    pub(crate) fn starting_with(byte: u8) -> Self {
        // The types in a message follow no order that a branch could predict.
        const BY_BYTE: [JsonType; 256] = {
            let mut table = [JsonType::Number; 256];
            (table[b'{' as usize], table[b'[' as usize]) = (JsonType::Object, JsonType::Array);
            (table[b't' as usize], table[b'f' as usize]) = (JsonType::Boolean, JsonType::Boolean);
            (table[b'"' as usize], table[b'n' as usize]) = (JsonType::String, JsonType::Null);
            table
        };
        BY_BYTE[usize::from(byte)]
    }

    /// As `json-type()` gives it.
    pub(crate) fn name(self) -> &'static str {
        ["object", "array", "string", "number", "boolean", "null"][self as usize]
    }

    pub(crate) fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|own| own.name() == name)
    }
}
