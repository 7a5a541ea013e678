# Time one peer's bare calls, by the rule of stopwatch.py. Loading packages and data is not counted.
arguments <- as.list(commandArgs(TRUE))
names(arguments) <- c("case", "scripts", "slow_seconds", "repeat_seconds", "folder", "max_repeats")
arguments <- type.convert(arguments, as.is = TRUE)
in_folder <- function(name) file.path(arguments$folder, name)

library(limma)
needs <- list(
  subjects = "statmod", counts = "edgeR", counts_subjects = c("edgeR", "statmod"), mb = "timecourse",
  betr = "mvtnorm"
)
for (package in needs[[arguments$case]]) loadNamespace(package)
for (script in c("betr.R", "pca.R")) source(file.path(arguments$scripts, script))

samples <- read.csv(in_folder("design.csv"))
x <- matrix(readBin(in_folder("values.bin"), "double", file.size(in_folder("values.bin")) / 8), ncol = nrow(samples))
x[is.nan(x)] <- NA
genes <- sprintf("%06d", seq_len(nrow(x)))
times <- model.matrix(~ 0 + factor(time), samples)
design <- cbind(times, times * samples$condition)
colnames(design) <- seq_len(ncol(design))
subject <- samples$replicate
test <- function(fit) eBayes(fit[, -seq_len(ncol(times))])
normalised <- function() edgeR::calcNormFactors(edgeR::DGEList(x))

peer <- switch(arguments$case,
  moderated_f = ,
  missing = function() test(lmFit(x, design))$F,
  subjects = function() {
    correlation <- duplicateCorrelation(x, design, block = subject)$consensus.correlation
    test(lmFit(x, design, block = subject, correlation = correlation))$F.p.value
  },
  counts = function() test(lmFit(voom(normalised(), design), design))$F.p.value,
  counts_subjects = function() test(edgeR::voomLmFit(normalised(), design, block = subject))$F.p.value,
  mb = function() {
    timecourse::mb.long(
      x,
      method = "2D", times = ncol(times), reps = matrix(ncol(x) / ncol(design), nrow(x), 2),
      condition.grp = samples$condition, rep.grp = subject, time.grp = samples$time
    )$HotellingT2
  },
  betr = function() attr(plain_betr(x, samples$condition, samples$time, subject), "log_odds"),
  pca_de = function() plain_pca_de(x, genes, samples$condition, samples$time)$columns$mahalanobis_sq
)

seconds <- numeric()
repeat {
  start <- Sys.time()
  result <- peer()
  seconds <- c(seconds, as.numeric(Sys.time() - start, units = "secs"))
  enough <- length(seconds) > arguments$max_repeats || sum(seconds[-1]) > arguments$repeat_seconds
  if (seconds[1] > arguments$slow_seconds || enough) break
}
writeBin(c(median(if (length(seconds) > 1) seconds[-1] else seconds), as.vector(result)), in_folder("answer.bin"))
