//! Rewrite rules. One is a lambda from its variables to the triple of what it matches, its guard and its result.

use super::matcher::Matcher;
use super::{Built, Def, Kind, World};

impl World {
    pub fn rule_type(&mut self, variables: Def) -> Built {
        let sort = self.sort(&[variables])?;
        self.intern(Kind::RuleType, sort, vec![variables])
    }

    pub fn rule(&mut self, lambda: Def) -> Built {
        let ty = self.rule_type(self.ty(self.var(lambda)))?;
        self.intern(Kind::Rule, ty, vec![lambda])
    }

    /// What the first `norm` rule that matches makes of an application.
    pub(super) fn apply_rules(&mut self, app: Def) -> Built {
        for lambda in self.norms.clone() {
            let triple = self.operands(lambda)[1];
            let [from, guard, to] = self.projections(triple, 3)?[..] else { unreachable!("a rule has three parts") };
            if self.head(from).0 != self.head(app).0 {
                continue;
            }
            let mut matcher = Matcher::new(self.var(lambda));
            matcher.unify(self, from, app)?;
            let Some(values) = matcher.solve(self)? else { continue };
            // Building the match again is what checks it, and no rule may rewrite that.
            let norms = std::mem::take(&mut self.norms);
            let rebuilt =
                self.check(values, self.ty(self.var(lambda))).and_then(|()| self.substitute(from, lambda, values));
            self.norms = norms;
            if rebuilt.is_ok_and(|rebuilt| self.are_equal(rebuilt, app))
                && self.substitute(guard, lambda, values).map(|guard| self.literal_value(guard))? == Some(1)
            {
                return self.deeper(|world| world.substitute(to, lambda, values));
            }
        }
        Ok(app)
    }
}
