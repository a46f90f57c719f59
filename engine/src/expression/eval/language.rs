//! The function `lang()`.

use super::axis::Walk;
use super::node::{Kind, Node, Tree};
use super::route::Table;
use super::{Context, Outcome, Run};
use crate::expression::{Axis, ExprId};

impl Run<'_, '_> {
    pub(super) fn is_in_language(&mut self, language: ExprId, context: Context) -> Outcome<bool> {
        let wanted = self.string(language, context)?;
        self.budget.spend(wanted.len() / 8)?;
        let is_in = self.language_at(context.node)?.is_some_and(|attribute| {
            self.tree.value(attribute).split_at_checked(wanted.len()).is_some_and(|(start, rest)| {
                start.eq_ignore_ascii_case(&wanted) && (rest.is_empty() || rest.starts_with('-'))
            })
        });
        self.release_text(wanted);
        Ok(is_in)
    }

    /// The nearest `xml:lang`. Once the climbs to it have looked at more nodes than the message has, a table answers.
    fn language_at(&mut self, node: Node) -> Outcome<Option<Node>> {
        let (remembers, mut visits) = (self.remembers(), 0);
        let nodes = self.tree.elements.len() + self.tree.tape.attributes().len();
        let used = &self.memory.languages;
        if remembers && used.table.is_none() && used.visits >= self.budget.passes * nodes {
            self.memory.languages.table = Some(self.list_languages(&mut visits)?);
        }
        let tree = &self.tree;
        let found = match &self.memory.languages.table {
            Some(table) => {
                let element = if node.kind() == Kind::Element { node.anchor() } else { tree.parent_number(node) };
                table.nearest(element)
            }
            None => std::iter::successors(Some(node), |&node| tree.parent(node))
                .find_map(|node| own_language(tree, node, &mut visits)),
        };
        if remembers {
            self.memory.languages.visits += visits;
        }
        self.budget.spend(2 * visits)?;
        Ok(found)
    }

    fn list_languages(&mut self, visits: &mut usize) -> Outcome<Table> {
        let mut nodes = self.new_list();
        for element in (0..self.tree.elements.len() as u32).map(Node::element) {
            if let Some(attribute) = own_language(&self.tree, element, visits) {
                self.budget.push(&mut nodes, attribute)?;
            }
        }
        Ok(Table { lines: self.lines(&nodes, |attribute| Node::element(attribute.anchor()))?, nodes })
    }
}

fn own_language(tree: &Tree, node: Node, visits: &mut usize) -> Option<Node> {
    let is_language = |attribute| tree.tape.names().qualified(tree.name_id(attribute)) == "xml:lang";
    Walk::new(tree, Axis::Attribute, node, &[]).next(tree, &[], visits, is_language)
}
