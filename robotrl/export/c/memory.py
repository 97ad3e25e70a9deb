"""Which statements matter, and where their results live: buffers that are never needed together share memory."""

from robotrl.export.c.program import Program, Statement


def needed_statements(program: Program) -> list[Statement]:
    """Those that the outputs or the next state depend on."""
    wanted = {buffer.number for buffer in program.buffers if buffer.name}
    kept = []
    for statement in reversed(program.statements):
        if statement.writes is None or statement.writes.number in wanted:
            wanted |= statement.buffers
            kept.append(statement)
    return kept[::-1]


def place_scratch(program: Program, statements: list[Statement]) -> tuple[dict[int, int], int]:
    """Each scratch buffer's offset in one array, and that array's length.

    Statements never jump backwards, so a buffer lives from its first mention to its last. The largest go first.
    """
    lives: dict[int, tuple[int, int]] = {}
    for moment, statement in enumerate(statements):
        for number in statement.buffers:
            if program.buffers[number].name is None and program.buffers[number].values is None:
                lives[number] = (lives.get(number, (moment,))[0], moment)
    taken: list[list[tuple[int, int]]] = [[] for _ in statements]
    offsets, length = {}, 0
    for number in sorted(lives, key=lambda number: (-program.buffers[number].size, number)):
        size, moments = program.buffers[number].size, taken[lives[number][0] : lives[number][1] + 1]
        offset = 0
        for start, stop in sorted({span for spans in moments for span in spans}):
            if start >= offset + size:
                break
            offset = max(offset, stop)
        for spans in moments:
            spans.append((offset, offset + size))
        offsets[number], length = offset, max(length, offset + size)
    return offsets, length
