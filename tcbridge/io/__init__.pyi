from ._atomic import staged_directory as staged_directory
from ._atomic import staged_file as staged_file
from ._csv_writer import write_table as write_table
from ._gmt import read_gmt as read_gmt
from ._h5ad_writer import write_h5ad as write_h5ad
from ._read import read as read
