//! Where a fresh index puts each expression, and a second index that tells what a message wakes.

use std::sync::Arc;

use super::filed::Filed;
use super::triggers::{Filing, chosen};
use super::{Index, Life, Plan, Plans};
use crate::expression::Expression;
use crate::plan::Fit;

pub(crate) struct Placement {
    pub(crate) fit: Fit,
    /// It is tested with others that differ only in rare values.
    pub(crate) is_grouped: bool,
    /// The place of its triggers in [`Placements::code`], unless it has a lane.
    pub(crate) triggers: Option<usize>,
    pub(crate) expression: Option<Arc<Expression>>,
}

pub(crate) struct Placements {
    pub(crate) each: Vec<Placement>,
    pub(crate) code: Vec<u64>,
    /// It answers `2 * n` if a trigger of the `n`th expression holds, and `2 * n + 1` if its twig does.
    pub(crate) wakes: Index,
}

impl Plans {
    pub(crate) fn placements(mut self) -> Placements {
        let numbers: Vec<u32> = (0..2 * self.plans.len() as u32).collect();
        let place = |plan: &Plan| Placement {
            fit: plan.fit,
            is_grouped: false,
            triggers: None,
            expression: plan.expression.clone(),
        };
        let mut each: Vec<_> = self.plans.iter().map(place).collect();
        let (mut grouped_code, mut code) = (Vec::new(), Vec::new());
        let Filed { triggered, deferred, .. } =
            Filed::new(&self.plans, &self.code, |number| &numbers[number..=number], (0, 1), &mut grouped_code);
        let grouped = &deferred.presumed[deferred.always_presumed as usize..];
        grouped.iter().for_each(|&number| each[number as usize].is_grouped = true);
        let places = chosen::write(triggered.iter().map(|(twig, _)| *twig), &mut code);
        for (at, &(_, filing)) in places.into_iter().zip(&triggered) {
            let number = match filing {
                Filing::Ids(ids) => ids[0] as usize,
                Filing::Deferred(entry) => match deferred.ids(&deferred.entries[entry as usize])[0] as usize {
                    // A member of a group shows the triggers under which it is tested singly.
                    number if each[number].is_grouped => continue,
                    number => number,
                },
            };
            each[number].triggers = Some(at);
        }

        let fit = Fit { inverted: false, exact: true, structural: false, negates: false };
        let offset = self.code.len();
        self.code.extend_from_slice(&code);
        let twigs =
            self.plans.iter().zip(&each).flat_map(|(plan, own)| [offset + own.triggers.unwrap_or(0), plan.twig]);
        let twigs: Vec<_> = twigs.collect();
        let is_filed = |number: usize| each[number / 2].triggers.is_some();
        let plan = |(number, &twig)| Plan { twig: if is_filed(number) { twig } else { 0 }, fit, expression: None };
        self.plans = twigs.iter().enumerate().map(plan).collect();
        let ids_of = |number: usize| &numbers[number..number + usize::from(is_filed(number))];
        let wakes = self.build(1, Life::Long, ids_of).swap_remove(0);
        Placements { each, code, wakes }
    }
}
