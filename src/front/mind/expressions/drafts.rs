//! The functions of the IR: making them.

use super::lowerer::Lowerer;
use crate::front::mind::tensors::body::{Body, Draft};
use crate::front::mind::values::outcome::{Lowered, recover};
use crate::ir::FuncId;

/// How many functions a program may be specialised to, besides one for each 16 bytes of its source.
const BASE_INSTANCES: usize = 10_000;

impl<'a> Lowerer<'a> {
    pub fn reserve_function(&mut self) -> Lowered<'a, FuncId> {
        let limit = BASE_INSTANCES + self.program.bytes / 16;
        if self.drafts.len() >= limit {
            return Err(self.exceed(format!("the program is specialised to more than {limit} functions")));
        }
        self.drafts.push(None);
        Ok(FuncId(self.drafts.len() as u32 - 1))
    }

    /// Lowers a function of the IR, whose results are the tensors of the value that `lower` gives.
    pub fn draft(&mut self, id: FuncId, name: &str, lower: impl FnOnce(&mut Self) -> Lowered<'a>) -> Lowered<'a> {
        let inner = Body::new(name, self.body.is_conditional());
        let outer = self.body.switch_to(inner);
        let result = recover(lower(self)).and_then(|result| self.bounded(result));
        let body = Box::new(self.body.switch_to(outer));
        let result = result?;
        let results = result.all_tensors().iter().map(|x| x.value).collect();
        self.drafts[id.index()] = Some(Draft::Lowered { body, results, signature: None });
        Ok(result)
    }
}
