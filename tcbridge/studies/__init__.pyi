from ._demo import simulate_demo as simulate_demo
from ._paper import simulate_paper as simulate_paper
from ._simulate import simulate_counts as simulate_counts
from ._simulate import simulate_subjects as simulate_subjects
from ._spike_in import spike_in as spike_in
from ._truth import true_effects as true_effects
