//! Lets the compiler watch the loader at work. Only the host has this.

use super::{Lowering, Node};
use crate::error::{LoadError, Problem, Slot};
use crate::kernel::KernelId;
use crate::placement::Buffer;

/// Receives the loader's decisions.
pub trait Listener {
    /// An operator has matched this row of the operator table.
    fn row_chosen(&mut self, row: usize);
    /// A step uses this kernel, when the model runs or to fold a constant.
    fn kernel_used(&mut self, kernel: KernelId);
    /// An operator cannot run. The loader goes on, so that every problem is found in one pass.
    fn operator_refused(&mut self, error: LoadError);
    /// A buffer has its offset. The buffers come in the order of their numbers.
    fn buffer_placed(&mut self, buffer: &Buffer);
    /// The plan is complete. Its scratch operands still hold buffer numbers, not offsets.
    fn plan_lowered(&mut self, plan: &[u8]);
}

impl Lowering<'_> {
    /// Tells the listener, if there is one.
    pub(crate) fn notify(&mut self, event: impl FnOnce(&mut dyn Listener)) {
        if let Some(listener) = &mut self.listener {
            event(&mut **listener);
        }
    }

    pub(crate) fn report_placement(&mut self) -> crate::error::Result<()> {
        let Some(listener) = &mut self.listener else { return Ok(()) };
        for id in 0..self.workspace.buffer_count() {
            listener.buffer_placed(self.workspace.buffer(id)?);
        }
        listener.plan_lowered(self.workspace.plan());
        Ok(())
    }

    /// Reports an operator's problem and gives its outputs their stored shapes, so that the
    /// operators after it can be checked too. Returns false if the loader must stop instead.
    pub(crate) fn skip_refused(&mut self, problem: Problem, node: Option<Node<'_>>) -> bool {
        if self.listener.is_none()
            || matches!(problem, Problem::ArenaTooSmall { .. } | Problem::Limit(_))
        {
            return false;
        }
        let error = self.load_error(problem);
        self.notify(|listener| listener.operator_refused(error));
        let Some(node) = node else { return true };
        for (position, &index) in node.stored.outputs.iter().enumerate() {
            let is_static = |signature: &[i32]| !signature.contains(&-1);
            let stored = node.graph.stored.tensor(index).map(|t| t.shape_signature());
            if let (Ok(true), Ok(output)) =
                (stored.map(is_static), node.declared(Slot::Output(position as u16)))
            {
                // This fails if the lowering had already made the output, which is then kept.
                let _ = self.output(&node, position, output.dtype, &output.shape);
            } else {
                self.defer(node.graph, index, node.index);
            }
        }
        true
    }
}
