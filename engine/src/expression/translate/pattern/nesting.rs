//! Writes a pattern's fields so that those under one array must hold on one item.
//!
//! Fields with a key in common go into one predicate of that key: `a.b` and `a.c` are `a[b and c]`. An `$or` that has
//! only some of its fields under the key is multiplied out first, so `a.b and (a.c or d)` is `a[b and c] or a[b] and d`.
//!
//! `{"exists": false}` is judged on the item that another field picks. If none does, it is judged on the whole array:
//! `a.b` absent is `not(a[b])`.

use foldhash::HashMap;

use super::values::SCALARS;
use super::{Field, Kind, Part};
use crate::expression::parser::Parsed;
use crate::expression::translate::{Translation, push_literal};
use crate::support::strings::Strings;

enum Test<'p> {
    /// The field has one of its values. It is written at this offset.
    Has(&'p Field, usize),
    Lacks(&'p Field, usize),
    /// All the tests of one branch hold.
    Any(Vec<Vec<Test<'p>>>),
}

impl<'p> Test<'p> {
    fn of(part: &'p Part) -> Self {
        match &part.kind {
            Kind::Or(branches) => {
                Self::Any(branches.iter().map(|(_, all)| all.iter().map(Self::of).collect()).collect())
            }
            Kind::Field(field) => {
                let (has, lacks) = (Self::Has(field, part.span.start), Self::Lacks(field, part.span.start));
                match (field.values.by_type.iter().any(|tests| tests.takes_any()), field.values.takes_absence) {
                    (true, true) => Self::Any(vec![vec![has], vec![lacks]]),
                    (true, false) => has,
                    (false, _) => lacks,
                }
            }
        }
    }

    /// Visits each `Has` and `Lacks`, with its field.
    fn visit<'s>(&'s self, visit: &mut impl FnMut(&'s Self, &'p Field)) {
        match *self {
            Self::Has(field, _) | Self::Lacks(field, _) => visit(self, field),
            Self::Any(ref branches) => branches.iter().flatten().for_each(|test| test.visit(visit)),
        }
    }

    /// The key that all its fields are below, after `depth` others.
    fn sole_key(&self, depth: usize) -> Option<u32> {
        let mut sole = None;
        self.visit(&mut |_, field| {
            let key = key_above(field, depth);
            sole = Some(key.filter(|_| sole.is_none_or(|sole| sole == key)));
        });
        sole.flatten()
    }

    fn can_hold_by_absence(&self) -> bool {
        match self {
            Self::Any(branches) => branches.iter().any(|all| all.iter().all(Self::can_hold_by_absence)),
            test => matches!(test, Self::Lacks(..)),
        }
    }

    /// Whether one of its fields can have its value while the branch that names the field fails.
    fn can_hold_in_part(&self) -> bool {
        let Self::Any(branches) = self else { return false };
        let is_mixed = |all: &Vec<Self>| all.len() > 1 && all.iter().any(|test| !matches!(test, Self::Lacks(..)));
        branches.iter().any(|all| is_mixed(all) || all[0].can_hold_in_part())
    }

    fn offset(&self) -> usize {
        match self {
            Self::Has(_, offset) | Self::Lacks(_, offset) => *offset,
            Self::Any(branches) => branches[0][0].offset(),
        }
    }
}

/// The key of a field after `depth` others, unless it is the field's own.
fn key_above(field: &Field, depth: usize) -> Option<u32> {
    field.path[..field.path.len() - 1].get(depth).copied()
}

pub(super) fn write(parts: &[Part], keys: &Strings, out: &mut Translation) -> Parsed<()> {
    let tests: Vec<_> = parts.iter().map(Test::of).collect();
    Place { keys, depth: 0, level: 0 }.all(tests.iter().collect(), out)
}

#[derive(Clone, Copy)]
struct Place<'k> {
    keys: &'k Strings,
    /// The number of keys that lead to the context.
    depth: usize,
    /// Of the recursion.
    level: usize,
}

impl Place<'_> {
    fn step(self, key: u32, out: &mut Translation) {
        out.push("?");
        push_literal(&mut out.xpath, self.keys.get(key));
    }

    fn all(self, tests: Vec<&Test>, out: &mut Translation) -> Parsed<()> {
        out.check_depth(self.level, tests[0].offset())?;
        let place = Self { level: self.level + 1, ..self };
        out.join(self.groups(tests), " and ", |out, group| place.group(group, out))
    }

    /// Brings together the tests that are linked by keys which they share.
    fn groups<'t, 'p>(self, tests: Vec<&'t Test<'p>>) -> impl Iterator<Item = Vec<&'t Test<'p>>> {
        // Each test points to an earlier one of its group, or to itself.
        let (mut leaders, mut firsts): (Vec<_>, HashMap<_, _>) = ((0..tests.len()).collect(), HashMap::default());
        let leader = |leaders: &mut [usize], mut test: usize| {
            while leaders[test] != test {
                (leaders[test], test) = (leaders[leaders[test]], leaders[test]);
            }
            test
        };
        for (number, test) in tests.iter().enumerate() {
            test.visit(&mut |_, field| {
                if let Some(key) = key_above(field, self.depth) {
                    let pair = [number, *firsts.entry(key).or_insert(number)].map(|test| leader(&mut leaders, test));
                    leaders[pair[0].max(pair[1])] = pair[0].min(pair[1]);
                }
            });
        }
        let mut groups = vec![Vec::new(); tests.len()];
        tests.into_iter().enumerate().for_each(|(number, test)| groups[leader(&mut leaders, number)].push(test));
        groups.into_iter().filter(|group| !group.is_empty())
    }

    fn group(self, mut tests: Vec<&Test>, out: &mut Translation) -> Parsed<()> {
        let spread = tests.iter().position(|test| tests.len() == 1 || test.sole_key(self.depth).is_none());
        // A field picks an item only if its whole branch holds there.
        let may_need_no_item = tests.iter().all(|test| test.can_hold_by_absence());
        let spread = spread.or_else(|| tests.iter().position(|test| may_need_no_item && test.can_hold_in_part()));
        let Some(spread) = spread else { return self.under_key(tests, out) };
        let branches = match tests.remove(spread) {
            Test::Any(branches) => branches,
            alone => return self.field(alone, out),
        };
        out.push("(");
        out.join(branches, " or ", |out, branch| self.all(tests.iter().copied().chain(branch).collect(), out))?;
        out.push(")");
        Ok(())
    }

    /// All fields of the tests are below one key.
    fn under_key(self, tests: Vec<&Test>, out: &mut Translation) -> Parsed<()> {
        let (inner, mut picks) = (Self { depth: self.depth + 1, ..self }, Vec::new());
        let needs_no_item = tests.iter().all(|test| test.can_hold_by_absence());
        if needs_no_item {
            for test in &tests {
                test.visit(&mut |test, _| picks.extend(matches!(test, Test::Has(..)).then_some(test)));
            }
            out.push("(");
            out.join(&tests, " and ", |out, test| self.by_absence(test, out))?;
            out.push(if picks.is_empty() { ")" } else { " or " });
            if picks.is_empty() {
                return Ok(());
            }
        }
        self.step(tests[0].sole_key(self.depth).expect("they have one"), out);
        out.push("[");
        inner.all(tests, out)?;
        if needs_no_item {
            out.push("][");
            out.join(picks, " or ", |out, test| inner.field(test, out))?;
        }
        out.push(if needs_no_item { "])" } else { "]" });
        Ok(())
    }

    /// Writes the ways for a test to hold that need no value. It must have some.
    fn by_absence(self, test: &Test, out: &mut Translation) -> Parsed<()> {
        let Test::Any(branches) = test else { return self.field(test, out) };
        let branches = branches.iter().filter(|all| all.iter().all(Test::can_hold_by_absence));
        out.push("(");
        out.join(branches, " or ", |out, all| out.join(all, " and ", |out, test| self.by_absence(test, out)))?;
        out.push(")");
        Ok(())
    }

    /// Writes a `Has` or a `Lacks`.
    fn field(self, test: &Test, out: &mut Translation) -> Parsed<()> {
        let (&Test::Has(field, offset) | &Test::Lacks(field, offset)) = test else { unreachable!("it has one field") };
        let (own, above) = field.path[self.depth..].split_last().expect("a field has a key");
        let lacks = matches!(test, Test::Lacks(..));
        let types = || field.values.by_type.iter().zip(SCALARS).filter(|(tests, _)| lacks || tests.takes_any());
        let has_choice = types().count() > 1;
        out.mark(offset)?;
        out.push(if lacks { "not(" } else { "" });
        out.join(above, "/", |out, &key| {
            self.step(key, out);
            Ok(())
        })?;
        let (open, close) = match (above, has_choice) {
            ([], false) => ("", ""),
            ([], true) => ("(", ")"),
            (_, false) => ("/", ""),
            (_, true) => ("[", "]"),
        };
        out.push(open);
        out.join(types(), " or ", |out, (tests, own_type)| {
            self.step(*own, out);
            out.xpath.extend(["[json-type()='", own_type.name(), "'"]);
            if !lacks {
                tests.write_after_type(&mut out.xpath);
            }
            out.push("]");
            Ok(())
        })?;
        out.xpath.extend([close, if lacks { ")" } else { "" }]);
        Ok(())
    }
}
