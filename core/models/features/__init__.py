"""The features that a learner gets for each pair.

Each set adds to the one before: ``basic``, ``spatial``, ``nearby_flows``. Saved trees split on the features' exact
float32 values, so their names, their order and their formulas are part of the model file format.

Systems differ in the last bit of a sum or a logarithm, and a tree turns such a difference into a jump. So features are
computed in double precision and rounded once, and nothing may hang on a tie. Files of version 1 were fitted without
that care, and ``Features.precision`` and ``Features.noise`` reproduce their arithmetic.
"""
