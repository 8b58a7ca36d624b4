"""Generations, racing, the budget and the vote. Nothing here sees X or a process."""
