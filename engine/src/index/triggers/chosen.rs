//! The triggers that twigs are filed under, each as a twig of its own.

use super::survey::Survey;
use crate::index::Life;
use crate::plan::twig::{Kind, Twig, Write};

/// For each of `twigs`, appends the twig that holds when one of its triggers does, and returns its place.
/// That is an `All` of one `Any`, of a chain of steps for each trigger. It is empty if the twig needs no node.
pub(in crate::index) fn write<'a>(twigs: impl Iterator<Item = Twig<'a>> + Clone, code: &mut Vec<u64>) -> Vec<usize> {
    let (mut survey, mut triggers) = (Survey::of(twigs.clone(), Life::Long), Vec::new());
    let write_one = |twig| {
        survey.choose(twig, &mut triggers);
        let all = code.open(Kind::All, 0);
        let any = code.open(Kind::Any, 0);
        for &trigger in &triggers {
            let up = std::iter::successors(Some(trigger), |&spot| (spot != 0).then(|| survey.spots[spot].parent));
            let leads = |twig: &Twig| twig.is_step() || twig.kind() == Kind::As;
            let steps: Vec<_> = up.map(|spot| survey.spots[spot].twig).filter(leads).collect();
            let (start, test) = (code.len(), survey.spots[trigger].twig);
            steps.iter().rev().for_each(|step| _ = code.open(step.kind(), step.operand()));
            if !test.kind().has_children() {
                test.copy_to(code);
            }
            (start..start + steps.len()).for_each(|at| code.close(at));
        }
        if triggers.contains(&0) || code.len() - all > crate::plan::twig::Op::MAX_SIZE {
            code.truncate(any);
        } else {
            code.close(any);
        }
        code.close(all);
        all
    };
    twigs.map(write_one).collect()
}
