"""The QGIS side of FlowSim: the Processing provider, and reading, writing and styling layers. No maths."""
