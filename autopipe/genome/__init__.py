"""Typed trees and masks: pure functions of an explicit random generator."""

from autopipe.genome.build import Builder
from autopipe.genome.species import TreeSpecies
from autopipe.genome.tree import Tree

__all__ = ["Builder", "Tree", "TreeSpecies"]
