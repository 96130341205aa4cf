"""Recording the calls into the editable code, and replaying them, mutated, on two versions of it.

pevo never unpickles what a worker sends. griffe is not used for the public API, since it reads only Python.
"""
