//! *Computed values*: the parts of subscriptions that are free of a subscriber's own constants, each kept once.
//!
//! `/order[price * count > 500]` and `/order[price*count < 20]` both test the value `price * count`. The evaluator
//! works it out once for each `order`, and the index treats the result as it would the text of an element.

use std::hash::BuildHasher;

use foldhash::fast::RandomState;
use hashbrown::HashTable;

use crate::expression::text::Form;
use crate::expression::{Axis, Expr, Expression, Function, Shapes, Start, Step};

/// What a value is worked out from, as seen from the node where the twig tests it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Input {
    /// That node's string.
    Text,
    /// That node, as the context.
    Node,
    /// The context is so many levels above that element, or above the element of that attribute.
    Up(u32),
    Document,
}

pub(crate) struct Computed {
    pub(crate) expression: Expression,
    pub(crate) input: Input,
    /// It takes a step that may search the whole message.
    pub(crate) is_costly: bool,
    /// `name()` or `local-name()`, if it is just that of the node where it is asked for.
    pub(crate) own_name: Option<Function>,
    /// The number of the first expression that has it, to which `explain` charges it.
    pub(crate) first_user: u32,
}

impl Computed {
    /// The form that it is, if it is just one function of a node's string.
    pub(crate) fn form(&self) -> Option<Form> {
        let expression = &self.expression;
        let Expr::Call(function, arguments) = *expression.expr(expression.root()) else { return None };
        form_of(function)
            .filter(|_| matches!(expression.expr(expression.list(arguments)[0]), Expr::Call(Function::Given, _)))
    }
}

fn form_of(function: Function) -> Option<Form> {
    Some(match function {
        Function::LowerCase => Form::Lower,
        Function::UpperCase => Form::Upper,
        Function::Folded => Form::Folded,
        Function::Words => Form::Words,
        Function::DateTime => Form::DateTime,
        Function::Date => Form::Date,
        Function::Ipv4 => Form::Ipv4,
        Function::Ipv6 => Form::Ipv6,
        _ => return None,
    })
}

/// The values of one index, which its twigs know by their numbers.
#[derive(Default)]
pub(crate) struct ComputedValues {
    all: Vec<Computed>,
    numbers: HashTable<(u64, u32)>,
    hasher: RandomState,
}

impl ComputedValues {
    pub(super) fn intern(&mut self, expression: &Expression, input: Input, user: u32, shapes: &mut Shapes) -> u32 {
        let hash = self.hasher.hash_one((expression.identity(), input));
        let is_same = |&(other, number): &(u64, u32)| {
            let known = &self.all[number as usize];
            other == hash && known.input == input && known.expression.identity() == expression.identity()
        };
        let (_, number) =
            *self.numbers.entry(hash, is_same, |known| known.0).or_insert((hash, self.all.len() as u32)).get();
        if number as usize == self.all.len() {
            let is_near = |axis| matches!(axis, Axis::Child | Axis::Attribute | Axis::Itself | Axis::Parent);
            let is_costly = !expression.all_steps().iter().all(|step| is_near(step.axis));
            let own_name = match (*expression.expr(expression.root()), expression.all_steps()) {
                (Expr::Call(function @ (Function::Name | Function::LocalName), arguments), &[step])
                    if input == Input::Node
                        && step == Step::any_node(Axis::Itself)
                        && matches!(expression.expr(expression.list(arguments)[0]), Expr::Path(Start::Context, _)) =>
                {
                    Some(function)
                }
                _ => None,
            };
            self.all.push(Computed {
                expression: shapes.keep(expression),
                input,
                is_costly,
                own_name,
                first_user: user,
            });
        }
        number
    }

    #[inline]
    pub(crate) fn get(&self, number: u32) -> &Computed {
        &self.all[number as usize]
    }

    pub(crate) fn len(&self) -> usize {
        self.all.len()
    }

    pub(super) fn memory(&self) -> usize {
        let expressions: usize = self.all.iter().map(|value| value.expression.memory()).sum();
        expressions + self.all.len() * size_of::<(Input, bool, u32)>() + self.numbers.allocation_size()
    }
}
