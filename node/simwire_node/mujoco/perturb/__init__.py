"""The perturbations of looks. They edit a scene that is about to be drawn, or its pixels, and never a simulator."""
