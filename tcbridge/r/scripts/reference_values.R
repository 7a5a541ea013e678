# R's side of the cross-check, where no method of tc.r gives it. Matrices have genes in rows.

# Later versions of limma changed two defaults. tcbridge follows the published methods, so ask for those.
with_published_defaults <- function(f, ...) {
  published <- list(legacy = TRUE, adaptive.span = FALSE)
  do.call(f, c(list(...), published[names(published) %in% names(formals(f))]))
}

reference_tmm <- function(counts) normalised_counts(counts, TRUE)$samples$norm.factors

reference_voom <- function(counts, design) {
  with_published_defaults(limma::voom, normalised_counts(counts, TRUE), design)
}

reference_weights <- function(counts, nuisance, effects) {
  reference_voom(counts, full_rank_model(nuisance, effects)$design)$weights
}

reference_f <- function(values, is_counts, nuisance, effects, weights, trend) {
  model <- full_rank_model(nuisance, effects)
  if (is_counts) {
    logs <- reference_voom(values, model$design)
    values <- logs$E
    weights <- if (is.null(weights)) logs$weights else logs$weights * weights
  }
  # Gaps leave some coefficients inestimable, which limma warns of and the nested fits below allow for.
  fit_to <- function(design) suppressWarnings(limma::lmFit(values, design, weights = weights))
  residual_ss <- function(fit) fit$sigma^2 * fit$df.residual
  full <- fit_to(model$design)
  # limma raises a variance of zero to a floor and learns from it. tcbridge does not, so leave those out.
  total_ss <- rowSums((values - full$Amean)^2 * if (is.null(weights)) 1 else weights, na.rm = TRUE)
  keep <- full$df.residual > 0 & residual_ss(full) > 1e-13 * total_ss
  fit <- with_published_defaults(limma::eBayes, full[keep, model$tested], trend = trend)

  # limma's F takes the correlation of the contrasts from the design alone. Where a gene's weights or gaps
  # change that correlation, the exact F comes from two nested fits and the same moderated variance.
  # Differences of group means that share no sample are uncorrelated under any weights.
  influence <- abs(qr.coef(qr(model$design), diag(ncol(values)))[model$tested, , drop = FALSE]) > 1e-10
  uncorrelated <- nrow(unique(model$design)) == ncol(model$design) && max(colSums(influence)) == 1
  as_designed <- is.null(weights) & rowSums(is.na(values))[keep] == 0
  nested <- is.na(fit$F) | !(as_designed | uncorrelated)
  if (any(nested)) {
    null <- fit_to(model$design[, -model$tested, drop = FALSE])[keep, ]
    rank <- null$df.residual - fit$df.residual
    exact <- ifelse(rank > 0, (residual_ss(null) - residual_ss(fit)) / rank / fit$s2.post, NA)
    fit$F[nested] <- exact[nested]
    fit$F.p.value[nested] <- pf(exact, rank, fit$df.residual + fit$df.prior, lower.tail = FALSE)[nested]
  }
  list(keep = keep, score = fit$F, pvalue = fit$F.p.value, nested = sum(nested))
}

reference_spline <- function(values, time, df) {
  t(lm.fit(splines::ns(time, df = df, intercept = TRUE), t(values))$fitted.values)
}

reference_bh <- function(pvalues) p.adjust(pvalues, "BH")

reference_storey <- function(pvalues) {
  if (max(pvalues) < 0.95) refuse("qvalue needs some p-values above 0.95.")
  qvalue::qvalue(pvalues, lfdr.out = FALSE)$qvalues
}

reference_auc <- function(truth, score) {
  as.numeric(pROC::auc(truth, score, levels = c(FALSE, TRUE), direction = "<"))
}
