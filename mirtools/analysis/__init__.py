"""Analyses of a function, for SSA, non-SSA virtual and physical registers alike."""

from mirtools.analysis.analyses import Analyses
from mirtools.analysis.def_use import Site
from mirtools.analysis.dependence import DependenceGraph, Edge
from mirtools.analysis.loops import Loop
from mirtools.analysis.pressure import Pressure
from mirtools.analysis.regions import Region

__all__ = ["Analyses", "DependenceGraph", "Edge", "Loop", "Pressure", "Region", "Site"]
