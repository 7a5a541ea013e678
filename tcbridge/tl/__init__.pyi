from ._betr import betr as betr
from ._cluster import cluster as cluster
from ._enrich import enrich as enrich
from ._mb import mb as mb
from ._moderated_f import moderated_f as moderated_f
from ._pca_de import pca_de as pca_de
