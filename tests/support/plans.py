"""The memory that a model's plan asks for."""

from sofiegen.commands.steps import listed
from sofiegen.ir.program import Repeat
from sofiegen.ir.size import value_of
from support.models import program_of


def largest_slot(model, **sizes):
    """In floats, for a call with these sizes."""
    program = program_of(model)
    values = {size: sizes[name] for size, name in program.graph.sizes.items()}
    programs = [program, *(each.step.body for each in listed(program) if isinstance(each.step, Repeat))]
    counts = [count for each in programs for slot in each.memory.slots for count in slot]
    return max((value_of(count, values) for count in counts), default=0)
