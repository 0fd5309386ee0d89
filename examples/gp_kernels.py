"""What each kernel adds to a Gaussian process, on y = sin x + 0.5x + noise.

Run `python examples/gp_kernels.py OUTPUT_DIRECTORY` to print the errors and save two figures.
"""

import sys
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from marules.gp import RBF, GaussianProcess, Linear, Matern, Periodic, White, Wiener

KERNELS = {
    "RBF + White": RBF() + White(),
    "RBF + Linear + White": RBF() + Linear() + White(),
    "RBF + Linear + Periodic + White": RBF() + Linear() + Periodic(period=5) + White(),
}
TEST_LIMITS = (5, 10, 20)


def compute_true_values(x):
    return np.sin(x) + 0.5 * x


def fit_processes():
    x = np.linspace(-5, 5, 100)
    y = compute_true_values(x) + np.random.default_rng(0).normal(0, 0.2, len(x))
    return x, y, {name: GaussianProcess(kernel).fit(x, y) for name, kernel in KERNELS.items()}


def compute_error(process, limit):
    """Return the root mean square distance of `process` from the true function over [−`limit`, `limit`]."""
    grid = np.linspace(-limit, limit, 400)
    return np.sqrt(np.mean((process.predict(grid) - compute_true_values(grid)) ** 2))


def draw_posteriors(x, y, processes):
    figure = Figure((9, 3.2), layout="constrained")
    grid = np.linspace(-20, 20, 400)
    for axes, (name, process) in zip(figure.subplots(1, 3, sharey=True), processes.items(), strict=True):
        axes.fill_between(grid, *process.interval(grid), alpha=0.2, linewidth=0, label="95% interval")
        axes.plot(grid, process.predict(grid), label="posterior mean")
        axes.plot(grid, compute_true_values(grid), "k--", linewidth=0.8, label="sin x + 0.5x")
        axes.plot(x, y, ".", color="C1", markersize=2.5, label="observations")
        axes.set(xlabel="x", ylim=(-13, 13))
        axes.set_title(name, fontsize=10)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=4, frameon=False)
    return figure


def draw_priors():
    kernels = {"RBF": RBF(), "Matern, ν = 1.5": Matern(), "Periodic": Periodic(period=3), "Wiener": Wiener(0.5)}
    figure = Figure((9, 2), layout="constrained")
    grid = np.linspace(0, 10, 250)
    for axes, (name, kernel) in zip(figure.subplots(1, 4, sharey=True), kernels.items(), strict=True):
        axes.plot(grid, GaussianProcess(kernel).sample(grid, count=3).T, linewidth=1)
        axes.set_title(name, fontsize=10)
    return figure


def main(output_directory="."):
    x, y, processes = fit_processes()
    print(f"| kernel | log likelihood | {' | '.join(f'error on ±{limit}' for limit in TEST_LIMITS)} |")
    for name, process in processes.items():
        errors = " | ".join(f"{compute_error(process, limit):.2f}" for limit in TEST_LIMITS)
        print(f"| {name} | {process.log_marginal_likelihood():.1f} | {errors} |")
    Path(output_directory).mkdir(parents=True, exist_ok=True)
    draw_posteriors(x, y, processes).savefig(Path(output_directory, "gp-posteriors.png"), dpi=90)
    draw_priors().savefig(Path(output_directory, "gp-priors.png"), dpi=90)


if __name__ == "__main__":
    main(*sys.argv[1:2])
