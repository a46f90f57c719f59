//! Random approximate subscriptions, over the names and values of the generator's messages.

use super::Generator;
use crate::Costs;

const COSTS: [&str; 3] = [
    "",
    "xmlns:p='urn:p'\ninsert b 0.5\ninsert c never\ndelete @* 1\ndelete c never\n\
     rename a b p:a 1\nrename c @k 0.5\nrename @l @k b 1\nrename 'x' 'y' '1' 0.5\nrename 'x' 'xy' 1",
    "insert * never\ninsert d 0\ndelete * 1\ndelete b 3\nrename * * 2\nrename b c 0\nrename '2' '2.0' 0",
];

/// One of a few sets of costs.
pub(super) fn costs(choice: u64) -> Costs {
    COSTS[choice as usize % COSTS.len()].parse().unwrap()
}

impl Generator {
    pub(super) fn approximate(&mut self) -> String {
        let cost = self.pick(&["0", "0.5", "1", "1", "2", "2", "2.5", "3", "4", "6"]);
        let (start, twig) = (self.pick(&["/", "/", "//"]), self.twig(2));
        match self.rng().u32(..12) {
            0 => format!("not(approximately({start}{twig}, {cost}))"),
            1 => format!("//{}[approximately({twig}, {cost})]", self.pick(&["a", "b", "*", "@k"])),
            2 => format!("//a[not(approximately({}{twig}, {cost}))]", self.pick(&["", "/"])),
            3 => format!("approximately({start}{twig} {} /{}, {cost})", self.pick(&["and", "or"]), self.twig(1)),
            4 => format!("approximately(.[{twig}][{}][{}], {cost})", self.twig(0), self.twig(0)),
            _ => format!("approximately({start}{twig}, {cost})"),
        }
    }

    /// A relative path, perhaps compared with a constant.
    fn twig(&mut self, depth: u32) -> String {
        let mut path = String::new();
        for _ in 0..self.rng().u32(..=depth.max(1)) {
            path += self.pick(&["a", "a", "b", "b", "c", "*", "p:a", "*:b"]);
            while depth > 0 && self.one_in(2) {
                path += &match self.rng().u32(..10) {
                    0 => format!("[{} {} {}]", self.twig(depth - 1), self.pick(&["and", "or"]), self.twig(0)),
                    1 => format!("[{} or {}]", self.pick(&[". = 'x'", "not(@k)"]), self.twig(0)),
                    2 => self
                        .pick(&[
                            "[not(c)]",
                            "[contains(., 'x')]",
                            "[. > 1]",
                            "[upper-case(.) = ('X', 'Y')]",
                            "[exists(b)]",
                            "[empty(b)]",
                            "[(a | @k) = 'x']",
                            "[/a]",
                        ])
                        .into(),
                    _ => format!("[{}]", self.twig(depth - 1)),
                };
            }
            path += self.pick(&["/", "/", "/", "//"]);
        }
        path += self.pick(&["a", "a", "b", "b", "c", "@k", "@k", "@l", "@*", "text()"]);
        match self.rng().u32(..8) {
            0..4 => format!("{path} = '{}'", self.value()),
            4 => {
                path + self.pick(&[
                    " > 1",
                    " = 2",
                    " = ('x', 2, '1')",
                    " != ('x', 'y')",
                    " = ()",
                    " != 'x'",
                    "[starts-with(., 'x')]",
                ])
            }
            _ => path,
        }
    }
}
