"""How far apart instructions must stay. `table` has the rules, and each `Cpu` its rule book.

`traits` classes an instruction, `exposure` says what the rules ask of a pair, and `summary` gives
the cycle model its few figures. Nothing here searches code: `passes.lower.nops` pads it and
`check.lint.spacing` judges it, each in its own way.
"""
