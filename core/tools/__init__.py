"""Jobs around a model: distances, mass near places, flow lines, catchments, and matrices in and out."""
