//! Where a fresh index puts each expression, and a second index that tells what a message wakes.

use std::sync::Arc;

use super::deferred::Deferred;
use super::triggers::{Filing, chosen};
use super::{Index, Life, Plan, Plans, exceptions};
use crate::plan::Fit;
use crate::plan::twig::Twig;
use crate::xpath::Expression;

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
        let (mut negating, mut filed, mut deferred) = (Vec::new(), Vec::new(), Deferred::default());
        for (plan, number) in self.plans.iter().zip(numbers.chunks(1)).filter(|(plan, _)| !plan.fit.structural) {
            match (Twig::at(&self.code, plan.twig), plan.fit) {
                (twig, Fit { exact: true, inverted: false, negates: true, .. }) => negating.push((twig, number)),
                (twig, _) => filed.push((twig, Filing::Ids(number))),
            }
        }
        let (mut grouped_code, mut code) = (Vec::new(), Vec::new());
        exceptions::file(&negating, &mut deferred, &mut grouped_code, &mut filed);
        deferred.presumed.iter().for_each(|&number| each[number as usize].is_grouped = true);
        for (at, (_, filing)) in chosen::write(filed.iter().map(|filed| filed.0), &mut code).into_iter().zip(&filed) {
            if let Filing::Ids(&[number]) = *filing {
                each[number as usize].triggers = Some(at);
            }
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
