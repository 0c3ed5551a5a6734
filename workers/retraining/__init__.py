"""Beat requests a retraining, a train worker carries it out, and a run records the verdict."""
