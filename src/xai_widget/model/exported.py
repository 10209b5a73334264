"""Graphs from `torch.export`, which keep the mode that they were exported in."""

from torch import fx


def require_eval_mode(graph: fx.Graph) -> None:
    if any(map(_trains, graph.nodes)):
        raise ValueError(
            "The model was exported in training mode, which cannot be undone. "
            "Call model.eval() before torch.export.export()."
        )


def _trains(node: fx.Node) -> bool:
    schema = getattr(node.target, "_schema", None)
    names = [argument.name for argument in schema.arguments] if schema else []
    given = dict(zip(names, node.args, strict=False))
    # A norm without running statistics uses the batch's in either mode.
    has_modes = given.get("running_mean", True) is not None
    return has_modes and (given.get("train") is True or given.get("training") is True)
