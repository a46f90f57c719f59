//! The values of the message at hand that were last put in another form, such as lower case.

use crate::expression::text::Form;

const KEPT: usize = 8;

/// A form, and the address and length of a value.
type Key = (Form, usize, usize);

#[derive(Default)]
pub(super) struct Formed {
    /// The latest first.
    recent: Vec<(Option<Key>, String)>,
    is_used: bool,
}

/// A value in its form, which is to be given back.
pub(super) struct Loan {
    key: Key,
    pub(super) text: String,
}

impl Formed {
    #[inline(always)]
    pub(super) fn restart(&mut self) {
        if std::mem::take(&mut self.is_used) {
            self.recent.iter_mut().for_each(|(key, _)| *key = None);
        }
    }

    /// `value` must be one of the message's own.
    pub(super) fn borrow(&mut self, form: Form, value: &str) -> Loan {
        let key = (form, value.as_ptr().addr(), value.len());
        if let Some(at) =
            self.recent.iter().position(|(known, _)| *known == Some(key) && crate::tuning::Mechanism::FormCache.is_on())
        {
            return Loan { key, text: self.recent.remove(at).1 };
        }
        let spare = self.recent.iter().position(|(known, _)| known.is_none());
        let spare = spare.or((self.recent.len() >= KEPT).then(|| self.recent.len() - 1));
        let mut text = spare.map_or_else(String::new, |at| self.recent.remove(at).1);
        text.clear();
        form.write(value, &mut text);
        Loan { key, text }
    }

    pub(super) fn give_back(&mut self, Loan { key, text }: Loan) {
        self.recent.insert(0, (Some(key), text));
        self.is_used = true;
    }

    pub(super) fn with<T>(&mut self, form: Form, value: &str, read: impl FnOnce(&str, &mut Self) -> T) -> T {
        let loan = self.borrow(form, value);
        let result = read(&loan.text, self);
        self.give_back(loan);
        result
    }
}
