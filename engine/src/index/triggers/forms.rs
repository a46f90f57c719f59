//! The last few values of a message that were put in another form, such as lower case, and the last that was read as a
//! number.
//!
//! A value is read once, and then tested again by each residual test that it wakes, with each string of its `or`.

use crate::expression::number;
use crate::expression::text::Form;
use crate::tuning::Mechanism;

const KEPT: usize = 8;

/// A form, and the address and length of a value.
type Key = (Form, usize, usize);

/// A value in its form, which is to be given back. Until then the cache lacks it.
pub(super) struct Loan {
    pub(super) text: String,
    key: Key,
    at: usize,
}

#[derive(Default)]
pub(super) struct Forms {
    keys: [Option<Key>; KEPT],
    texts: [String; KEPT],
    /// How many have been made for this message.
    count: usize,
    /// The address and length of a text, and its number. No text is at address 0.
    number: ((usize, usize), f64),
}

impl Forms {
    #[inline(always)]
    pub(super) fn restart(&mut self) {
        self.number.0 = (0, 0);
        if std::mem::take(&mut self.count) > 0 {
            self.keys = [None; KEPT];
        }
    }

    /// `text` must be one of the message's values, or on loan.
    #[inline(always)]
    pub(super) fn number(&mut self, text: &str) -> f64 {
        let key = (text.as_ptr().addr(), text.len());
        if self.number.0 != key || !Mechanism::FormCache.is_used() {
            self.number = (key, number::parse(text));
        }
        self.number.1
    }

    /// `value` must be one of the message's own, as it is known by its address.
    #[inline]
    pub(super) fn borrow(&mut self, form: Form, value: &str) -> Loan {
        let key = (form, value.as_ptr().addr(), value.len());
        let known = self.keys.iter().position(|known| *known == Some(key)).filter(|_| Mechanism::FormCache.is_used());
        let at = known.unwrap_or(self.count % KEPT);
        let mut text = std::mem::take(&mut self.texts[at]);
        self.keys[at] = None;
        if known.is_none() {
            text.clear();
            form.write(value, &mut text);
            // The number may be that of the text which was here.
            (self.count, self.number.0) = (self.count + 1, (0, 0));
        }
        Loan { text, key, at }
    }

    #[inline]
    pub(super) fn give_back(&mut self, Loan { text, key, at }: Loan) {
        (self.keys[at], self.texts[at]) = (Some(key), text);
    }

    #[inline]
    pub(super) fn with<T>(&mut self, form: Form, value: &str, read: impl FnOnce(&str, &mut Self) -> T) -> T {
        let loan = self.borrow(form, value);
        let result = read(&loan.text, self);
        self.give_back(loan);
        result
    }
}
