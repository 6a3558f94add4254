"""The base classes and parameters that several algorithms have in common.

In lower case, an input's name is a keyword of the core. An algorithm that needs a variant of a parameter takes a copy,
with ``dataclasses.replace``.
"""
