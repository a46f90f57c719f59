//! IP addresses and networks. An IPv4 address that is mapped into IPv6 counts as the IPv4 address.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use crate::support::characters::is_space;

/// Longer text is no address or network, apart from the white space around it.
const LONGEST: usize = 80;
/// The bits of `::ffff:` before a mapped IPv4 address.
const MAPPING_BITS: u32 = 96;

/// The addresses whose first `length` bits are these. A single address is a network too.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Network {
    /// From the top bit down, also for IPv4.
    bits: u128,
    length: u32,
    is_v6: bool,
}

impl Network {
    /// Reads `10.0.0.0/8`, `2001:db8::/32` or one address. No bit may be set past the length.
    pub(crate) fn parse(text: &str) -> Option<Self> {
        Self::around(text).filter(|network| network.bits & !network.mask() == 0)
    }

    /// As [`Self::parse`], but any address of the network may stand for it.
    pub(crate) fn around(text: &str) -> Option<Self> {
        let text = trimmed(text)?;
        let Some((address, length)) = text.split_once('/') else { return Self::of_address(text) };
        let length: u32 = length.parse().ok().filter(|_| !length.starts_with('+'))?;
        let (address, length) = match address.parse().ok()? {
            IpAddr::V6(address) if length >= MAPPING_BITS && address.to_ipv4_mapped().is_some() => {
                (address.to_canonical(), length - MAPPING_BITS)
            }
            address => (address, length),
        };
        let single = Self::single(address);
        (length <= single.length).then_some(Self { length, ..single })
    }

    /// Whether `text` is an address inside.
    pub(crate) fn contains(&self, text: &str) -> bool {
        Self::of_address(text).is_some_and(|one| one.is_v6 == self.is_v6 && (one.bits ^ self.bits) & self.mask() == 0)
    }

    /// An address is inside an IPv6 network if its [`Form::Ipv6`](super::Form) starts with one of these.
    /// There are up to 8, which differ only in their last character.
    pub(crate) fn prefixes(&self) -> impl Iterator<Item = String> + use<> {
        let (network, digits) = (*self, self.length.div_ceil(4));
        (0..1u128 << (4 * digits - self.length)).map(move |last| {
            let mut prefix = String::new();
            let bits = network.bits | last.unbounded_shl(128 - 4 * digits);
            Self { bits, length: 4 * digits, ..network }.push_digits(&mut prefix);
            prefix
        })
    }

    /// The least and the greatest [`Form::Ipv4`](super::Form) inside, unless it is IPv6.
    pub(crate) fn ipv4_range(&self) -> Option<[u32; 2]> {
        (!self.is_v6).then(|| [self.bits, self.bits | !self.mask()].map(|bits| (bits >> 96) as u32))
    }

    pub(crate) fn ipv4_number(text: &str) -> Option<u32> {
        Some(Self::of_address(text)?.ipv4_range()?[0])
    }

    fn of_address(text: &str) -> Option<Self> {
        let text = trimmed(text)?;
        let address = text.parse().ok().or_else(|| {
            // A link-local address may name its interface, as in `fe80::1%eth0`.
            let (address, _) = text.split_once('%').filter(|(_, interface)| !interface.is_empty())?;
            address.parse().ok().map(IpAddr::V6)
        })?;
        Some(Self::single(address.to_canonical()))
    }

    fn single(address: IpAddr) -> Self {
        match address {
            IpAddr::V4(address) => Self { bits: u128::from(address.to_bits()) << 96, length: 32, is_v6: false },
            IpAddr::V6(address) => Self { bits: address.to_bits(), length: 128, is_v6: true },
        }
    }

    fn mask(&self) -> u128 {
        !u128::MAX.unbounded_shr(self.length)
    }

    fn push_digits(&self, out: &mut String) {
        out.push(':');
        let nibbles = self.bits.to_be_bytes().into_iter().flat_map(|byte| [byte >> 4, byte & 15]);
        out.extend(nibbles.take(self.length as usize / 4).filter_map(|nibble| char::from_digit(nibble.into(), 16)));
    }
}

impl fmt::Display for Network {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let bits = self.bits & self.mask();
        let first: IpAddr =
            if self.is_v6 { Ipv6Addr::from_bits(bits).into() } else { Ipv4Addr::from_bits((bits >> 96) as u32).into() };
        write!(out, "{first}/{}", self.length)
    }
}

fn trimmed(text: &str) -> Option<&str> {
    Some(text.trim_matches(is_space)).filter(|text| text.len() <= LONGEST)
}

pub(super) fn push_digits(text: &str, out: &mut String) {
    if let Some(address) = Network::of_address(text).filter(|address| address.is_v6) {
        address.push_digits(out);
    }
}

pub(super) fn push_number(text: &str, out: &mut String) {
    if let Some(number) = Network::ipv4_number(text) {
        out.push_str(itoa::Buffer::new().format(number));
    }
}
