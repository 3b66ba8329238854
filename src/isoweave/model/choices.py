"""Choices that the command line and the science both name. Imports nothing heavy."""

from typing import Literal

PriorChoice = Literal["learned", "lognormal", "none"]
CoverageChoice = Literal["auto", "full-length", "3-prime-tag", "uniform"]
