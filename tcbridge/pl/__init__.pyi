from ._calls import heatmap as heatmap
from ._calls import pvalue_histogram as pvalue_histogram
from ._calls import volcano as volcano
from ._curves import clusters as clusters
from ._curves import effects as effects
from ._curves import profiles as profiles
from ._quality import mean_variance as mean_variance
from ._quality import sample_pca as sample_pca
