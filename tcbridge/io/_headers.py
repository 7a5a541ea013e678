"""What the usual column headers mean."""

from __future__ import annotations

import re

GENE_ID = re.compile(
    r"(gene|probe|probeset|feature|transcript|protein|target|tracking|ensembl|ensemblgene|entrez|entrezgene)"
    r"s?(id|name|symbol)?s?|symbol|orf|idref|locustag"
)
SAMPLE_ID = re.compile(r"(sample|array|barcode)s?(id|name)?s?")
ANY_ID = re.compile(f"{GENE_ID.pattern}|{SAMPLE_ID.pattern}|id|name|")

# Columns that hold numbers and yet are not expression.
GENE_ANNOTATION = re.compile(
    f"{GENE_ID.pattern}|id|chr|chrom|chromosome(name)?|seqnames?|(gene)?(start|end)(position)?|stop|strand"
    r"|(gene|transcript|effective|eff)?length|width|gc(content)?|(ncbi|hgnc|tax)(gene)?id|gweight"
    r"|description|total|sum|mean|average"
)
SAMPLE_ANNOTATION = re.compile(
    r"time(point)?(h|hr|hrs|hours|min|minutes|d|days)?|hours?|minutes?|days?|weeks?|condition|treatment|group"
    r"|replicate|rep|subject|donor|patient|mouse|animal|batch|dose|age|sex"
)


def means(header: str, kind: re.Pattern[str]) -> bool:
    """Tell whether a header is of a kind, whatever its case and punctuation."""
    return kind.fullmatch(re.sub(r"[\W_]", "", header.casefold())) is not None


def folded(label: str) -> str:
    """Return what is left of a label when letter case and stray spaces do not count."""
    return " ".join(label.split()).casefold()
