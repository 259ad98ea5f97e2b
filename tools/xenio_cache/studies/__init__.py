"""`make dca`: the DCA policies on real traffic, in the meter's full model."""
