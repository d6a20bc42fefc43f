"""A compiler pipeline that optimizes and emits each kernel's code once. Like `compat`, it uses numba's private APIs.

numba's own pipeline turns every callee into optimized machine code that nothing runs, and optimizes it again in each
caller. It also has passes for features that kernels lack: closures, array expressions and reference counts.
"""

import operator
from collections.abc import Callable
from typing import Any

from numba import _dynfunc, types
from numba.core import ir, typed_passes, untyped_passes
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import CompilerBase
from numba.core.compiler_machinery import FunctionPass, PassManager, register_pass
from numba.extending import intrinsic


def _define_selection(comparison: Callable[[Any, Any], Any]) -> Any:
    """Return an intrinsic that gives `right` if `comparison(right, left)`, and otherwise `left`."""

    @intrinsic
    def select_value(typing_context: Any, left: Any, right: Any) -> Any:
        common_type = typing_context.unify_types(left, right)

        def emit_ir(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            emit_comparison = context.get_function(comparison, types.boolean(common_type, common_type))
            return builder.select(emit_comparison(builder, args[::-1]), args[1], args[0])

        return common_type(common_type, common_type), emit_ir

    return select_value


_INTRINSICS = {min: _define_selection(operator.lt), max: _define_selection(operator.gt)}


@register_pass(mutates_CFG=False, analysis_only=False)
class _ReplaceBuiltins(FunctionPass):
    """Emit `min` and `max` of two numbers in the caller. numba compiles a function for each pair of types."""

    _name = "mark1_replace_builtins"

    def __init__(self) -> None:
        super().__init__()

    def run_pass(self, state: Any) -> bool:
        for block in state.func_ir.blocks.values():
            for assignment in block.find_insts(ir.Assign):
                source = assignment.value
                if isinstance(source, ir.Global) and (source.value is min or source.value is max):
                    assignment.value = ir.Global("select_value", _INTRINSICS[source.value], source.loc)
        return True


class _KernelLibrary(JITCodeLibrary):
    """Skips the preliminary optimization, which serves to prune reference counts."""

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self.codegen._data_layout
        for function in module.functions:
            if not function.is_declaration:
                manager, builder = self.codegen._function_pass_manager()
                manager.run(function, builder)

    def _optimize_final_module(self) -> None:
        manager, builder = self.codegen._module_pass_manager()
        manager.run(self._final_module, builder)


class _CalleeLibrary(_KernelLibrary):
    """LLVM IR that kernels link, and that never becomes machine code of its own."""

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


@register_pass(mutates_CFG=False, analysis_only=False)
class _Lowering(typed_passes.NativeLowering):
    _name = "mark1_lowering"

    def run_pass(self, state: Any) -> bool:
        is_callee = state.flags.no_compile = state.flags.no_cpython_wrapper
        library_class = _CalleeLibrary if is_callee else _KernelLibrary
        state.library = library_class(state.targetctx.codegen(), state.func_id.func_qualname)
        state.library.enable_object_caching()
        super().run_pass(state)
        if is_callee:
            # numba finds a callee's library by its entry point, which has a null address without a wrapper.
            lowered = state.cr
            entry_point = _dynfunc.make_function(state.func_id.module, state.func_id.func_name, "", 0, lowered.env, ())
            state.cr = lowered._replace(cfunc=entry_point)
            state.targetctx.insert_user_function(entry_point, lowered.fndesc, [state.library])
        return True


_PASSES = (
    untyped_passes.TranslateByteCode,
    untyped_passes.FixupArgs,
    _ReplaceBuiltins,
    untyped_passes.IRProcessing,
    untyped_passes.GenericRewrites,
    untyped_passes.ReconstructSSA,
    typed_passes.NopythonTypeInference,
    typed_passes.PreLowerStripPhis,
    _Lowering,
    typed_passes.NoPythonBackend,
)


class KernelCompiler(CompilerBase):
    def define_pipelines(self) -> list[Any]:
        pipeline = PassManager("mark1")
        for compiler_pass in _PASSES:
            pipeline.add_pass(compiler_pass)
        pipeline.finalize()
        return [pipeline]
