"""The one linear solver, and the objective that it minimises."""
