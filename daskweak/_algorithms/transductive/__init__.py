"""The transductive SVM: balanced pseudo-labels, and the annealing that alternates with them."""
