"""Each person against the controls of their age, sex, motion and site."""
