"""The one test of `summarize`. Like many, it tries tidy input only."""

from summary import summarize

assert summarize(["north,1", "north,3", "south,5"]) == {"north": (1, 2, 3), "south": (5, 5, 5)}
