from ._betr import betr as betr
from ._by_cell_type import CellTypeResults as CellTypeResults
from ._by_cell_type import by_cell_type as by_cell_type
from ._cluster import cluster as cluster
from ._enrich import enrich as enrich
from ._mb import mb as mb
from ._moderated_f import moderated_f as moderated_f
from ._pca_de import pca_de as pca_de
