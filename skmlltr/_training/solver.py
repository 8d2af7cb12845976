"""A cvxpy problem that is built once and solved again each round."""

import threading
from contextlib import suppress
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    import cvxpy

_CVXPY_LOCK = threading.Lock()  # cvxpy keeps process-wide state while it compiles a problem


class Subproblem:
    """Solves `problem` for new values of its named Parameters, and counts the failures."""

    def __init__(self, problem: "cvxpy.Problem", variable: "cvxpy.Variable") -> None:
        self._problem = problem
        self._variable = variable
        self.failures = 0

    def solve(self, **parameters: np.ndarray) -> np.ndarray | None:
        """The optimal value of the variable, or None if the solver did not find one."""
        import cvxpy as cp

        problem = self._problem
        if all(np.isfinite(value).all() for value in parameters.values()):
            with _CVXPY_LOCK, suppress(cp.SolverError):
                for name, value in parameters.items():
                    problem.param_dict[name].value = value
                # These are the steps of `problem.solve`, less a warning that repeats the status.
                data, chain, inverse = problem.get_problem_data(
                    cp.CLARABEL, enforce_dpp=True, solver_opts={}
                )
                # A warm start would keep the solver's scaling of an earlier round's data.
                raw = chain.solve_via_data(problem, data, warm_start=False)
                solution = chain.invert(raw, inverse)
                # Clarabel's "inaccurate" is still within 1e-4, far below a round's noise.
                if solution.status in (cp.OPTIMAL, cp.OPTIMAL_INACCURATE):
                    problem.unpack(solution)
                    return np.array(self._variable.value)
        self.failures += 1
        return None


def gram_factor(gram: np.ndarray) -> np.ndarray:
    """F with F'F = `gram`, also where that is singular."""
    eigenvalues, eigenvectors = np.linalg.eigh(gram)
    return np.sqrt(eigenvalues.clip(min=0))[:, np.newaxis] * eigenvectors.T
