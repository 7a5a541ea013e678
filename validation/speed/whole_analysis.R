# What an R user would run in place of `tcbridge run`: Rscript whole_analysis.R COUNTS SAMPLES RESULTS
suppressMessages(library(edgeR))
paths <- commandArgs(TRUE)
counts <- as.matrix(read.csv(paths[1], row.names = 1, check.names = FALSE))
samples <- read.csv(paths[2])
design <- model.matrix(~ 0 + factor(time) + factor(time):condition, samples)
counts <- calcNormFactors(DGEList(counts[filterByExpr(counts, design), ]))
fit <- eBayes(voomLmFit(counts, design, block = samples$replicate))
write.csv(topTable(fit, coef = grep("condition", colnames(design)), number = Inf), paths[3])
