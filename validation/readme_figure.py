"""The README's picture, from the demo study: python -m validation.readme_figure"""

import matplotlib.pyplot as plt

import tcbridge as tc

from . import save_figure


def main() -> None:
    adata = tc.studies.simulate_demo()
    tc.tl.temporal_de(adata)
    results = tc.get.results(adata)
    best = results[results["pattern"] != "unclear"].drop_duplicates("pattern").sort_values("pattern")
    figure, axes = plt.subplots(1, len(best), figsize=(10, 2.6), layout="constrained")
    tc.pl.profiles(adata, best.index, ax=axes)
    for ax, gene in zip(axes, best.itertuples(), strict=True):
        ax.set_title(f"{gene.pattern}, {gene.direction} from {gene.onset:g} h", fontsize="medium")
    save_figure(figure, "readme")


if __name__ == "__main__":
    main()
