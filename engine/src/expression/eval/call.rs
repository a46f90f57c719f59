//! What each function does, by the type of its result. A new one needs a row in `functions.rs`, and an arm here or, if
//! it gives items, in `typed.rs`.

use std::borrow::Cow;

use super::goal::Goal;
use super::node::{Name, Node};
use super::scalar::round;
use super::{Context, Outcome, Run};
use crate::document::JsonType;
use crate::expression::text::{Form, Wildcards};
use crate::expression::{Comparison, ExprId, Function};

impl<'r> Run<'r, '_> {
    #[inline]
    pub(super) fn call_for_boolean(
        &mut self,
        call: ExprId,
        function: Function,
        arguments: &[ExprId],
        context: Context,
    ) -> Outcome<bool> {
        match function {
            Function::Approximately => Ok(self.cheapest(arguments[0], context)?.is_some()),
            Function::Boolean => self.boolean(arguments[0], context),
            Function::Castable => self.is_castable(arguments, context),
            Function::Contains => self.contains(arguments, context),
            Function::ContainsToken => self.contains_token(arguments, context),
            Function::ContainsWord => self.contains_word(arguments, context),
            Function::Empty => Ok(!self.exists(arguments[0], context)?),
            Function::EndsWith => self.has_edge(arguments, context, |text, suffix| text.ends_with(suffix)),
            Function::Exists => self.exists(arguments[0], context),
            Function::False => Ok(false),
            Function::Flattened => self.holds_when_flat(arguments[0]),
            Function::InCidr => self.in_cidr(arguments, context),
            Function::Lang => self.is_in_language(arguments[0], context),
            Function::Matches => self.matches_pattern(call, arguments[0], context),
            Function::Not => Ok(!self.boolean(arguments[0], context)?),
            Function::StartsWith => self.has_edge(arguments, context, |text, prefix| text.starts_with(prefix)),
            Function::SubjectMatches | Function::TopicMatches => {
                self.compare(Comparison::Equal, arguments[0], arguments[1], context)
            }
            Function::True => Ok(true),
            _ => unreachable!("{function:?} gives no boolean"),
        }
    }

    #[inline]
    pub(super) fn call_for_number(
        &mut self,
        function: Function,
        arguments: &[ExprId],
        context: Context,
    ) -> Outcome<f64> {
        Ok(match function {
            Function::Ceiling => self.number(arguments[0], context)?.ceil(),
            Function::Count => self.count(arguments[0], context)? as f64,
            Function::Date | Function::DateTime => self.date(function, arguments[0], context)?,
            Function::Floor => self.number(arguments[0], context)?.floor(),
            Function::Greatest => self.solve(arguments[0], context)?.greatest,
            Function::Highest => self.highest_key(arguments, 1.0, context)?,
            Function::Lowest => -self.highest_key(arguments, -1.0, context)?,
            Function::Ipv4 => self.ipv4(arguments[0], context)?,
            Function::Least => self.solve(arguments[0], context)?.least,
            Function::Last => f64::from(context.size),
            Function::Number => self.number(arguments[0], context)?,
            Function::Position => f64::from(context.position),
            Function::Round => round(self.number(arguments[0], context)?),
            Function::SortKey => self.number_of_items(arguments[0], context, |value| value.sort_key())?,
            Function::StringLength => self.string_length(arguments[0], context)? as f64,
            Function::Sum => self.sum(arguments[0], context)?,
            _ => unreachable!("{function:?} gives no number"),
        })
    }

    #[inline]
    pub(super) fn call_for_string(
        &mut self,
        call: ExprId,
        function: Function,
        arguments: &[ExprId],
        context: Context,
    ) -> Outcome<Cow<'r, str>> {
        match function {
            Function::CodepointsToString => self.string_of_code_points(arguments[0], context),
            Function::Concat => self.concat(arguments, context),
            Function::Folded => self.in_form(Form::Folded, arguments[0], context),
            Function::Given => Ok(self.given.into()),
            Function::Ipv6 => self.in_form(Form::Ipv6, arguments[0], context),
            Function::JsonType => {
                let first = self.first(arguments[0], context, &Goal::FirstNode)?;
                Ok(first.and_then(|node| self.tree.json_type(node)).map_or("", JsonType::name).into())
            }
            Function::Listed => self.listed(arguments[0], context),
            Function::LocalName => Ok(self.first_name(arguments[0], context)?.local.into()),
            Function::LowerCase => self.in_form(Form::Lower, arguments[0], context),
            Function::MaskedSubject => self.masked(Wildcards::Nats, arguments, context),
            Function::MaskedTopic => self.masked(Wildcards::Mqtt, arguments, context),
            Function::Name => Ok(self.first_name(arguments[0], context)?.qualified.into()),
            Function::NamespaceUri => Ok(self.first_name(arguments[0], context)?.uri.into()),
            Function::NormalizeSpace => self.normalize_space(arguments[0], context),
            Function::Replace => self.replace(call, arguments, context),
            Function::String => self.string(arguments[0], context),
            Function::StringJoin => self.string_join(arguments, context),
            Function::Substring => self.substring(arguments, context),
            Function::SubstringAfter => self.beside(arguments, context, |separator, len| separator.end..len),
            Function::SubstringBefore => self.beside(arguments, context, |separator, _| 0..separator.start),
            Function::Tokens => self.spaced_tokens(arguments[0], context),
            Function::Translate => self.translate(arguments, context),
            Function::UpperCase => self.in_form(Form::Upper, arguments[0], context),
            Function::Words => self.in_form(Form::Words, arguments[0], context),
            _ => unreachable!("{function:?} gives no string"),
        }
    }

    pub(super) fn call_for_nodes(
        &mut self,
        function: Function,
        arguments: &[ExprId],
        context: Context,
    ) -> Outcome<Vec<Node>> {
        match function {
            Function::Except | Function::Intersect => {
                self.intersect(arguments, function == Function::Intersect, context)
            }
            Function::NodeSet => self.nodes_of_items(arguments[0], context),
            Function::Root => {
                let (first, mut nodes) = (self.first(arguments[0], context, &Goal::FirstNode)?, self.new_list());
                let root = |node: Node| {
                    if node.is_property() { node } else { Node::DOCUMENT.moved_to(self.tree.any_home_of(node).2) }
                };
                let root = first.map(root);
                self.budget.extend(&mut nodes, root.as_slice()).map(|()| nodes)
            }
            Function::Id => self.select_by_id(arguments[0], context),
            Function::ParseJson => self.parse(arguments[0], true, context),
            Function::ParseXml => self.parse(arguments[0], false, context),
            _ => unreachable!("{function:?} gives no nodes"),
        }
    }

    /// Empty if there is no node.
    fn first_name(&mut self, nodes: ExprId, context: Context) -> Outcome<Name<'r>> {
        let name =
            self.first(nodes, context, &Goal::FirstNode)?.map_or_else(Name::default, |node| self.tree.name(node));
        self.budget.spend(name.qualified.len() / 16)?;
        Ok(name)
    }
}
