# The PCA method of Jonnalagadda and Srinivasan (2008) in plain R. This is tcbridge's own code, written from
# the paper and the choices in docs/pca.md. Matrices have genes in rows.

mean_profiles <- function(x, time) {
  times <- sort(unique(time))
  means <- vapply(times, function(t) rowMeans(x[, time == t, drop = FALSE], na.rm = TRUE), numeric(nrow(x)))
  list(times = times, values = matrix(means, nrow(x)))
}

# Fill the gaps of a condition's profiles, and read them at the times `at`.
read_profiles <- function(values, times, at) {
  for (g in which(rowSums(is.na(values)) > 0)) values[g, ] <- approx(times, values[g, ], times, rule = 2)$y
  if (all(at %in% times)) return(values[, match(at, times)])
  # Interpolation is linear in the values, so one matrix of weights serves every gene.
  units <- diag(length(times))
  weights <- apply(units, 2, function(y) spline(times, y, xout = at, method = "natural")$y)
  if (max(rowSums(weights^2)) > 9) weights <- apply(units, 2, function(y) approx(times, y, at)$y)
  values %*% t(weights)
}

# The error of predicting each time of a held-out gene from its other times, for 1 to T - 1 components.
cross_validate <- function(x, n_folds = 10) {
  fold <- rep_len(seq_len(n_folds), nrow(x))
  squares <- numeric(ncol(x) - 1)
  for (held in unique(fold)) {
    train <- x[fold != held, ]
    loadings <- eigen(cov(train), symmetric = TRUE)$vectors
    test <- scale(x[fold == held, , drop = FALSE], colMeans(train), FALSE)
    for (k in seq_along(squares)) {
      residual <- tcrossprod(loadings[, -seq_len(k)])
      squares[k] <- squares[k] + sum(colSums((test %*% residual)^2) / diag(residual)^2)
    }
  }
  sqrt(squares / length(x))
}

# `condition` is 0 for the reference, 1, 2, ... for the others and -1 for a shared baseline.
plain_pca_de <- function(values, genes, condition, time, n_components = NULL) {
  profiles <- lapply(0:max(condition), function(code) {
    own <- condition %in% c(code, -1)
    mean_profiles(values[, own, drop = FALSE], time[own])
  })
  keep <- Reduce(`&`, lapply(profiles, function(p) rowSums(!is.na(p$values)) >= max(2, length(p$times) / 2)))
  times <- Reduce(function(t, p) t[t >= min(p$times) & t <= max(p$times)], profiles, profiles[[1]]$times)
  if (length(times) < 2) refuse("The conditions overlap in fewer than two times. Check the sample sheet.")
  if (sum(keep) < 10) refuse("Fewer than 10 genes have values at half of the times. Pass more genes.")
  x <- lapply(profiles, function(p) read_profiles(p$values[keep, ], p$times, times))

  model <- prcomp(x[[1]], retx = FALSE)
  variance_ratio <- model$sdev^2 / sum(model$sdev^2)
  by_name <- do.call(order, c(list(genes[keep]), as.data.frame(x[[1]]), method = "radix"))
  rmsecv <- cross_validate(x[[1]][by_name, ])
  k <- if (is.null(n_components)) {
    which(c(diff(rmsecv) >= 0, TRUE))[1]
  } else if (n_components < 1) {
    which(cumsum(variance_ratio) >= n_components)[1]
  } else {
    n_components
  }
  if (k > length(times)) refuse("n_components is more than the ", length(times), " times allow. Use fewer.")

  loadings <- model$rotation[, seq_len(k), drop = FALSE]
  fitted <- list(n_components = k, rmsecv = rmsecv, variance_ratio = variance_ratio, times = times)
  if (length(x) == 1) {
    scores <- scale(x[[1]], scale = FALSE) %*% loadings
    return(list(keep = keep, columns = list(score = rowSums(scores^2)), fitted = fitted))
  }
  differences <- do.call(cbind, lapply(x[-1], function(other) (x[[1]] - other) %*% loadings))
  distance <- mahalanobis(differences, colMeans(differences), cov(differences))
  list(
    keep = keep,
    columns = list(
      score = distance, mahalanobis_sq = distance,
      pvalue_chi2 = pchisq(distance, ncol(differences), lower.tail = FALSE)
    ),
    fitted = fitted
  )
}
