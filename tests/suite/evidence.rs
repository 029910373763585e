//! Verdicts in the face of evidence that is at hand.
